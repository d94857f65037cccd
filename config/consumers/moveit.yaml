# The node's cloud in MoveIt's octomap. Add this file to the parameters of move_group.
move_group:
  ros__parameters:
    octomap_frame: base_link
    octomap_resolution: 0.02
    sensors: [depth_sr]
    # MoveIt refuses the sensor if any of these keys is missing.
    depth_sr:
      sensor_plugin: occupancy_map_monitor/PointCloudOctomapUpdater
      point_cloud_topic: /depth_sr/points
      max_range: 3.0
      # Subsampling here skips points, and thin obstacles with them. The node's cloud.stride keeps the nearest.
      point_subsample: 1
      padding_offset: 0.03
      padding_scale: 1.0
      max_update_rate: 5.0
      filtered_cloud_topic: filtered_cloud
