"""ROS messages to and from arrays, shared by the node and the bag tools."""

from depth_sr_ros.messages.assembler import Assembler, Pair

__all__ = ["Assembler", "Pair"]
