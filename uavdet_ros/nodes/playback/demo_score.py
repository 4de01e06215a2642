"""How well the live node did on the bundled flight."""

from uavdet_ros.evaluation.classes import GROUPED
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.evaluation.protocols import find_protocol
from uavdet_ros.evaluation.replay import Playback, evaluate_playback


def score_line(bag: str, playback: Playback) -> str:
    eval_set = open_eval_set(bag, Where())
    summary = evaluate_playback(eval_set, playback, GROUPED, find_protocol("coco")).summary
    groups = ", ".join(f"{name} {each['ap50']:.1f}" for name, each in summary["per_class"].items())
    return f"AP50 against the simulator's truth: {summary['ap50']:.1f} ({groups})"
