# The node's cloud as a source of Nav2's voxel layer. Merge it into the local costmap of your Nav2 parameters.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [voxel_layer, inflation_layer]
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        # The camera must lie inside this column, -0.1 to 1.5 m, or nothing is cleared.
        origin_z: -0.1
        z_resolution: 0.1
        z_voxels: 16
        max_obstacle_height: 1.5
        observation_sources: depth_sr_marking depth_sr_clearing
        depth_sr_marking:
          topic: /depth_sr/points
          data_type: PointCloud2
          # In seconds, despite its name. With the default, 0, a silent node counts as current for ever.
          expected_update_rate: 0.5
          marking: true
          clearing: false
          min_obstacle_height: 0.05 # above the floor
          max_obstacle_height: 1.5 # a source's default is 0, which drops every point
          obstacle_max_range: 3.0
        # Nav2 drops points outside a source's heights before it clears, so this source keeps the floor.
        # It clears along the ray to every point; a NaN clears nothing. See docs/robots.md.
        depth_sr_clearing:
          topic: /depth_sr/points
          data_type: PointCloud2
          expected_update_rate: 0.5
          marking: false
          clearing: true
          min_obstacle_height: -0.1
          max_obstacle_height: 3.0
          raytrace_max_range: 3.5
