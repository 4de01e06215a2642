from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from uavdet_ros.datasets.labelled import LabelledImage
from uavdet_train.data.batches import MASK_STRIDE, Batches
from uavdet_train.data.crops import Cropper
from uavdet_train.data.store import ImageStore
from uavdet_train.recipes import Recipe

pytestmark = pytest.mark.slow

BOXES = np.array([[40, 30, 70, 50], [200, 100, 224, 140], [120, 150, 160, 170]], np.float32)
IGNORED = np.array([[260, 20, 300, 60]], np.float32)
RECIPE = Recipe(batch=4, crop=256, input_size=320, mosaic=0)


@pytest.fixture
def cropper(tmp_path):
    """Crops of a black picture whose objects are red and whose ignored region is blue."""
    bgr = np.zeros((200, 320, 3), np.uint8)
    for boxes, channel in ((BOXES, 2), (IGNORED, 0)):
        for x1, y1, x2, y2 in boxes.astype(int):
            bgr[y1:y2, x1:x2, channel] = 200
    cv2.imwrite(str(tmp_path / "a.png"), bgr)
    image = LabelledImage(tmp_path / "a.png", 320, 200, BOXES, np.arange(3, dtype="i4"), IGNORED)
    return lambda recipe, long_side=320: Cropper(ImageStore([image], long_side, 10**9), recipe)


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


@pytest.mark.parametrize("long_side", [320, 160])
@pytest.mark.parametrize("changes", [{}, {"mosaic": 1}, {"copy_paste": 1}])
def test_boxes_stay_on_their_objects(cropper, changes, long_side):
    crops = cropper(replace(RECIPE, **changes), long_side)
    margin, boxes = 1.5 * 320 / long_side, 0
    for seed in range(15):
        crop = crops.draw(np.random.default_rng(seed), closing=False)
        red = coloured(crop.pixels, 0)
        assert red[covered(crop.xyxy, -margin)].all()
        assert not red[~covered(np.concatenate([crop.xyxy, crop.ignored_xyxy]), margin)].any()
        boxes += len(crop.xyxy)
    assert boxes > 15


@pytest.mark.parametrize("mixing", ["mosaic", "mixup", "copy_paste"])
def test_mixing_adds_objects_until_the_closing_stretch(cropper, mixing):
    crops = cropper(replace(RECIPE, **{mixing: 1}))

    def most(closing):
        return max(len(crops.draw(np.random.default_rng(i), closing).xyxy) for i in range(20))

    assert most(closing=True) <= len(BOXES) < most(closing=False)


def test_ignored_regions_reach_the_batch_as_a_mask(cropper):
    batch = Batches(cropper(RECIPE), replace(RECIPE, batch=16))[0, False]
    mask = batch.ignored.numpy().repeat(MASK_STRIDE, 1).repeat(MASK_STRIDE, 2)
    blue = coloured(batch.pixels.numpy(), 2)
    assert blue.any()
    assert mask[blue].mean() > 0.99
    assert mask.mean() < 0.1


def test_a_batch_depends_on_its_step_and_rank_but_not_on_who_makes_it(cropper):
    batches = Batches(cropper(RECIPE), RECIPE)
    first, second = batches.load([(3, False), (4, False)], workers=2, pin=False)
    assert all(map(torch.equal, first, batches[3, False]))
    assert not torch.equal(first.pixels, second.pixels)
    assert not torch.equal(first.pixels, Batches(cropper(RECIPE), RECIPE, rank=1)[3, False].pixels)


def test_images_past_the_memory_budget_give_the_same_pixels(sample):
    held, decoded = (ImageStore(sample.images[:2], 640, budget) for budget in (10**9, 0))
    assert held.pixels(1) is held.pixels(1)
    assert decoded.pixels(1) is not decoded.pixels(1)
    assert np.array_equal(held.pixels(1), decoded.pixels(1))
