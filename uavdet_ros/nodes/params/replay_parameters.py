"""The replay scorer's parameters, and the arguments of replay.launch.py."""

from uavdet_ros.evaluation.protocols import PROTOCOLS
from uavdet_ros.nodes.params.declaration import Declared, by_name
from uavdet_ros.nodes.params.parameters import LAUNCH_ARGUMENTS, launch_arguments_without

NODE_NAME = "replay_scorer"

OWN = by_name(
    Declared("bag", str, "", "The bag to play through the node."),
    Declared("truth_topic", str, "", "The bag's Detection2DArray topic with the truth."),
    Declared("labels", str, "", "A folder of label files as the truth."),
    Declared("protocol", str, "coco", "How to compute AP.", choices=tuple(PROTOCOLS)),
    Declared("rename", list, [], "OLD=NEW pairs that make class names correspond."),
    Declared("json", str, "", "A file for all the figures."),
    Declared("report", str, "", "A file for the HTML report."),
    Declared("compare", str, "", "An earlier run's JSON, to show beside this one in the report."),
    Declared("min_ap50", float, None, "Fail below this AP50, in percent.", limits=(0, 100)),
    Declared("max_latency_ms", float, None, "Fail if the 95th percentile is above this."),
)
REPLAY_SCORER = OWN | by_name(
    Declared("image_topic", str, "", "The bag's image topic, if it has several."),
    LAUNCH_ARGUMENTS["classes"],
)
# The scorer compares stamps with the wall clock, and the launch file sets the next two.
# A score is void once a node has died, so none is restarted.
REPLAY_ARGUMENTS = OWN | launch_arguments_without("use_sim_time", "source", "wait_for", "respawn")
