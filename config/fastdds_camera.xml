<?xml version="1.0" encoding="UTF-8"?>
<!--
  For a camera driver on Fast DDS. The default shared memory segment (0.5 MB) is smaller than one
  frame, so frames are lost or arrive late. Start the camera with
  FASTRTPS_DEFAULT_PROFILES_FILE set to this file's path.
  What a weak link cannot carry is dropped, so a far subscriber never holds the camera up.
  If ROS is limited to this host, use fastdds_camera_localhost.xml: this file would lift the limit.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>whole_frames</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>other_hosts</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>33554432</sendBufferSize>
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="camera" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>whole_frames</transport_id>
        <transport_id>other_hosts</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
