from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_train.data.batches import MASK_STRIDE, Batches
from uavdet_train.data.mix import Mix
from uavdet_train.data.store import ImageStore
from uavdet_train.recipes import Recipe

pytestmark = pytest.mark.slow

BOXES = np.array([[40, 30, 70, 50], [200, 100, 224, 140], [120, 150, 160, 170]], np.float32)
IGNORED = np.array([[260, 20, 300, 60]], np.float32)
RECIPE = Recipe(batch=4, crop=256, input_size=320, mosaic=0)


@pytest.fixture
def mix(tmp_path):
    """A black image whose objects are red and whose ignored region is blue."""
    bgr = np.zeros((200, 320, 3), np.uint8)
    for boxes, channel in ((BOXES, 2), (IGNORED, 0)):
        for x1, y1, x2, y2 in boxes.astype(int):
            bgr[y1:y2, x1:x2, channel] = 200
    cv2.imwrite(str(tmp_path / "a.png"), bgr)
    image = LabelledImage(tmp_path / "a.png", 320, 200, BOXES, np.arange(3, dtype="i4"), IGNORED)
    return Mix.of(LabelledSet("set", ("car", "van", "bus"), (image,)))


def draws(mix, count=15, closing=False, false_alarms=(), **changes):
    (cropper,) = Batches(mix, replace(RECIPE, **changes), 10**9).croppers
    cropper.aimer.false_alarms = false_alarms
    return [cropper.draw(np.random.default_rng(seed), closing) for seed in range(count)]


def plain(tmp_path, pixels, names=("car", "person")):
    """A set of one image with no box."""
    cv2.imwrite(str(tmp_path / "plain.png"), pixels)
    nothing = np.zeros((0, 4), "f4"), np.zeros(0, "i4")
    image = LabelledImage(tmp_path / "plain.png", *pixels.shape[1::-1], *nothing)
    return Mix.of(LabelledSet("plain", names, (image,)))


def coloured(pixels, channel):
    return pixels[..., channel].astype(int) - pixels[..., 1] > 25


def covered(boxes, margin):
    y, x = (
        np.mgrid[
            :256,
            :256,
        ][..., None]
        + 0.5
    )
    x1, y1, x2, y2 = (boxes + np.array([-1, -1, 1, 1]) * margin).T
    return ((x > x1) & (x < x2) & (y > y1) & (y < y2)).any(-1)


@pytest.mark.parametrize(
    ("changes", "margin"),
    [
        ({}, 1.5),
        ({"input_size": 160}, 1.5),
        ({"mosaic": 1}, 1.5),
        ({"copy_paste": 1}, 1.5),
        ({"turn": 1}, 1.5),
        ({"far": 1}, 1.5),
        ({"close_up": 1}, 4),
    ],
)
def test_boxes_stay_on_their_objects(mix, changes, margin):
    crops = draws(mix, **changes)
    for crop in crops:
        red = coloured(crop.pixels, 0)
        assert red[covered(crop.xyxy, -margin)].all()
        assert not red[~covered(np.concatenate([crop.xyxy, crop.ignored_xyxy]), margin)].any()
    assert sum(len(crop.xyxy) for crop in crops) >= 15


def test_close_ups_fill_the_crop_and_far_frames_leave_it_room(mix):
    def longest(**changes):
        return [np.ptp(c.xyxy.reshape(-1, 2, 2), axis=1).max() for c in draws(mix, 30, **changes)]

    assert max(longest(close_up=1)) > 150
    assert max(longest(far=1)) < 24 < min(longest(close_up=1))


def test_turned_crops_face_every_way(mix):
    def bearing(crop):
        """Of the line from the car to the van, in quarter turns."""
        car, van = (crop.xyxy[crop.targets[:, k] == 1][0, :2] for k in (0, 1))
        return round(np.arctan2(*(van - car)[::-1]) / (np.pi / 2)) % 4

    assert {bearing(crop) for crop in draws(mix, zoom=(0.7, 0.7))} == {0, 2}
    assert {bearing(crop) for crop in draws(mix, 30, zoom=(0.7, 0.7), turn=1)} == {0, 1, 2, 3}


def test_degrading_changes_the_pixels_and_leaves_the_objects_in_place(mix):
    for clean, worn in zip(draws(mix), draws(mix, degrade=1), strict=True):
        assert np.array_equal(clean.xyxy, worn.xyxy)
        assert np.abs(clean.pixels.astype(int) - worn.pixels).mean() > 1
        red = worn.pixels[..., 0].astype(int) - worn.pixels[..., 1]
        assert red[covered(worn.xyxy, -3)].mean() > 10 > red[~covered(worn.xyxy, 6)].mean()


def test_grey_images_stay_grey_and_come_in_both_polarities(mix):
    def are_warm(**changes):
        crops = draws(mix, grey=1, zoom=(1.3, 1.6), **changes)
        assert all((crop.pixels == crop.pixels[..., :1]).all() for crop in crops)
        return {c.pixels[covered(c.xyxy, -2)].mean() >= np.median(c.pixels) for c in crops}

    assert are_warm() == {True}
    assert are_warm(invert=0.5) == {True, False}


@pytest.mark.parametrize("ground", [(60, 120, 70), (120, 120, 120)])
def test_drawn_people_fill_their_boxes_and_rocks_have_none(tmp_path, ground):
    mix = plain(tmp_path, np.full((400, 400, 3), ground, np.uint8))
    crops = draws(mix, 40, zoom=(1, 1), figures_alone=1)
    sides = np.concatenate([crop.xyxy[:, 2:] - crop.xyxy[:, :2] for crop in crops])
    assert sides.max(1).min() < 45 < 110 < sides.max()
    assert (sides[:, 0] > 2 * sides[:, 1]).any()
    assert (sides[:, 1] > 2 * sides[:, 0]).any()
    filled, outside = [], 0
    for crop in crops:
        assert crop.targets.tolist() == [[0, 1]] * len(crop.xyxy)
        drawn = np.abs(crop.pixels - np.median(crop.pixels, (0, 1))).max(2) > 5
        filled += [drawn[covered(box[None], 0)].mean() for box in crop.xyxy]
        outside += drawn[~covered(crop.xyxy, 8)].any()
    assert min(filled) > 0.1
    assert np.median(filled) > 0.45
    assert outside > 10


@pytest.mark.parametrize(("ground", "has_stones"), [((60, 120, 70), True), ((90, 90, 90), False)])
def test_stones_have_no_box_and_lie_only_on_coloured_ground(tmp_path, ground, has_stones):
    mix = plain(tmp_path, np.full((400, 400, 3), ground, np.uint8))
    crops = draws(mix, zoom=(1, 1), stones_alone=1)
    assert not any(len(crop.xyxy) for crop in crops)
    assert any(np.ptp(crop.pixels[2:-2, 2:-2, 0]) > 20 for crop in crops) == has_stones


def test_drawn_water_has_colour_and_glitter_and_only_its_swimmers_have_boxes(tmp_path):
    crops = draws(plain(tmp_path, np.zeros((400, 400, 3), np.uint8)), 40, water=1)
    assert all(np.ptp(crop.pixels.mean((0, 1))) > 1 for crop in crops)
    assert all(crop.targets.tolist() == [[0, 1]] * len(crop.xyxy) for crop in crops)
    empty = [crop.pixels.min(2) for crop in crops if not len(crop.xyxy)]
    assert any(pixels.max() > np.median(pixels) + 100 for pixels in empty)
    assert sum(len(crop.xyxy) for crop in crops) > 40


def test_nobody_is_drawn_for_a_model_with_no_class_for_people(tmp_path):
    mix = plain(tmp_path, np.full((400, 400, 3), 90, np.uint8), names=("sheep",))
    crops = draws(mix, zoom=(1, 1), figures_alone=1, water=1)
    assert not any(np.ptp(crop.pixels[2:-2, 2:-2]) for crop in crops)


def test_crops_are_aimed_at_the_false_alarms(tmp_path):
    bgr = np.zeros((1200, 1200, 3), np.uint8)
    bgr[890:910, 190:210, 2] = 200

    def showing(false_alarms):
        crops = draws(plain(tmp_path, bgr), 20, False, false_alarms, input_size=1200, balance=1)
        return sum(coloured(crop.pixels, 0).any() for crop in crops)

    assert showing(()) < 5
    assert showing([(0, 200, 900)]) == 20


@pytest.mark.parametrize("mixing", ["mosaic", "mixup", "copy_paste"])
def test_mixing_adds_objects_until_the_closing_stretch(mix, mixing):
    def most(closing):
        return max(len(crop.xyxy) for crop in draws(mix, 20, closing, **{mixing: 1}))

    assert most(closing=True) <= len(BOXES) < most(closing=False)


def test_ignored_regions_reach_the_batch_as_a_mask(mix):
    batch = Batches(mix, replace(RECIPE, batch=16, turn=0.5), 10**9)[0, False]
    mask = batch.ignored.numpy().repeat(MASK_STRIDE, 1).repeat(MASK_STRIDE, 2)
    blue = coloured(batch.pixels.numpy(), 2)
    assert blue.any()
    assert mask[blue].mean() > 0.99
    assert mask.mean() < 0.1


def test_a_batch_depends_on_its_step_and_rank_but_not_on_who_makes_it(mix):
    batches, other = (Batches(mix, RECIPE, 10**9, rank) for rank in (0, 1))
    first, second = batches.load([(3, False), (4, False)], workers=2, pin=False)
    assert all(map(torch.equal, first, batches[3, False]))
    assert not torch.equal(first.pixels, second.pixels)
    assert not torch.equal(first.pixels, other[3, False].pixels)


def test_images_past_the_memory_budget_give_the_same_pixels(sample):
    held, decoded = (ImageStore(sample.images[:2], 640, budget) for budget in (10**9, 0))
    assert held.pixels(1) is held.pixels(1)
    assert decoded.pixels(1) is not decoded.pixels(1)
    assert np.array_equal(held.pixels(1), decoded.pixels(1))
