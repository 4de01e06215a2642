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
    USE_SIM_TIME,
)
from uavdet_ros.nodes.params.params_file import read_params_file

# The nodes work together only if they agree on these, so all take the detector's.
SHARED = ("image_topic", USE_SIM_TIME.name)


def generate_launch_description() -> LaunchDescription:
    return launching.describe(__file__, LAUNCH_ARGUMENTS, start_nodes)


def start_nodes(context: LaunchContext, given: dict[str, Any]) -> list[Action]:
    options = {name: given.get(name, each.default) for name, each in LAUNCH_ONLY.items()}
    namespace = launching.absolute_namespace(context, options["namespace"])
    values = node_parameters(given, options["params_file"], namespace)
    sensors = {name: value for name, value in values["targets"].items() if name in SENSOR_TOPICS}
    for node in ("file_camera", "recorder"):
        values[node] = {"sensors": options["targets"], **sensors, **values[node]}

    has_source = bool(values["file_camera"].get("source"))
    wanted = {
        "detector": True,
        "targets": options["targets"],
        "overlay": options["overlay"],
        "recorder": options["record"],
    }
    # The file camera's shared memory holds whole frames, and is then the fastest way.
    tuning = {} if has_source else transport.for_unknown_camera(context.environment)
    actions = [
        launching.node_action(
            node, namespace, values[node], ends_launch=node == "detector", environment=tuning
        )
        for node in wanted
        if wanted[node]
    ]
    if has_source:
        listeners = [node for node in ("detector", "targets", "recorder") if wanted[node]]
        actions.append(file_camera(namespace, values["file_camera"], listeners))
    return actions


def file_camera(namespace: str, values: dict[str, Any], listeners: list[str]) -> Action:
    public = {
        "source": without_credentials(values["source"]),
        "wait_for": [*values.get("wait_for", []), *listeners],
    }
    return launching.node_action(
        "file_camera",
        namespace,
        {**values, **public},
        ends_launch=True,
        environment={SOURCE_VARIABLE: values["source"]},
    )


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
