<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's usual two transports, except that what a weak link cannot carry is dropped. By default
  the publisher would wait for the link. Subscribers on board are served through shared memory.

  A frozen subscriber there pins up to 512 buffers. They can leave the default segment with no gap
  large enough, and every subscriber then starves. This one has room for twice as many.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8192</maxMessageSize>
      <segment_size>8388608</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>other_hosts</transport_id>
      <type>UDPv4</type>
      <sendBufferSize>33554432</sendBufferSize>
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="node" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>memory</transport_id>
        <transport_id>other_hosts</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
