"""Flies a drone over a generated world in Gazebo, with the detector and targets on its camera."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, has_resource
from launch import Action, LaunchDescription
from launch.actions import LogInfo

from uavdet_ros.errors import UavdetError
from uavdet_ros.files import atomic_path
from uavdet_ros.nodes.launching.arguments import describe
from uavdet_ros.nodes.launching.detection import start_detection
from uavdet_ros.nodes.launching.nodes import ONCE, Nodes
from uavdet_ros.nodes.params.parameters import IMAGE_TOPIC
from uavdet_ros.nodes.params.sim_parameters import SIM_AIRCRAFT, SIM_ARGUMENTS, SIMULATOR
from uavdet_ros.paths import cache_dir, share_dir
from uavdet_ros.simulation import gazebo
from uavdet_ros.simulation.options import INFO_TOPIC, Flight
from uavdet_ros.simulation.sceneries import terrain_of


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, SIM_ARGUMENTS, start_nodes)


def start_nodes(nodes: Nodes, given: dict[str, Any]) -> list[Action]:
    gazebo.environment()  # refuses at once if there is no Gazebo
    transport = gazebo.private_transport()
    values = {name: given[name] for name in SIMULATOR if name in given}
    actions = nodes.start("simulator", values, ONCE, transport) + bridge(nodes, transport)
    # A parameter file for the real camera must not lead the nodes away from this one.
    fixed = {"use_sim_time": True, "image_topic": IMAGE_TOPIC.default}
    fixed["camera_info_topic"] = INFO_TOPIC
    if "targets" not in given and find_spec("uavdet_msgs"):
        fixed["targets"] = True
    elif "targets" not in given:
        actions.append(LogInfo(msg="uavdet_msgs is not built, so targets is left out"))
    if (given | fixed).get("targets") and "terrain" not in given and (path := write_terrain(given)):
        fixed["terrain"] = str(path)
        actions.append(LogInfo(msg=f"the terrain of these hills is in {path}"))
    return [*start_detection(nodes, SIM_AIRCRAFT | given | fixed), *actions]


def write_terrain(given: dict[str, Any]) -> Path | None:
    flight = Flight(**{name: given[name] for name in ("seed", "scenery") if name in given})
    if not (terrain := terrain_of(flight)):
        return None
    path = cache_dir() / f"terrain/{flight.scenery}-{flight.seed}.tif"
    try:
        with atomic_path(path) as partial:
            partial.write_bytes(terrain)
    except OSError as error:
        raise UavdetError(f"cannot write {path}: {error.strerror}; set XDG_CACHE_HOME") from error
    return path


def bridge(nodes: Nodes, transport: dict[str, str]) -> list[Action]:
    if not has_resource("packages", "ros_gz_bridge"):
        return nodes.start("gz_relay", {}, ONCE, transport)
    program = Path(get_package_prefix("ros_gz_bridge"), "lib/ros_gz_bridge/parameter_bridge")
    if not gazebo.can_hear(program):
        why = LogInfo(msg="ros_gz_bridge is built for another Gazebo, so gz_relay takes its place")
        return [why, *nodes.start("gz_relay", {}, ONCE, transport)]
    return nodes.supervisor.start(
        "ros_gz_bridge",
        ONCE,
        transport,
        package="ros_gz_bridge",
        executable="parameter_bridge",
        exec_name="ros_gz_bridge",
        namespace=nodes.namespace,
        parameters=[{"config_file": str(share_dir() / "config/gz_bridge.yaml")}],
        prefix=" ".join(gazebo.DIES_WITH_PARENT),
    )
