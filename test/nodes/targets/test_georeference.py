"""Finding a frame's pose, in this process."""

import time
from contextlib import closing

import pytest
from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from uavdet_ros.nodes.common import qos
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.parameters import TARGETS
from uavdet_ros.nodes.targets.georeference import Georeference
from uavdet_ros.perception.detections import Detections
from uavdet_ros.wire.header import Header


@pytest.mark.humble
def test_poses_that_a_busy_executor_has_not_reached_place_a_frame(ros):
    values = NodeParameters(ros.node, TARGETS)
    with closing(Georeference(ros.node, values, lambda: None)) as georeference:
        publisher = ros.node.create_publisher(TFMessage, "/tf", qos.TF)
        ros.until(publisher.get_subscription_count)
        for second in range(1, 51):
            pose = TransformStamped(child_frame_id="camera_optical")
            pose.header.frame_id, pose.header.stamp.sec = "map", second
            pose.transform.rotation.x, pose.transform.rotation.w = 1.0, 0.0  # it looks down
            publisher.publish(TFMessage(transforms=[pose]))

        def has_pose():
            georeference.view(Header(50, 0, "camera_optical"), Detections.empty())
            return not any(text.startswith("no pose") for text in georeference.missing)

        assert ros.until(has_pose, lambda: time.sleep(0.01))
