<?xml version="1.0" encoding="UTF-8"?>
<!--
  For nodes that receive frames from an unconfigured camera on Fast DDS. Without shared memory on
  this side, the camera sends over UDP and not through its own segment, which is smaller than a
  frame. The kernel limits the buffer to net.core.rmem_max, which must be 4 MB or more.

  A weak link fills the first transport's send buffer, which then drops messages to everyone. The
  second can reach only this host, so it never fills, and subscribers on board miss nothing.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>whole_frames</transport_id>
      <type>UDPv4</type>
      <receiveBufferSize>33554432</receiveBufferSize>
      <sendBufferSize>33554432</sendBufferSize>
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>this_host</transport_id>
      <type>UDPv4</type>
      <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="receiver" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>whole_frames</transport_id>
        <transport_id>this_host</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
