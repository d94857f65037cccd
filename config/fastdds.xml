<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS for large images and clouds. Its default shared-memory segment of 512 KB cannot hold one of them,
  so best-effort subscribers lose most. The segment belongs to the publisher: give this profile to the camera's
  driver too. UDP stays, for other hosts.

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <!-- A message travels in fragments of 64 KB, and each takes one place in the subscriber's queue. -->
        <port_queue_capacity>2048</port_queue_capacity>
      </transport_descriptor>
      <transport_descriptor>
        <transport_id>udp</transport_id>
        <type>UDPv4</type>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_messages" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
          <transport_id>udp</transport_id>
        </userTransports>
        <useBuiltinTransports>false</useBuiltinTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
