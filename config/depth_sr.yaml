# A parameter file to copy and edit; docs/node.md lists every parameter.
# What is set here outranks a camera preset, so set only what you mean to change.
/**:
  ros__parameters:
    model: fast
    # camera: femto_bolt
    # device: cpu
    # calibration: /path/to/rig.yaml
    # max_rate: 15.0
    # max_age: 0.2
    # depth:
    #   topic: /tof/depth/image_raw
    #   scale: 0.001
    #   radial: true
    #   max: 6.0
    # color:
    #   topic: /webcam/image_raw
    # output:
    #   width: 640
    #   encoding: 16UC1
