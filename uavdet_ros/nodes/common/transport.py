"""Tunes a process for frames of many megabytes, and for weak links. Call it before rclpy.init."""

from collections.abc import Mapping, MutableMapping
from pathlib import Path

from uavdet_ros.host import dds
from uavdet_ros.paths import share_dir

# `max` asks for this much and accepts whatever the kernel grants.
CYCLONE_RECEIVE_BUFFER = (
    '<CycloneDDS><Domain><Internal><SocketReceiveBufferSize max="32MB"/></Internal></Domain>'
    "</CycloneDDS>"
)
# Cyclone DDS waits for room in this buffer. If it is larger than the link's queue, there always is.
_CYCLONE_SEND_BUFFER = '<Internal><SocketSendBufferSize max="32MB"/></Internal>'
# Two subscribers on board would otherwise be served by multicast, which also goes out on the link.
_CYCLONE_UNICAST_DATA = "<General><AllowMulticast>spdp</AllowMulticast></General>"
_FAST_DDS_VARIABLES = (
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
)


def tune_receiving(environment: MutableMapping[str, str]) -> None:
    """Enlarge Cyclone DDS's receive buffer."""
    _configure_cyclone(environment, CYCLONE_RECEIVE_BUFFER)


def tune_for_weak_links(environment: MutableMapping[str, str]) -> None:
    """Have DDS drop what a subscriber or its link cannot take, and not wait for it.

    rclpy publishes with the interpreter's lock held, so such a wait would stop every thread.
    """
    settings = _CYCLONE_SEND_BUFFER
    if not _ros_keeps_to_this_host(environment):  # or ROS has turned multicast off altogether
        settings += _CYCLONE_UNICAST_DATA
    _configure_cyclone(environment, f"<CycloneDDS><Domain>{settings}</Domain></CycloneDDS>")
    environment.update(_fast_dds_profile("node", environment))


def tune_sending(environment: MutableMapping[str, str]) -> None:
    """Give Fast DDS shared memory that holds whole frames, unless the user configures it."""
    if (dds.free_shared_memory_bytes() or 0) >= dds.WANTED_SHARED_MEMORY_BYTES:
        environment.update(_fast_dds_profile("camera", environment))


def for_unknown_camera(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that make Fast DDS receive over UDP, where that is the better way.

    An unconfigured camera loses most large frames in its own small shared memory segment.
    """
    roomy = (dds.receive_buffer_bytes() or 0) >= dds.WANTED_RECEIVE_BUFFER_BYTES
    # When ROS limits itself to this host, it adds shared memory whatever the profile says.
    if not roomy or _ros_keeps_to_this_host(environment):
        return {}
    return _fast_dds_profile("receiver", environment)


def _configure_cyclone(environment: MutableMapping[str, str], settings: str) -> None:
    """The user's own settings come later, so they win."""
    own = environment.get("CYCLONEDDS_URI")
    environment["CYCLONEDDS_URI"] = ",".join(filter(None, (settings, own)))


def _fast_dds_profile(role: str, environment: Mapping[str, str]) -> dict[str, str]:
    config = (share_dir() / "config").resolve()
    settings = [environment[name] for name in _FAST_DDS_VARIABLES if environment.get(name)]
    on_loopback = settings == [str(config / "fastdds_loopback.xml")]
    if (settings and not on_loopback) or Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        return {}
    # A profile's UDP transport is added to ROS's own, and must not undo a limit to this host.
    suffix = "_localhost" if on_loopback or _ros_keeps_to_this_host(environment) else ""
    return {_FAST_DDS_VARIABLES[0]: str(config / f"fastdds_{role}{suffix}.xml")}


def _ros_keeps_to_this_host(environment: Mapping[str, str]) -> bool:
    return environment.get("ROS_LOCALHOST_ONLY") == "1" or (
        environment.get("ROS_DISTRO") != "humble"
        and environment.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    )
