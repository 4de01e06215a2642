"""uavdet_msgs/View: what placed a frame in flight, so that a recording can be placed again."""

import math
from collections import deque
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from scipy.spatial.transform import Rotation

from uavdet_ros.errors import UavdetError
from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.lens import Lens
from uavdet_ros.telemetry.aircraft import PoseRecord
from uavdet_ros.telemetry.series import Estimate, Series, Unknown
from uavdet_ros.tracking.state import Floats
from uavdet_ros.wire.cdr import Bytes
from uavdet_ros.wire.definitions import VIEW, typestore
from uavdet_ros.wire.header import Header

_HELD = 100
_NOWHERE = np.full(3, np.nan)


def write_view(header: Header, world_frame: str, record: PoseRecord, lens: Lens) -> bytes:
    types = typestore().types
    point = types["geometry_msgs/msg/Point"]
    pose, *sigmas = record.camera
    turn = types["geometry_msgs/msg/Quaternion"](*Rotation.from_matrix(pose.rotation).as_quat())
    matrix, distortion, model = lens.calibration
    fix_position, *place = record.fix or Fix(_NOWHERE, math.nan, math.nan, math.nan)
    stamp = types["builtin_interfaces/msg/Time"](header.sec, header.nanosec)
    message = types[VIEW](
        types["std_msgs/msg/Header"](stamp, header.frame_id),
        world_frame,
        types["geometry_msgs/msg/Pose"](point(*pose.position), turn),
        *sigmas,
        *(lens.size, matrix.ravel(), model, distortion),
        point(*record.take_off),
        point(*(_NOWHERE if record.measured_ground is None else record.measured_ground)),
        record.ground_doubt_m,
        point(*fix_position),
        *place,
    )
    return bytes(typestore().serialize_cdr(message, VIEW))


class RecordedViews:
    """Add them in order. A frame that the detector skipped in flight lies between two of them."""

    def __init__(self) -> None:
        self.world_frame = ""
        self._position, self._attitude = (Series("the recorded view") for _ in range(2))
        self._views: deque[tuple[int, Any]] = deque(maxlen=_HELD)

    def __bool__(self) -> bool:
        return bool(self._position)

    @property
    def newest_ns(self) -> int:
        return self._position.newest_ns

    def add(self, cdr: Bytes) -> None:
        """A damaged message is passed over."""
        try:
            view = typestore().deserialize_cdr(cdr, VIEW)
        except (SerdeError, ValueError):
            return
        stamp_ns = view.header.stamp.sec * 10**9 + view.header.stamp.nanosec
        q = view.camera.orientation
        self._position.add(stamp_ns, _xyz(view.camera.position))
        self._attitude.add(stamp_ns, (q.x, q.y, q.z, q.w))
        self._views.append((stamp_ns, view))
        self.world_frame = view.world_frame

    def at(self, stamp_ns: int) -> tuple[PoseRecord, Lens]:
        """Take an image's own stamp, with no delay taken off. Raises Unknown."""
        between = self._position.position_at(stamp_ns).then(self._attitude.attitude_at(stamp_ns))
        _, view = min(self._views, key=lambda each: abs(each[0] - stamp_ns))
        try:
            lens = Lens(view.k, tuple(view.size), view.d, view.distortion_model)
        except UavdetError as error:
            raise Unknown(f"the recorded view has no lens: {error}") from None
        camera = Estimate(
            between.pose,
            math.hypot(between.position_sigma_m, view.position_sigma_m),
            math.hypot(between.attitude_sigma_deg, view.attitude_sigma_deg),
        )
        fix = Fix(
            _xyz(view.fix_position), view.latitude, view.longitude, view.altitude, view.turn_rad
        )
        ground = _xyz(view.measured_ground)
        record = PoseRecord(
            camera,
            fix if math.isfinite(fix.latitude) else None,
            _xyz(view.take_off),
            ground if np.isfinite(ground).all() else None,
            view.measured_ground_sigma_m,
        )
        return record, lens


def _xyz(point: Any) -> Floats:
    return np.array([point.x, point.y, point.z])
