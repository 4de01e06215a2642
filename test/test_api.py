from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from small_model import picture

from uavdet_ros.api import (
    Choice,
    Frame,
    Settings,
    Tracker,
    UavdetError,
    draw_detections,
    open_detector,
    open_source,
)

RGB = picture()
BGR = RGB[..., ::-1]


@pytest.fixture(scope="module")
def detector(small_model):
    with open_detector(model=small_model, backend="onnxruntime") as detector:
        yield detector


def test_every_form_of_an_image_gives_the_same_boxes(detector, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), BGR)
    expected = detector.detect(Frame(RGB, "rgb")).detections
    (from_source,) = open_source(tmp_path / "a.png")
    bgra = np.dstack([BGR, np.full(BGR.shape[:2], 255, np.uint8)])
    pillow = Image.fromarray(RGB)
    for image in (BGR, bgra, tmp_path / "a.png", str(tmp_path / "a.png"), from_source, pillow):
        assert detector.detect(image).detections == expected
    assert detector.detect(RGB, layout="rgb").detections == expected
    assert detector.detect(RGB).detections != expected


def test_a_16_bit_image_is_stretched_whichever_way_it_comes(detector):
    heat = RGB[..., 0].astype(np.uint16) + 29_000
    expected = detector.detect(Frame(heat, "mono")).detections
    assert len(expected)
    for image in (heat, heat[..., None], Image.fromarray(heat)):
        assert detector.detect(image).detections == expected


def test_class_names_stay_with_selections_and_tracks(detector):
    found = detector.detect(BGR, Settings(0.3)).detections
    walkers = found[found.names == "piéton"]
    assert {box.class_name for box in walkers} == {"piéton"} and len(walkers) < len(found)
    assert set(Tracker().update(found, 0).boxes.names) == {"car", "piéton"}


def test_drawing_gives_a_copy_in_the_channel_order_that_it_was_given(detector):
    before = RGB.copy()
    found = detector.detect(BGR).detections
    drawn = draw_detections(BGR, found)
    assert (drawn != BGR).any() and np.array_equal(RGB, before)
    assert np.array_equal(draw_detections(RGB, found, layout="rgb"), drawn[..., ::-1])
    assert np.array_equal(draw_detections(Image.fromarray(RGB), found), drawn[..., ::-1])


def test_keywords_override_a_choice_and_the_block_closes_the_detector(small_model):
    choice = Choice(model=str(small_model), backend="onnxruntime", input_size=320)
    with open_detector(choice, input_size=64) as detector:
        assert (detector.input_size, detector.class_names) == (64, ("car", "piéton"))
    detector.close()
    with pytest.raises(UavdetError, match="closed"):
        detector.detect(BGR)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda d: d.detect(None), "cv2.imread returns None"),
        (lambda d: d.detect([BGR, BGR]), "cannot be list"),
        (lambda d: d.detect(BGR, 0.5), "settings cannot be float"),
        (lambda d: d.detect(Frame(BGR), layout="rgb"), "only for arrays"),
        (lambda d: d.detect(BGR).detections["car"], "cannot be indexed by 'car'"),
        (lambda d: draw_detections(BGR, d.detect(BGR)), "cannot be Result"),
        (lambda _: open_detector("uavdet-s"), "variant='uavdet-s'"),
        (lambda _: open_detector(conf=0.5), "no keyword 'conf'"),
        (lambda _: open_detector(input_size="640"), "input_size cannot be str"),
        (lambda _: open_detector(tiles=(2, 2)), "tiles cannot be tuple"),
        (lambda _: Settings(classes=None), "leave it out for all"),
        (lambda _: Frame("a.jpg"), "cannot be str; give a NumPy array"),
        (lambda _: Frame(None), "cannot be NoneType"),
        (lambda _: Frame(BGR, ["rgb"]), "layout cannot be list"),
        (lambda _: Frame(BGR[..., 0], "nv12", b"uv"), "chroma cannot be bytes"),
        (lambda d: Tracker().update(d.detect(BGR), 0), "give a Result's detections"),
        (lambda d: Tracker().update(d.detect(BGR).detections, None), "in nanoseconds"),
        (lambda d: Tracker().update(d.detect(BGR).detections, 0, None), "from 0 to 1"),
        (lambda _: open_source(0), "cannot be int"),
        (lambda _: open_source("flight.mp4", 5), "wait_s=10"),
        (lambda _: open_source("flight.mp4", wait_s="5"), "as a number"),
    ],
)
def test_a_wrong_type_is_named_with_its_remedy(detector, call, cause):
    with pytest.raises(TypeError, match=cause) as caught:
        call(detector)
    assert isinstance(caught.value, UavdetError)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (RGB.transpose(2, 0, 1), r"shape \(3, 180, 320\) is not an image"),
        (RGB[None], "is not an image"),
        (RGB[:0], "empty"),
        (RGB > 9, "bool array"),
        (Path("gone.jpg"), "cannot read gone.jpg: No such file"),
        ("flight.mp4", "open_source"),
        ("http://me:secret@127.0.0.1/a.jpg", "^http://127.0.0.1 is not an image file"),
    ],
)
def test_what_is_not_one_image_is_refused(detector, image, cause):
    with pytest.raises(UavdetError, match=cause):
        detector.detect(image)
