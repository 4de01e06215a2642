"""Runs the detector and, on request, a file camera, targets, the overlay and a recorder."""

from launch import LaunchDescription

from uavdet_ros.nodes.launching.arguments import describe
from uavdet_ros.nodes.launching.detection import start_detection
from uavdet_ros.nodes.params.parameters import LAUNCH_ARGUMENTS


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, LAUNCH_ARGUMENTS, start_detection)
