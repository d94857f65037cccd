"""ROS messages to and from arrays, shared by the node and the bag tools."""
