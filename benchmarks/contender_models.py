"""Puts one set of weights into each contender's formats, and scores them.

Whatever imports Ultralytics runs in a process of its own.
"""

import hashlib
import json
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import peer_openvino
from common import CACHE, HERE, ROOT, progress

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.cpu_cache import Entry
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.detector import MAX_BOXES, Settings
from uavdet_ros.perception.frame import Frame, decode_image

SAME, SHAPE = "yolov8n-p2", (736, 1280)  # the height and width for a 16:9 camera
WEIGHTS = HERE / f"{SAME}.safetensors"
# OpenVINO runs the second in bf16 where the CPU can, and otherwise in fp32.
PEERS = {
    "pytorch": f"{SAME}.pt",
    "openvino": f"{SAME}_openvino_model",
    "openvino_int8": f"{SAME}_int8_openvino_model",
}
_CALIBRATION_IMAGES = 32
_FLOOR = 0.001


def exported(calibration: Path, validation: Path) -> Path:
    """Return the folder of the PEERS and SAME.onnx, making it if need be."""
    versions = map(version, ("ultralytics", "openvino", "torch", "nncf"))
    digest = hashlib.sha256(" ".join([*versions, str(calibration), str(validation)]).encode())
    trainer = ROOT / "uavdet_train/uavdet_train"
    for path in (WEIGHTS, trainer / "export.py", *sorted(trainer.glob("models/*.py"))):
        digest.update(path.read_bytes())
    folder = CACHE / digest.hexdigest()[:12]
    if not folder.is_dir():
        progress("exporting the models, once")
        with TemporaryDirectory(dir=CACHE) as scratch:
            partial = Path(scratch, "models")
            partial.mkdir()
            _apart(partial, "export", calibration, validation)
            partial.rename(folder)
    return folder


def accuracies(models: Path, validation: Path) -> dict[str, dict[str, float]]:
    """Return each contender's AP50 and AP on this CPU. They are kept until it or uavdet changes."""
    entry = Entry("benchmarks", models.name)
    if not (known := entry.read("accuracy")):
        progress("scoring the contenders, once")
        known = _apart(models, "score", validation).splitlines()[-1]
        entry.write("accuracy", known)
    return json.loads(known)


def released_tree(commit: str) -> Path:
    """Return a folder with that commit's files."""
    folder = CACHE / commit
    if not folder.is_dir():
        with TemporaryDirectory(dir=CACHE) as scratch:
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", "--prefix=x/", commit])
            subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
            Path(scratch, "x").rename(folder)
    return folder


def _apart(folder: Path, job: str, *data: Path) -> bytes:
    command = [sys.executable, __file__, job, *(each.resolve() for each in data)]
    return subprocess.check_output(command, cwd=folder)


def export_all(calibration: Path, validation: Path) -> None:
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    from uavdet_train.export import export
    from uavdet_train.models.ultralytics_weights import layers_by_our_names
    from uavdet_train.weights import load_weights

    network, description = load_weights(WEIGHTS)
    frames, held_out = read_labelled(calibration), read_labelled(validation)
    export(network, description, frames, Path(f"{SAME}.onnx"), held_out, progress)

    theirs = DetectionModel(f"{SAME}.yaml", nc=len(description.class_names), verbose=False)
    theirs.names = dict(enumerate(description.class_names))
    for layer, tensors in layers_by_our_names(theirs, WEIGHTS).items():
        for key, values in network.get_submodule(layer).state_dict().items():
            tensors[key].data.copy_(values)
    torch.save({"model": theirs, "train_args": {"task": "detect"}}, PEERS["pytorch"])
    YOLO(PEERS["pytorch"]).export(format="openvino", imgsz=SHAPE)

    Path("images").mkdir()
    for image in frames.images[:: -(-len(frames.images) // _CALIBRATION_IMAGES)]:
        Path("images", image.path.name).symlink_to(image.path)
    data = {"path": str(Path.cwd()), "train": "images", "val": "images"}
    Path("data.yaml").write_text(json.dumps({**data, "names": description.class_names}))
    YOLO(PEERS["pytorch"]).export(format="openvino", imgsz=SHAPE, quantize=8, data="data.yaml")


def score_all(validation: Path) -> None:
    from ultralytics import YOLO

    data = read_labelled(validation)

    def scored(detect: Callable[[Frame], Detections]) -> dict[str, float]:
        found = [detect(decode_image(image.path.read_bytes())) for image in data.images]
        scores = score(data.images, found, data.class_names)
        return {"ap50": scores.ap50, "ap": scores.ap}

    with closing(open_detector(Choice(model=f"{SAME}.onnx", backend="openvino"))) as ours:
        figures = {"uavdet": scored(lambda frame: ours.detect(frame, Settings(_FLOOR)).detections)}
    options = {"imgsz": SHAPE, "conf": _FLOOR, "iou": ours.info.nms_iou, "max_det": MAX_BOXES}
    for name, file in PEERS.items():

        def detect(frame: Frame, model: YOLO = YOLO(file, task="detect")) -> Detections:  # noqa: B008
            [result] = model.predict(frame.to_bgr(), device="cpu", verbose=False, **options)
            rows = result.boxes.data.numpy()
            return Detections(rows[:, :4], rows[:, 4], rows[:, 5].astype(np.int32))

        figures[name] = scored(detect)
    print(json.dumps(figures))


if __name__ == "__main__":
    peer_openvino.prepare()
    {"export": export_all, "score": score_all}[sys.argv[1]](*map(Path, sys.argv[2:]))
