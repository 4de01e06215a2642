"""Plays a bag at its own pace through the live node, scores what comes out, and ends."""

from pathlib import Path
from typing import Any

from launch import Action, LaunchDescription

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.sources import without_credentials
from uavdet_ros.nodes.launching.arguments import describe
from uavdet_ros.nodes.launching.detection import start_detection
from uavdet_ros.nodes.launching.nodes import ONCE, Nodes
from uavdet_ros.nodes.params.replay_parameters import NODE_NAME, REPLAY_ARGUMENTS, REPLAY_SCORER

# The scorer does its work once told to stop, and launch would otherwise allow it five seconds.
SCORING_TIME_S = 3600


def generate_launch_description() -> LaunchDescription:
    return describe(__file__, REPLAY_ARGUMENTS, start_nodes)


def start_nodes(nodes: Nodes, given: dict[str, Any]) -> list[Action]:
    bag = Path(given.get("bag", "")).expanduser().absolute()
    if "bag" not in given or not bag_files(bag):
        shown = without_credentials(given.get("bag", ""))
        raise UavdetError(f"bag is {shown!r}; give a ROS bag, which `uavdet bag` can make")
    values = {name: given[name] for name in REPLAY_SCORER if name in given} | {"bag": str(bag)}
    fixed = {"source": str(bag), "wait_for": [NODE_NAME], "use_sim_time": False}
    return [
        *nodes.start(NODE_NAME, values, ONCE, sigterm_timeout=str(SCORING_TIME_S)),
        *start_detection(nodes, given | fixed),
    ]
