"""Flies a drone over a generated world in Gazebo, with the detector and targets on its camera."""

from importlib.util import find_spec
from typing import Any

from ament_index_python import has_resource
from launch import Action, LaunchDescription
from launch.actions import LogInfo

from uavdet_ros.nodes.launching.arguments import describe
from uavdet_ros.nodes.launching.detection import start_detection
from uavdet_ros.nodes.launching.nodes import ONCE, Nodes
from uavdet_ros.nodes.params.parameters import IMAGE_TOPIC
from uavdet_ros.nodes.params.sim_parameters import SIM_ARGUMENTS, SIMULATOR
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation import gazebo
from uavdet_ros.simulation.options import INFO_TOPIC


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
    return [*start_detection(nodes, given | fixed), *actions]


def bridge(nodes: Nodes, transport: dict[str, str]) -> list[Action]:
    if not has_resource("packages", "ros_gz_bridge"):
        return nodes.start("gz_relay", {}, ONCE, transport)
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
