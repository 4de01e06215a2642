"""What is being evaluated: frames, and the truth about them if there is any."""

from dataclasses import dataclass, field
from pathlib import Path

from uavdet_ros.datasets.bag_boxes import as_truth, read_box_topic, sort_box_topics
from uavdet_ros.datasets.formats.rows import TEXT
from uavdet_ros.datasets.label_folder import read_label_folder
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.datasets.readers import NotLabelled, read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.media.bag_source import BagSource
from uavdet_ros.media.bags.paths import bag_files
from uavdet_ros.media.bags.reader import Bag
from uavdet_ros.media.bags.types import DETECTIONS
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files
from uavdet_ros.media.source import FrameFacts, Source
from uavdet_ros.media.sources import ImageSource, open_source, without_credentials
from uavdet_ros.wire.packets import CAMERA_TYPES

_ANY_SIZE = 1 << 20


@dataclass(frozen=True)
class Where:
    """Where in the input to look. What is left empty is found if there is one candidate."""

    split: str | None = None
    image_topic: str = ""
    truth_topic: str = ""
    labels: Path | None = None
    recorded: bool = False
    detections_topic: str = ""


@dataclass
class EvalSet:
    name: str
    source: Source | None  # None: a bag of boxes alone
    truth: LabelledSet | None = None  # its images' paths are the names of the source's frames
    bag: Bag | None = None
    frames: list[FrameFacts] = field(default_factory=list)  # known only where stamps are needed
    detections_topic: str = ""
    # What was left out and why, each said once however often the frames are read.
    notes: dict[str, None] = field(default_factory=dict)

    def note(self, *lines: str) -> None:
        self.notes.update(dict.fromkeys(lines))


def open_eval_set(text: str, where: Where) -> EvalSet:
    """Open a labelled data set, a bag, or a video or folder of images."""
    path = Path(text).expanduser()
    if "://" in text or not (path.is_file() or path.is_dir()):
        shown = without_credentials(text)
        raise UavdetError(f"{shown} is not a file or folder; give a data set, a bag or a video")
    if where.labels and where.truth_topic:
        raise UavdetError("both a label folder and a truth topic are given; give one")
    eval_set = EvalSet(path.absolute().name, None)
    if bag_files(path):
        _open_bag(eval_set, Bag(path), where)
    elif where.truth_topic or where.image_topic or where.recorded or where.detections_topic:
        raise UavdetError(f"{path} is not a ROS bag, so it has no topics; leave that option out")
    else:
        _open_files(eval_set, path, where)
    if where.labels:
        if eval_set.source is None or eval_set.source.stills:
            raise UavdetError("a label folder goes with a video or a bag of images; leave it out")
        frames = eval_set.frames = eval_set.frames or eval_set.source.survey()
        count = len(frames) + eval_set.source.bad_frames
        eval_set.truth = read_label_folder(where.labels, frames, count, eval_set.name)
    if eval_set.truth:
        eval_set.note(*eval_set.truth.problems)
        if (unlabelled := len(eval_set.frames) - len(eval_set.truth.images)) > 0:
            eval_set.note(
                f"{unlabelled} of {len(eval_set.frames)} frames have no truth, so they are not "
                "scored"
            )
    return eval_set


def _open_files(eval_set: EvalSet, path: Path, where: Where) -> None:
    try:
        eval_set.truth = read_labelled(path, where.split)
    except NotLabelled:
        # Label files that no reader understood must not pass for an absence of labels.
        if path.is_dir() and (list_files(path, TEXT) or not list_files(path, IMAGE_SUFFIXES)):
            raise
        eval_set.source = open_source(str(path), eval_set.note)
    else:
        eval_set.name = eval_set.truth.name
        files = [image.path for image in eval_set.truth.images]
        eval_set.source = ImageSource(eval_set.name, files, eval_set.note)


def _only(found: list[str], bag: Bag, role: str) -> str:
    if len(found) > 1:
        listed = ", ".join(found)
        raise UavdetError(f"{bag.path} has several candidates; give one as the {role}: {listed}")
    return found[0] if found else ""


def _open_bag(eval_set: EvalSet, bag: Bag, where: Where) -> None:
    eval_set.bag = bag
    for asked in filter(None, (where.truth_topic, where.detections_topic)):
        bag.choose([DETECTIONS], asked, "")
    truths, predicted = sort_box_topics(bag)
    truths = [topic for topic in truths if topic != where.detections_topic]
    predicted = [topic for topic in predicted if topic != where.truth_topic]
    predicted = [t for t in predicted if not t.endswith(("/tracks", "/candidates"))] or predicted
    truth_topic = "" if where.labels else where.truth_topic or _only(truths, bag, "truth topic")
    if where.recorded or where.detections_topic:
        eval_set.detections_topic = where.detections_topic or _only(
            predicted, bag, "detections topic"
        )
        if not eval_set.detections_topic:
            raise UavdetError(f"{bag.path} has no recorded detections; name their topic, if any")
    elif predicted and not (truth_topic or where.labels):
        eval_set.note(f"{', '.join(predicted)} is taken for a detector's output, not for truth")

    if eval_set.detections_topic and not bag.topics(CAMERA_TYPES):
        stamps = read_box_topic(bag, eval_set.detections_topic).by_stamp
        eval_set.frames = [
            FrameFacts(f"{bag.path}#{index}", index, stamp_ns, _ANY_SIZE, _ANY_SIZE)
            for index, stamp_ns in enumerate(stamps)
        ]
    else:
        eval_set.source = BagSource(bag, eval_set.note, where.image_topic)
        if truth_topic or eval_set.detections_topic:
            eval_set.frames = eval_set.source.survey()
    if truth_topic:
        eval_set.truth = as_truth(read_box_topic(bag, truth_topic), eval_set.frames, eval_set.name)
    eval_set.note(*bag.problems)
