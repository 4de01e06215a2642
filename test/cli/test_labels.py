import json
from pathlib import Path

import cv2
import numpy as np
import yaml
from PIL import Image
from small_model import picture
from tagged_footage import write_still

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.perception.frame import decode_image


def images_of(folder):
    images = (*read_labelled(folder, "train").images, *read_labelled(folder, "val").images)
    return {image.path.name: image for image in images}


def test_frames_that_differ_are_written_with_the_boxes_above_the_threshold(run, footage):
    footage("in/a/DJI_0001.mp4", "in/b/DJI_0001.mp4", "in/b/x.1.jpg", frames=2)
    Path("in/b/y.jpg").write_bytes(Path("in/b/x.1.jpg").read_bytes())
    done = run("detect in --labels set --score 0.6")
    assert "5 frames are model-labelled" in done.err
    images = images_of("set")
    assert list(images) == [
        *("a-DJI_0001_000000.jpg", "a-DJI_0001_000001.jpg", "b-DJI_0001_000000.jpg"),
        *("b-x-1.jpg", "b-DJI_0001_000001.jpg"),
    ]
    boxes = done.lines[0]["detections"]
    first = images["a-DJI_0001_000000.jpg"]
    assert np.allclose(first.xyxy, [box["xyxy"] for box in boxes], atol=0.01) and len(boxes)
    assert [("car", "piéton")[k] for k in first.classes] == [box["class"] for box in boxes]
    assert images["b-x-1.jpg"].path.read_bytes() == Path("in/b/x.1.jpg").read_bytes()


def test_the_set_has_the_layout_that_cvat_imports_and_only_the_chosen_classes(run, footage):
    footage("a.png", "b.png")
    run("detect a.png b.png --labels set --classes piéton")
    files = sorted(str(path.relative_to("set")) for path in Path("set").rglob("*.*"))
    assert files == [
        *("data.yaml", "images/train/a.png", "images/val/b.png"),
        *("labels/train/a.txt", "labels/val/b.txt"),
    ]
    text = Path("set/data.yaml").read_text(encoding="utf-8")
    assert "model-labelled, by uavdet-n at a score of 0.3" in text
    described = {"train": "images/train", "val": "images/val", "names": {0: "piéton"}}
    assert yaml.safe_load(text) == described
    rows = np.loadtxt("set/labels/train/a.txt")
    assert rows.shape[1] == 5 and not rows[:, 0].any() and 0 <= rows.min() <= rows.max() <= 1


def test_tracking_adds_no_weak_or_predicted_box_to_the_labels(run, footage):
    footage("v.mp4")
    run("detect v.mp4 --labels plain --score 0.6")
    run("detect v.mp4 --labels tracked --score 0.6 --track")
    plain, tracked = (
        [i.xyxy.tolist() for i in images_of(n).values()] for n in ("plain", "tracked")
    )
    assert plain == tracked


def test_a_16_bit_frame_is_written_as_the_detector_saw_it_and_scores_as_it_did(run):
    cv2.imwrite("heat.tiff", picture()[..., 0].astype(np.uint16) * 3 + 29_000)
    run("detect heat.tiff --labels set --score 0.6")
    written = cv2.imread("set/images/train/heat.png")
    assert np.array_equal(written, decode_image(Path("heat.tiff").read_bytes()).to_bgr())
    assert np.ptp(written) > 200
    assert run("eval set --json f.json").status == 0
    assert json.loads(Path("f.json").read_text())["ap50"] > 99


def test_a_turned_photograph_is_written_upright(run):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(picture()).save("turned.jpg", exif=exif)
    run("detect turned.jpg --labels set")
    with Image.open("set/images/train/turned.jpg") as image:
        assert (image.size, dict(image.getexif())) == ((180, 320), {})


def test_corrected_labels_are_never_overwritten(run, footage):
    footage("a.jpg")
    run("detect a.jpg --labels set")
    Path("set/labels/train/a.txt").write_text("corrected")
    done = run("detect a.jpg --labels set")
    assert (done.status, done.out) == (1, "") and "name a new one" in done.err
    assert Path("set/labels/train/a.txt").read_text() == "corrected"


def test_a_stills_pixels_go_into_the_set_without_its_place(run):
    still = write_still(Path("a.jpg"), picture(), BodySerialNumber="SN12345")
    preview = write_still(Path("preview.jpg")).read_bytes()
    still.write_bytes(still.read_bytes() + preview)
    run("detect a.jpg --labels set")
    copy = Path("set/images/train/a.jpg").read_bytes()
    assert not [tag for tag in (b"Exif", b"drone-dji", b"SN12345") if tag in copy]
    assert np.array_equal(decode_image(copy).pixels, decode_image(still.read_bytes()).pixels)
