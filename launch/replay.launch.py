"""Plays a bag at its own pace through the live node, scores what comes out, and ends."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchContext, LaunchDescription

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.sources import without_credentials
from uavdet_ros.nodes import launching
from uavdet_ros.nodes.params.replay_parameters import NODE_NAME, REPLAY_ARGUMENTS, REPLAY_SCORER

# The scorer does its work once told to stop, and launch would otherwise allow it five seconds.
SCORING_TIME_S = 3600


def generate_launch_description() -> LaunchDescription:
    return launching.describe(__file__, REPLAY_ARGUMENTS, start_nodes)


def start_nodes(context: LaunchContext, namespace: str, given: dict[str, Any]) -> list[Action]:
    bag = Path(given.get("bag", "")).expanduser().absolute()
    if "bag" not in given or not bag_files(bag):
        shown = without_credentials(given.get("bag", ""))
        raise UavdetError(f"bag is {shown!r}; give a ROS bag, which `uavdet bag` can make")
    values = {name: given[name] for name in REPLAY_SCORER if name in given} | {"bag": str(bag)}
    return [
        launching.node_action(NODE_NAME, namespace, values, sigterm_timeout=str(SCORING_TIME_S)),
        launching.include_detector(source=str(bag), wait_for=NODE_NAME, use_sim_time="false"),
    ]
