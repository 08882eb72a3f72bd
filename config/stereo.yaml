# Every parameter, at its default. Copy this file, and give the copy as params_file.
/**:
  ros__parameters:
    # Weights file. Empty: the shipped model.
    model: ""
    # Folder with a DA3 model's weights. Empty: download them.
    backbone_weights: ""
    # What runs the network. auto: the fastest installed.
    backend: "auto"
    # cpu, cuda or cuda:N. auto: CUDA if there is one.
    device: "auto"
    # auto: FP16 on a GPU; bf16 or INT8 under OpenVINO.
    precision: "auto"
    # CPU threads. 0: one per core.
    threads: 0
    # Search range, in pixels at the working scale.
    max_disparity: 192
    # Refinement steps at the quality `balanced`.
    iterations: 2
    # Less confident pixels are unknown.
    confidence_threshold: 0.4
    # Islands of up to this many pixels are removed. 0: none.
    speckle_size: 100
    # The disparity step that ends an island.
    speckle_range: 4.0
    # Move doubtful pixels towards the plane around. Weights of generation 1 turn it on.
    # plane_fit: false
    # Raise the contrast of a hazy or dim pair before matching it.
    stretch_contrast: true
    # fast for a slow computer, best for surveys. The outputs keep their size.
    quality: "balanced"
    # Pair images whose stamps differ.
    approximate_sync: false
    # The most they may differ, capped at half a frame. 0: half a frame.
    approximate_sync_tolerance_seconds: 0.0
    # Images of each side that wait for a partner.
    queue_size: 5
    # File that replaces left/camera_info.
    left_calibration: ""
    # File that replaces right/camera_info.
    right_calibration: ""
    # Metres. 0: from the calibration.
    baseline: 0.0
    # Scale a calibration made at another image size.
    rescale_camera_info: false
    # The outputs' frame. Empty: the left image's, else its info's.
    frame_id: ""
    # Working scale of the images and every output.
    scale: 1.0
    # Image file over the left view: its black pixels are unknown.
    mask: ""
    # Metres. Nearer depth is -Inf.
    min_range: 0.0
    # Metres. Farther depth is +Inf. 0: no limit.
    max_range: 0.0
    # Metres, or millimetres.
    depth_encoding: "32FC1"
    # Give the cloud an rgb field.
    use_color: true
    # Pack the cloud's fields.
    avoid_point_cloud_padding: false
    # Keep every Nth row and column in the cloud.
    cloud_decimation: 1
    # One file with both cameras, that replaces camera_info.
    calibration: ""
    # The images are raw. A file with only lenses implies it.
    rectify: false
    # Two streams, or both views in each frame of the left one.
    layout: "separate"
    # For a flat port and an in-air calibration: 1.333 fresh, 1.34 sea.
    refractive_index: 1.0
    # Metres from the lens to a flat port.
    port_distance: 0.0
    # Metres of glass in a flat port.
    port_thickness: 0.0
    # Both cameras look through one flat window.
    shared_port: false
    # Correct a right view that is knocked out of line.
    realign: true
    # How the images arrive.
    image_transport: "raw"
    # Most frames a second to process. 0: all.
    max_rate: 0.0
    # A new folder for the realigned calibration.
    save_calibration: ""
