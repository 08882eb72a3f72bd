<?xml version="1.0"?>
<package format="3">
  <name>linstereo_ros</name>
  <version>0.1.0</version>
  <description>Learned stereo depth for ROS 2: disparity, depth and point clouds</description>
  <maintainer email="maintainers@linstereo-ros.invalid">linstereo_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <!-- torch and the other Python libraries come from pip: see docs/install.md. -->
  <exec_depend>rclpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>stereo_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>message_filters</exec_depend>
  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>sensor_msgs_py</exec_depend>
  <!-- Started by the launch file, for launch_image_proc, rviz and record. -->
  <exec_depend>image_proc</exec_depend>
  <exec_depend>rviz2</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>rosbag2_transport</exec_depend>
  <exec_depend>rosbag2_storage_default_plugins</exec_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
