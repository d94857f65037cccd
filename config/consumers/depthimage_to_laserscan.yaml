# A laser scan from the middle rows of the node's depth:
#
#   ros2 run depthimage_to_laserscan depthimage_to_laserscan_node --ros-args \
#     --params-file depthimage_to_laserscan.yaml \
#     -r depth:=/depth_sr/depth/image_rect \
#     -r depth_camera_info:=/depth_sr/depth/camera_info
depthimage_to_laserscan:
  ros__parameters:
    # A frame at the colour camera with x forward and z up. The scan is wrong in an optical frame.
    output_frame: camera_color_frame
    scan_height: 20 # rows; the nearest in each column counts
    scan_time: 0.033
    range_min: 0.2
    range_max: 5.0
