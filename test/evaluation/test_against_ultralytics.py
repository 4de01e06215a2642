import pytest
import torch
import ultralytics
from PIL import Image
from ultralytics.models.yolo.detect import DetectionValidator

from uavdet_ros.datasets.predictions import read_predictions
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.evaluation.metrics import score
from uavdet_ros.evaluation.protocols import ULTRALYTICS_VERSION

# Importing the package changes how Pillow fails on a bad image, for every other test too.
Image.open = ultralytics.utils.patches._image_open


def test_scores_equal_the_pinned_validators(flight_set, flight_predictions, tmp_path):
    assert ultralytics.__version__ == ULTRALYTICS_VERSION
    data = read_labelled(flight_set)
    found = list(read_predictions(flight_predictions, data)[1].values())
    validator = DetectionValidator(save_dir=tmp_path, args={"plots": False})
    validator.device, validator.seen, validator.is_custom_json = torch.device("cpu"), 0, False
    validator.build_gdict = False
    validator.metrics.names = dict(enumerate(data.class_names))
    for image, boxes in zip(data.images, found, strict=True):
        boxes = boxes[: validator.args.max_det]  # as its NMS does
        xyxy = torch.tensor(image.xyxy) / torch.tensor([image.width, image.height] * 2)
        batch = {
            "img": torch.empty(1, 0, image.height, image.width),
            "batch_idx": torch.zeros(len(xyxy)),
            "cls": torch.tensor(image.classes).float()[:, None],
            "bboxes": ultralytics.utils.ops.xyxy2xywh(xyxy),
            "ori_shape": [(image.height, image.width)],
            "ratio_pad": [None],
            "im_file": [str(image.path)],
        }
        arrays = {"bboxes": boxes.xyxy, "conf": boxes.scores, "cls": boxes.classes}
        validator.update_metrics([{k: torch.tensor(v).float() for k, v in arrays.items()}], batch)
    theirs = validator.get_stats()

    ours = score(data.images, found, data.class_names, "ultralytics")
    assert 5 < ours.ap < ours.ap50 < 95
    assert ours.ap50 == pytest.approx(100 * theirs["metrics/mAP50(B)"], abs=0.05)
    assert ours.ap == pytest.approx(100 * theirs["metrics/mAP50-95(B)"], abs=0.05)
