"""uavdet_msgs/ObjectArray, from records to CDR."""

import math
from collections.abc import Container, Mapping, Sequence

import numpy as np

from uavdet_ros.objects.record import FoundObject
from uavdet_ros.wire.cdr import PREAMBLE, pack_string
from uavdet_ros.wire.header import Header, pack_header
from uavdet_ros.wire.records import encoded, pack_records

_NOWHERE = (math.nan,) * 3
_NUMBERS = ("score", "latitude", "longitude", "altitude", "sigma_m", "speed_mps", "course_deg")


def write_objects(
    header: Header,
    flight: str,
    objects: Sequence[FoundObject],
    removed: Mapping[int, int | None],
    age_unknown: Container[int] = (),
) -> bytes:
    def column(name: str, kind: type) -> np.ndarray:
        return np.array([getattr(each, name) for each in objects], kind)  # None becomes NaN

    numbers = {name: column(name, float) for name in _NUMBERS}
    position = np.array([each.position or _NOWHERE for each in objects]).reshape(-1, 3)
    fields = {
        **numbers,
        "id": column("id", int),
        "class_id": encoded([each.class_name for each in objects]),
        "sightings": column("sightings", int),
        "first_seen": np.divmod(column("first_ns", int), 10**9),
        "last_seen": np.divmod(column("last_ns", int), 10**9),
        "age_unknown": [each.id in age_unknown for each in objects],
        "has_position": np.isfinite(position[:, 0]),
        "position": position.T,
        "position_covariance": [each.covariance or (_NOWHERE,) * 3 for each in objects],
        "has_geodetic": np.isfinite(numbers["latitude"]),
    }
    gone = {"id": list(removed), "merged_into": [each or 0 for each in removed.values()]}
    body = pack_header(header) + pack_string(flight)
    body += pack_records("uavdet_msgs/msg/Object", len(objects), fields, len(body))
    body += pack_records("uavdet_msgs/msg/RemovedObject", len(removed), gone, len(body))
    return PREAMBLE + body
