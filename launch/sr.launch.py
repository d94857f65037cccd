"""The node, with its DDS profile, and RViz on request.

ros2 launch depth_sr_ros sr.launch.py camera:=femto_bolt output.width:=640 rviz:=true
"""

from launch.actions import OpaqueFunction

from depth_sr_ros.ros.launching import declare_arguments, given_parameters, node_actions
from launch import LaunchDescription


def generate_launch_description():
    start = OpaqueFunction(function=lambda context: node_actions(context, given_parameters(context)))
    return LaunchDescription([*declare_arguments(rviz=False), start])
