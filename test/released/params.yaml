/uavdet/detector:
  ros__parameters:
    autostart: true
    backend: onnxruntime
    board: auto
    classes:
    - car
    - van
    - truck
    - bus
    image_topic: /camera/image_raw/compressed
    input_size: 640
    max_boxes: 1000
    max_rate_hz: 10.0
    model: /tmp/uavdet-n.onnx
    precision: auto
    score_threshold: 0.35
    start_type_description_service: true
    tiles: none
    use_sim_time: false
    variant: auto
/uavdet/recorder:
  ros__parameters:
    camera_info_topic: ''
    fix_topic: /mavros/global_position/global
    image_topic: /camera/image_raw/compressed
    range_topic: ''
    record_dir: .
    sensors: true
    start_type_description_service: true
    use_sim_time: false
/uavdet/targets:
  ros__parameters:
    attitude_sigma_deg: 1.0
    camera_axes: auto
    camera_info_topic: ''
    fix_topic: /mavros/global_position/global
    ground_sigma_m: 1.5
    ground_z_m: 0.0
    image_topic: /camera/image_raw/compressed
    position_sigma_m: 0.5
    range_topic: ''
    start_type_description_service: true
    use_sim_time: false
    world_frame: map
