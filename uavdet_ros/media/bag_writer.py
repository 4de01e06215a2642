"""Writing a rosbag2 folder with MCAP storage, with no ROS."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path
from typing import Final

from rosbags import interfaces as ros
from rosbags.rosbag2 import StoragePlugin, Writer, WriterError

from uavdet_ros.errors import UavdetError
from uavdet_ros.wire.definitions import typestore

_METADATA_VERSION: Final = 8  # the last whose QoS field Humble parses
_UNSET = ros.QosTime(0, 0)
_LATCHED = ros.Qos(
    history=ros.QosHistory.KEEP_LAST,
    depth=100,
    reliability=ros.QosReliability.RELIABLE,
    durability=ros.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=ros.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


class BagWriter:
    """Creates the folder `path`. If the process is killed, all but the last megabyte is kept."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        self._connections: dict[str, ros.Connection] = {}
        self.latched: set[str] = set()  # topics that a player should keep for late subscribers
        self._closing = ExitStack()
        try:
            self._writer = Writer(
                self.path, version=_METADATA_VERSION, storage_plugin=StoragePlugin.MCAP
            )
            self._writer.open()
            self._closing.callback(self._writer.close)
        except WriterError as error:
            raise UavdetError(f"{path} already exists; name a new folder for the bag") from error
        except OSError as error:
            raise UavdetError(f"cannot create {path}: {error.strerror}; name another") from error

    def write(self, topic: str, type_name: str, stamp_ns: int, cdr: bytes | memoryview) -> None:
        """Add a message. `stamp_ns` is its time in the bag, which sets the pace of playback."""
        if topic not in self._connections:
            profiles = [_LATCHED] if topic in self.latched else []
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=typestore(), offered_qos_profiles=profiles
            )
        self._writer.write(self._connections[topic], stamp_ns, cdr)

    def close(self) -> None:
        self._closing.close()

    def __enter__(self) -> BagWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
