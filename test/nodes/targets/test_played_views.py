"""A flight whose poses came over MAVLink leaves only views in its bag."""

from itertools import count

import numpy as np
import pytest
from ground_scenes import HOME, ahead, boxes_of, camera
from vision_msgs.msg import Detection2DArray

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.media.bag_writer import BagWriter
from uavdet_ros.media.sources import open_source
from uavdet_ros.nodes.common.custom_messages import custom_message
from uavdet_ros.nodes.playback.bag_sensors import BagSensors
from uavdet_ros.perception.frame import Frame
from uavdet_ros.telemetry.aircraft import PoseRecord
from uavdet_ros.telemetry.recorded_views import write_view
from uavdet_ros.telemetry.series import Estimate
from uavdet_ros.wire.definitions import VIEW
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header
from uavdet_ros.wire.images import write_image

TARGET_ARRAY = custom_message("TargetArray")  # Humble, which lacks it, imports this file too
SECOND = 10**9


@pytest.mark.slow
def test_a_played_bag_is_placed_by_its_views(ros, tmp_path):
    view, places = camera(60), ahead(60)
    record = PoseRecord(Estimate(view.pose), Fix(np.zeros(3), *HOME), np.zeros(3), None, 0.0)
    with BagWriter(tmp_path / "bag") as bag:
        for second in range(1, 500):
            header, image = Header(second, 0, "camera"), Frame(np.zeros((2, 2, 3), np.uint8))
            bag.write(
                "/image", "sensor_msgs/msg/Image", second * SECOND, write_image(header, image)
            )
            cdr = write_view(header, "odom", record, view.lens)
            bag.write("/other/view", VIEW, second * SECOND, cdr)
    ros.start("ros2", "run", "uavdet_ros", "targets", "--ros-args", "-r", "__ns:=/")
    sensors = BagSensors(ros.node, open_source(str(tmp_path / "bag")), [])
    boxes = ros.node.create_publisher(Detection2DArray, "/detections", 10)
    heard, seconds = ros.listen(TARGET_ARRAY, "/targets"), count(1)

    def play():
        second = next(seconds)
        sensors.play(second * SECOND, (second + 1000) * SECOND)
        header = Header(second + 1000, 0, "camera")
        boxes.publish(DetectionWriter(["car"]).write(header, boxes_of(view, places)))
        ros.spin_for(0.2)

    ros.until(boxes.get_subscription_count)
    message = ros.until(lambda: next((m for m in heard if m.targets[0].has_geodetic), None), play)
    found = [(each.position.x, each.position.y, each.position.z) for each in message.targets]
    np.testing.assert_allclose(found, places, atol=0.3)
    assert message.header.frame_id == "odom"
