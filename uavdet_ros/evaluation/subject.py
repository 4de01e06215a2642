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
from uavdet_ros.media.bags.types import DETECTIONS, IMAGE_TYPES
from uavdet_ros.media.image_files import IMAGE_SUFFIXES, list_files
from uavdet_ros.media.source import FrameFacts, Source
from uavdet_ros.media.sources import ImageSource, open_source, without_credentials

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
class Subject:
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


def open_subject(text: str, where: Where) -> Subject:
    """Open a labelled data set, a bag, or a video or folder of images."""
    path = Path(text).expanduser()
    if "://" in text or not (path.is_file() or path.is_dir()):
        shown = without_credentials(text)
        raise UavdetError(f"{shown} is not a file or folder; give a data set, a bag or a video")
    if where.labels and where.truth_topic:
        raise UavdetError("both a label folder and a truth topic are given; give one")
    subject = Subject(path.absolute().name, None)
    if bag_files(path):
        _open_bag(subject, Bag(path), where)
    elif where.truth_topic or where.image_topic or where.recorded or where.detections_topic:
        raise UavdetError(f"{path} is not a ROS bag, so it has no topics; leave that option out")
    else:
        _open_files(subject, path, where)
    if where.labels:
        if subject.source is None or subject.source.stills:
            raise UavdetError("a label folder goes with a video or a bag of images; leave it out")
        frames = subject.frames = subject.frames or subject.source.survey()
        count = len(frames) + subject.source.bad_frames
        subject.truth = read_label_folder(where.labels, frames, count, subject.name)
    if subject.truth:
        subject.note(*subject.truth.problems)
        if (unlabelled := len(subject.frames) - len(subject.truth.images)) > 0:
            subject.note(f"{unlabelled} of {len(subject.frames)} frames have no truth; not scored")
    return subject


def _open_files(subject: Subject, path: Path, where: Where) -> None:
    try:
        subject.truth = read_labelled(path, where.split)
    except NotLabelled:
        # Label files that no reader understood must not pass for an absence of labels.
        if path.is_dir() and (list_files(path, TEXT) or not list_files(path, IMAGE_SUFFIXES)):
            raise
        subject.source = open_source(str(path), subject.note)
    else:
        subject.name = subject.truth.name
        files = [image.path for image in subject.truth.images]
        subject.source = ImageSource(subject.name, files, subject.note)


def _only(found: list[str], bag: Bag, role: str) -> str:
    if len(found) > 1:
        listed = ", ".join(found)
        raise UavdetError(f"{bag.path} has several candidates; give one as the {role}: {listed}")
    return found[0] if found else ""


def _open_bag(subject: Subject, bag: Bag, where: Where) -> None:
    subject.bag = bag
    for asked in filter(None, (where.truth_topic, where.detections_topic)):
        bag.choose([DETECTIONS], asked, "")
    truths, answers = sort_box_topics(bag)
    truths = [topic for topic in truths if topic != where.detections_topic]
    answers = [topic for topic in answers if topic != where.truth_topic]
    answers = [t for t in answers if not t.endswith(("/tracks", "/candidates"))] or answers
    truth_topic = "" if where.labels else where.truth_topic or _only(truths, bag, "truth topic")
    if where.recorded or where.detections_topic:
        subject.detections_topic = where.detections_topic or _only(answers, bag, "detections topic")
        if not subject.detections_topic:
            raise UavdetError(f"{bag.path} has no recorded detections; name their topic, if any")
    elif answers and not (truth_topic or where.labels):
        subject.note(f"{', '.join(answers)}: taken for a detector's answers, not for truth")

    if subject.detections_topic and not bag.topics(IMAGE_TYPES):
        stamps = read_box_topic(bag, subject.detections_topic).by_stamp
        subject.frames = [
            FrameFacts(f"{bag.path}#{index}", index, stamp_ns, _ANY_SIZE, _ANY_SIZE)
            for index, stamp_ns in enumerate(stamps)
        ]
    else:
        subject.source = BagSource(bag, subject.note, where.image_topic)
        if truth_topic or subject.detections_topic:
            subject.frames = subject.source.survey()
    if truth_topic:
        subject.truth = as_truth(read_box_topic(bag, truth_topic), subject.frames, subject.name)
    subject.note(*bag.problems)
