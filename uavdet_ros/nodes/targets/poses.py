"""Where TF says that a frame was, in the world frame."""

from collections.abc import Callable

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.time import Time
from scipy.spatial.transform import Rotation
from tf2_msgs.msg import TFMessage
from tf2_ros import Buffer, TransformException

from uavdet_ros.geolocation.view import Pose
from uavdet_ros.nodes.camera.sensors import TF, TF_STATIC
from uavdet_ros.nodes.common.clock import nanoseconds

LATEST = 0
_JUMP_NS = 500_000_000
_LATE_NS = 1_000_000_000


class Poses:
    """tf2's own listener would go on ignoring a looped bag's transforms as old."""

    def __init__(self, node: Node, world_frame: str, on_news: Callable[[], None]) -> None:
        self.world_frame = world_frame.lstrip("/")
        self._buffer = Buffer()
        self._on_news = on_news
        self._newest_ns: dict[str, int] = {}
        for channel, callback in ((TF, self._on_moving), (TF_STATIC, self._on_static)):
            node.create_subscription(TFMessage, channel.topic, callback, channel.profile)

    def at(self, frame: str, stamp_ns: int) -> Pose | None:
        found = self._look_up(frame, stamp_ns)
        if found is None:
            return None
        q, t = found.transform.rotation, found.transform.translation
        return Pose(Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), np.array([t.x, t.y, t.z]))

    def newest_ns(self, frame: str) -> int | None:
        """Return the stamp of the frame's newest pose: LATEST if it is static, None if unknown."""
        found = self._look_up(frame, LATEST)
        return None if found is None else nanoseconds(found.header.stamp)

    def is_coming(self, frame: str, stamp_ns: int) -> bool:
        """Whether TF has nearly, but not yet, reached this time."""
        newest_ns = self.newest_ns(frame)
        return bool(newest_ns and 0 < stamp_ns - newest_ns <= _LATE_NS)

    def why_none(self, frame: str, stamp_ns: int) -> str:
        newest_ns = self.newest_ns(frame)
        if newest_ns is None:
            return (
                f"TF does not join {self.world_frame!r} to the image's frame {frame!r}; "
                "publish the camera's pose, or set world_frame"
            )
        lag_s = (stamp_ns - newest_ns) / 1e9
        return (
            f"TF's newest pose of {frame!r} is {abs(lag_s):.1f} s "
            f"{'older' if lag_s > 0 else 'newer'} than the image; stamp both from one clock"
        )

    def _look_up(self, frame: str, stamp_ns: int) -> TransformStamped | None:
        try:
            time = Time(nanoseconds=max(stamp_ns, LATEST))
            return self._buffer.lookup_transform_core(self.world_frame, frame.lstrip("/"), time)
        except TransformException:
            return None

    def _on_moving(self, message: TFMessage) -> None:
        for each in message.transforms:
            stamp_ns = nanoseconds(each.header.stamp)
            if stamp_ns < self._newest_ns.get(each.child_frame_id, stamp_ns) - _JUMP_NS:
                self._buffer.clear()  # static transforms stay
                self._newest_ns.clear()
            self._newest_ns[each.child_frame_id] = stamp_ns
            self._buffer.set_transform(each, "tf")
        self._on_news()

    def _on_static(self, message: TFMessage) -> None:
        for each in message.transforms:
            self._buffer.set_transform_static(each, "tf_static")
