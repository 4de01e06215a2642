"""Runs the detector and, on request, a file camera, targets, the overlay and a recorder."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription

from uavdet_ros.media.sources import without_credentials
from uavdet_ros.nodes import launching
from uavdet_ros.nodes.common import transport
from uavdet_ros.nodes.params.parameters import (
    LAUNCH_ARGUMENTS,
    LAUNCH_ONLY,
    NODES,
    SENSOR_TOPICS,
    SOURCE_VARIABLE,
)
from uavdet_ros.nodes.params.params_file import read_params_file

# The nodes work together only if they agree on these, so all take the detector's.
SHARED = ("image_topic", "use_sim_time")


def generate_launch_description() -> LaunchDescription:
    return launching.describe(__file__, LAUNCH_ARGUMENTS, start_nodes)


def start_nodes(context: LaunchContext, namespace: str, given: dict[str, Any]) -> list[Action]:
    options = {name: given.get(name, each.default) for name, each in LAUNCH_ONLY.items()}
    values = node_parameters(given, options["params_file"], namespace)
    sensors = {name: value for name, value in values["targets"].items() if name in SENSOR_TOPICS}
    for node in ("file_camera", "recorder"):
        values[node] = {"sensors": options["targets"], **sensors, **values[node]}

    source = values["file_camera"].get("source")
    switches = {"targets": "targets", "overlay": "overlay", "recorder": "record"}
    nodes = ["detector", *(node for node, switch in switches.items() if options[switch])]
    # The file camera's shared memory holds whole frames, and is then the fastest way.
    tuning = {} if source else transport.for_unknown_camera(context.environment)
    actions = [
        launching.node_action(node, namespace, values[node], node == "detector", tuning)
        for node in nodes
    ]
    if source:
        camera = {**values["file_camera"], "source": without_credentials(source)}
        camera["wait_for"] = camera.get("wait_for", []) + [n for n in nodes if n != "overlay"]
        secret = {SOURCE_VARIABLE: source}
        actions.append(launching.node_action("file_camera", namespace, camera, True, secret))
    return actions


def node_parameters(
    given: dict[str, Any], params_file: str, namespace: str
) -> dict[str, dict[str, Any]]:
    """Return each node's values: the arguments, over those of the parameter file."""
    from_file = read_params_file(Path(params_file).expanduser(), namespace) if params_file else {}
    detector = {**from_file.get("detector", {}), **given}
    shared = {name: detector[name] for name in SHARED if name in detector}
    return {
        node: {
            **from_file.get(node, {}),
            **{name: given[name] for name in declarations if name in given},
            **shared,
        }
        for node, declarations in NODES.items()
    }
