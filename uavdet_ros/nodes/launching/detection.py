"""The nodes of detect.launch.py, which the other launch files start too."""

import os
from pathlib import Path
from typing import Any

from launch import Action
from launch.actions import LogInfo

from uavdet_ros.media.sources import without_credentials
from uavdet_ros.nodes.common import transport
from uavdet_ros.nodes.launching.nodes import COMPANION, Nodes
from uavdet_ros.nodes.launching.supervisor import Role
from uavdet_ros.nodes.params.parameters import (
    LAUNCH_ONLY,
    NODES,
    SENSOR_TOPICS,
    SILENT_RADIO,
    SOURCE_VARIABLE,
)
from uavdet_ros.nodes.params.params_file import read_params_file

# The nodes work together only if they agree on these, so all take the detector's.
_SHARED = ("image_topic", "use_sim_time")
_SWITCHES = {"targets": "targets", "overlay": "overlay", "recorder": "record"}
# A launch that plays a file has to end, even if one of its frames crashes a node every time.
_ATTEMPTS_ON_A_FILE = 3


def start_detection(nodes: Nodes, given: dict[str, Any]) -> list[Action]:
    options = {name: given.get(name, each.default) for name, each in LAUNCH_ONLY.items()}
    values = _node_parameters(given, options["params_file"], nodes.namespace)
    sensors = {name: value for name, value in values["targets"].items() if name in SENSOR_TOPICS}
    for node in ("file_camera", "recorder"):
        values[node] = {"sensors": options["targets"], **sensors, **values[node]}

    source = values["file_camera"].get("source", "")
    stored = _is_stored(source)
    essential = Role(essential=True, attempts=_ATTEMPTS_ON_A_FILE if stored else None)
    companions = [node for node, switch in _SWITCHES.items() if options[switch]]
    # The file camera's shared memory holds whole frames, and is then the fastest way.
    tuning = {} if source else transport.for_unknown_camera(os.environ)
    actions = nodes.start("detector", values["detector"], essential, tuning)
    is_rehearsal = stored or any(map(values["targets"].get, ("use_sim_time", "rehearsal")))
    if options["targets"] and is_rehearsal:
        actions += _rehearse(values["targets"], given)
    for name in companions:
        actions += nodes.start(name, values[name], COMPANION, tuning)
    if source:
        camera = {**values["file_camera"], "source": without_credentials(source)}
        awaited = [name for name in companions if name != "overlay"]
        camera["wait_for"] = [*camera.get("wait_for", []), "detector", *awaited]
        role = essential._replace(retries_errors=not stored)
        actions += nodes.start("file_camera", camera, role, {SOURCE_VARIABLE: source})
    return actions


def _rehearse(targets: dict[str, Any], given: dict[str, Any]) -> list[Action]:
    """Keep what is recorded or simulated off real maps, unless an argument asks for it."""
    silenced = [name for name in SILENT_RADIO if name not in given and targets.get(name)]
    targets.update({name: off for name, off in SILENT_RADIO.items() if name not in given})
    targets["rehearsal"] = True
    text = (
        "the frames are not live, so params_file's {} is left out; "
        "give it as a launch argument to send anyway"
    )
    return [LogInfo(msg=text.format(name)) for name in silenced]


def _is_stored(source: str) -> bool:
    """Whether the source is a file or folder of frames, and not a device or a stream."""
    path = Path(source).expanduser() if source.startswith("~/") else Path(source)
    if not (source and os.access(path, os.F_OK)):  # Path.exists raises on a long URL, and quotes it
        return False
    return path.is_dir() or (path.is_file() and path.suffix.lower() != ".sdp")


def _node_parameters(
    given: dict[str, Any], params_file: str, namespace: str
) -> dict[str, dict[str, Any]]:
    """Return each node's values: the arguments, over those of the parameter file."""
    from_file = read_params_file(Path(params_file).expanduser(), namespace) if params_file else {}
    detector = {**from_file.get("detector", {}), **given}
    shared = {name: detector[name] for name in _SHARED if name in detector}
    return {
        node: {
            **from_file.get(node, {}),
            **{name: given[name] for name in declarations if name in given},
            **shared,
        }
        for node, declarations in NODES.items()
    }
