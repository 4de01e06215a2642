"""Every node can start with no parameter given, as under `ros2 run`."""

import pytest
import rclpy

from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import NODES


@pytest.mark.humble
def test_ros_takes_every_default(ros):
    for name, declarations in NODES.items():
        node = rclpy.create_node(name, context=ros.node.context)
        NodeParameters(node, declarations)
        assert all(node.has_parameter(each) for each in declarations)
        node.destroy_node()
