# An ROV or AUV: short sight, marine snow, and a tether to send the outputs over.
/**:
  ros__parameters:
    approximate_sync: true
    min_range: 0.2
    speckle_size: 200
    depth_encoding: 16UC1
    cloud_decimation: 4
    avoid_point_cloud_padding: true
    max_rate: 10.0
    # With flat ports and an in-air calibration, add refractive_index: 1.34 (1.333 in fresh water).
    # max_range stays off: a mapper would clear the space along +Inf.
