"""What INT8 costs a model on a CPU, which decides whether it is the default there."""

from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from uavdet_ros.backends.choice import Choice, Log, open_detector
from uavdet_ros.datasets.labelled import LabelledSet
from uavdet_ros.evaluation.classes import ClassMap, ClassRules
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.frame import Frame
from uavdet_train.data.store import load_rgb
from uavdet_train.training.validation import SCORING

_MOST_IMAGES = 200
# With less than this, half a point of AP cannot be told from chance.
_FEWEST_IMAGES, _FEWEST_OBJECTS = 20, 300


def int8_loss_ap(model: Path, validation: LabelledSet | None, log: Log) -> float | None:
    """Return the points of AP lost on the classes that both name, or None if that is not known."""
    own = {name.casefold(): name for name in ModelFile.load(model).info.class_names}
    names = validation.class_names if validation else ()
    rename = {name: own[name.casefold()] for name in names if name.casefold() in own}
    if not (validation and rename and find_spec("openvino")):
        log("INT8 was not scored, as that takes OpenVINO and held-out labels; CPUs will use fp32")
        return None
    chosen = validation.images[:: -(-len(validation.images) // _MOST_IMAGES)]
    # Each change of shape may compile the network.
    data = replace(validation, images=tuple(sorted(chosen, key=lambda i: i.width / i.height)))
    classes = ClassMap(data, tuple(own.values()), ClassRules(rename, tuple(rename.values())))
    truths = [classes.truth(image) for image in data.images]
    if len(truths) < _FEWEST_IMAGES or sum(len(each.xyxy) for each in truths) < _FEWEST_OBJECTS:
        log(
            f"INT8 was not scored, as that takes {_FEWEST_IMAGES} held-out images with "
            f"{_FEWEST_OBJECTS} objects; CPUs will use fp32"
        )
        return None

    ap = {}
    for precision in ("int8", "fp32"):
        log(f"scoring {precision} on {len(truths)} held-out images")
        choice, found = Choice(model=str(model), backend="openvino", precision=precision), []
        with closing(open_detector(choice, log)) as detector:
            for image in data.images:
                result = detector.detect(Frame(load_rgb(image), "rgb"), SCORING)
                found.append(classes.detections(result.detections))
                if detector.backend.precision != precision:  # it failed the probe, and said so
                    return None
        ap[precision] = score(truths, found, classes.names).ap
    log(f"AP is {ap['fp32']:.2f} in fp32 and {ap['int8']:.2f} in INT8")
    return round(ap["fp32"] - ap["int8"], 3)
