"""Flies a drone over a generated world in Gazebo, with the detector and targets on its camera."""

from importlib.util import find_spec
from typing import Any

from ament_index_python import has_resource
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo, Shutdown
from launch_ros.actions import Node

from uavdet_ros.nodes import launching
from uavdet_ros.nodes.params.parameters import IMAGE_TOPIC
from uavdet_ros.nodes.params.sim_parameters import SIM_ARGUMENTS, SIMULATOR
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation import gazebo
from uavdet_ros.simulation.options import INFO_TOPIC


def generate_launch_description() -> LaunchDescription:
    return launching.describe(__file__, SIM_ARGUMENTS, start_nodes)


def start_nodes(context: LaunchContext, namespace: str, given: dict[str, Any]) -> list[Action]:
    gazebo.environment()  # refuses at once if there is no Gazebo
    transport = gazebo.private_transport()
    values = {name: given[name] for name in SIMULATOR if name in given}
    actions = [
        launching.node_action("simulator", namespace, values, True, transport),
        bridge(namespace, transport),
    ]
    # A parameter file for the real camera must not lead the nodes away from this one.
    fixed = {"use_sim_time": "true", "image_topic": IMAGE_TOPIC.default}
    fixed["camera_info_topic"] = INFO_TOPIC
    if "targets" not in given and find_spec("uavdet_msgs"):
        fixed["targets"] = "true"
    elif "targets" not in given:
        actions.append(LogInfo(msg="uavdet_msgs is not built, so targets is left out"))
    return [launching.include_detector(**fixed), *actions]


def bridge(namespace: str, transport: dict[str, str]) -> Action:
    if not has_resource("packages", "ros_gz_bridge"):
        return launching.node_action("gz_relay", namespace, {}, True, transport)
    return Node(
        package="ros_gz_bridge",
        executable="parameter_bridge",
        exec_name="ros_gz_bridge",
        namespace=namespace,
        parameters=[{"config_file": str(share_dir() / "config/gz_bridge.yaml")}],
        additional_env=transport,
        prefix=" ".join(gazebo.DIES_WITH_PARENT),
        output="screen",
        on_exit=Shutdown(reason="ros_gz_bridge has ended"),
    )
