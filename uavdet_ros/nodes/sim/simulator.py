"""The simulator node: makes the world, runs Gazebo, and publishes the fix and the truth."""

import os
from typing import Any

from rclpy.node import Node
from sensor_msgs.msg import NavSatFix
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from uavdet_ros.datasets.to_bag import TRUTH_TOPIC
from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.common import qos, topics
from uavdet_ros.nodes.common.clock import nanoseconds, steady_timer
from uavdet_ros.nodes.common.runner import Finished, run_node
from uavdet_ros.nodes.params.node_parameters import NodeParameters
from uavdet_ros.nodes.params.sim_parameters import SIMULATOR
from uavdet_ros.simulation import messages
from uavdet_ros.simulation.flight import Pose, gimbal
from uavdet_ros.simulation.gazebo import Programs
from uavdet_ros.simulation.options import (
    BOXES_TOPIC,
    CAMERA_FRAME,
    DRONE_FRAME,
    FIX_TOPIC,
    TF_TOPIC,
    Flight,
)
from uavdet_ros.simulation.truth import find_truth
from uavdet_ros.simulation.world import World
from uavdet_ros.wire.detections import read_detections

_WAITING_STAMPS = 100


class Simulator(Node):
    def __init__(self) -> None:
        super().__init__("simulator", namespace=topics.NAMESPACE)
        values = NodeParameters(self, SIMULATOR)
        flight = Flight(*(values[n] for n in ("seed", "height", "tilt", "rate_hz", "scenery")))
        self._world = World.for_route(flight)
        self._gimbal = gimbal(self._world.tilt_deg)
        self._parts: dict[int, dict[str, Any]] = {}  # a frame's pose or boxes, until it has both
        self._truth = self.create_publisher(Detection2DArray, TRUTH_TOPIC, qos.RESULTS)
        self._fix = self.create_publisher(NavSatFix, FIX_TOPIC, qos.RESULTS)
        self._mount = self.create_publisher(TFMessage, f"{TF_TOPIC}_static", qos.LATCHED)
        self._mount.publish(messages.transforms(0, {(DRONE_FRAME, CAMERA_FRAME): self._gimbal}))
        self.create_subscription(TFMessage, TF_TOPIC, self._on_transforms, qos.TF)
        self.create_subscription(Detection2DArray, BOXES_TOPIC, self._on_boxes, qos.TF, raw=True)
        steady_timer(self, 0.2, self._finish_with_gazebo)
        if values["gui"] and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise UavdetError("gui is true, but there is no display; set DISPLAY, or leave gui out")
        self._programs = programs = Programs()
        programs.start_server(self._world.write(programs.folder), paused=False)
        if values["gui"]:
            programs.start_window()
        self.get_logger().info(f"Gazebo is loading the {flight.scenery} of seed {flight.seed}")

    def close(self) -> None:
        self._programs.close()

    def _finish_with_gazebo(self) -> None:
        if self._programs.any_ended():
            raise Finished

    def _on_transforms(self, message: TFMessage) -> None:
        for each in message.transforms:
            if each.child_frame_id == DRONE_FRAME:
                at, turn = each.transform.translation, each.transform.rotation
                drone = Pose.from_numbers([at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w])
                stamp_ns = nanoseconds(each.header.stamp)
                for fix in self._world.fixes(stamp_ns).items():
                    self._fix.publish(messages.fix(*fix))
                self._gather(stamp_ns, camera=drone * self._gimbal)

    def _on_boxes(self, cdr: bytes) -> None:
        header, found, labels = read_detections(cdr)
        rows = zip(found.classes, found.xyxy, strict=True)
        self._gather(header.stamp_ns, boxes=[(int(labels[index]), *xyxy) for index, xyxy in rows])

    def _gather(self, stamp_ns: int, **part: Any) -> None:
        parts = self._parts[stamp_ns] = self._parts.get(stamp_ns, {}) | part
        if len(parts) == 2:
            truth = find_truth(self._world.scene.actors, stamp_ns, **self._parts.pop(stamp_ns))
            self._truth.publish(messages.truth(stamp_ns, truth))
        elif len(self._parts) > _WAITING_STAMPS:
            del self._parts[next(iter(self._parts))]


def main() -> None:
    run_node(Simulator)
