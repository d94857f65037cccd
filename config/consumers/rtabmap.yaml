# RTAB-Map on the node's colour and depth, with the robot's odometry on /odom:
#
#   ros2 run rtabmap_slam rtabmap --ros-args --params-file rtabmap.yaml \
#     -r rgb/image:=/depth_sr/color/image_rect \
#     -r rgb/camera_info:=/depth_sr/color/camera_info \
#     -r depth/image:=/depth_sr/depth/image_rect
rtabmap:
  ros__parameters:
    frame_id: base_link
    subscribe_depth: true
    subscribe_rgb: true
    # The three topics share a stamp, but the odometry does not.
    approx_sync: true
    sync_queue_size: 30
    qos: 1 # reliable
