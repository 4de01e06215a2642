"""Scoring a bag that was played through the live node."""

from bisect import bisect_right
from dataclasses import dataclass, field

from uavdet_ros.datasets.bag_boxes import BoxLog
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.classes import ClassMap, ClassRules
from uavdet_ros.evaluation.eval_set import EvalSet
from uavdet_ros.evaluation.latency import describe_latency
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.evaluation.predictions import Predictions
from uavdet_ros.evaluation.protocols import Protocol
from uavdet_ros.evaluation.summary import Evaluation, evaluate, paired
from uavdet_ros.perception.detections import Detections


@dataclass
class Playback:
    """What a listener heard. Each frame is stamped with the time at which it was sent."""

    detections: BoxLog
    frames: dict[int, str] = field(default_factory=dict)  # names, by stamp
    class_names: tuple[str, ...] = ()  # all that the node can say
    detector: str = "the live node"


def evaluate_playback(
    eval_set: EvalSet, playback: Playback, class_rules: ClassRules, rules: Protocol
) -> Evaluation:
    """The top-level figures are for the frames processed; `replay` has the consumer's view."""
    log, frames = playback.detections, dict(sorted(playback.frames.items()))
    processed = [stamp for stamp in frames if stamp in log.by_stamp]
    if not processed:
        raise UavdetError(
            "the node processed no frame, so there is nothing to score; see its messages above"
        )
    # Playing starts in earnest only once the first frame is processed, and so does timing.
    timed = processed[1:] or processed
    delays_ms = [(log.arrival_ns[stamp] - stamp) / 1e6 for stamp in timed]
    predictions = Predictions(
        playback.detector,
        tuple(dict.fromkeys(log.class_names + playback.class_names)),
        {frames[stamp]: log.by_stamp[stamp] for stamp in processed},
        lists_every_class=bool(playback.class_names),
        threshold=0,
        latency_ms=describe_latency(delays_ms, "camera to detections topic"),
    )
    classes = ClassMap(
        eval_set.truth, predictions.class_names, class_rules, predictions.lists_every_class
    )
    evaluation = evaluate(eval_set, predictions, classes, rules)

    played = len(set(frames.values()))
    replay = {
        "played": played,
        "answered": len(predictions.by_frame),
        "skipped": played - len(predictions.by_frame),
        "camera_hz": _rate_hz(list(frames)[1:]),
        "delivered_hz": _rate_hz([log.arrival_ns[stamp] for stamp in timed]),
        "consumer_ap": None,
        "consumer_ap50": None,
    }
    if eval_set.truth:
        truths, found = paired(eval_set, _as_seen(frames, log), classes)
        seen = score(truths, found, classes.names, rules.name)
        replay |= {"consumer_ap": seen.ap, "consumer_ap50": seen.ap50}
    evaluation.summary["replay"] = replay
    return evaluation


def _rate_hz(times_ns: list[int]) -> float | None:
    span_ns = max(times_ns, default=0) - min(times_ns, default=0)
    return (len(times_ns) - 1) * 1e9 / span_ns if span_ns else None


def _as_seen(frames: dict[int, str], log: BoxLog) -> dict[str, Detections]:
    """For each frame, the newest detections that had arrived when it was sent.

    The first frame can have none, and is left out unless it is the only one.
    """
    stamps = sorted(log.arrival_ns, key=log.arrival_ns.__getitem__)
    arrivals_ns = [log.arrival_ns[stamp] for stamp in stamps]
    held = [Detections.empty(), *(log.by_stamp[stamp] for stamp in stamps)]
    judged = list(frames)[1:] or list(frames)
    if len(frames) > 1:
        # The camera waited for the first detections, which this listener may have heard later.
        arrivals_ns[0] = min(arrivals_ns[0], judged[0])
    return {frames[stamp]: held[bisect_right(arrivals_ns, stamp)] for stamp in judged}
