<?xml version="1.0" encoding="UTF-8"?>
<!--
  fastdds.xml for ROS_LOCALHOST_ONLY=1. ROS 2 then adds a UDP transport of its own, and on Humble a second one
  from a profile would open the other interfaces again.
-->
<dds xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <profiles>
    <transport_descriptors>
      <transport_descriptor>
        <transport_id>large_shared_memory</transport_id>
        <type>SHM</type>
        <segment_size>67108864</segment_size>
        <port_queue_capacity>2048</port_queue_capacity>
      </transport_descriptor>
    </transport_descriptors>
    <participant profile_name="large_messages" is_default_profile="true">
      <rtps>
        <userTransports>
          <transport_id>large_shared_memory</transport_id>
        </userTransports>
      </rtps>
    </participant>
  </profiles>
</dds>
