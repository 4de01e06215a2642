import numpy as np
from ground_scenes import HOME, ahead, boxes_of, camera

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.geolocation.targets import Locator
from uavdet_ros.geolocation.view import Noise
from uavdet_ros.objects.inventory import Inventory
from uavdet_ros.perception.frame import Frame


def test_overlapping_stills_give_each_object_once_also_through_a_restart(tmp_path):
    inventory, fix = Inventory(), Fix(np.zeros(3), *HOME)
    frame = Frame(np.zeros((720, 1280, 3), np.uint8))
    for number in range(2):
        view = camera(90, (number, 0, 40))
        boxes = boxes_of(view, ahead(90))
        targets = Locator(Noise(0.5, 1, 0.5)).still(boxes, ["car"], 0.25, view, fix)
        inventory.update(targets, ["car"], number, fix, f"{number}.jpg", 0, frame)
        inventory.save(tmp_path / "objects")
        inventory = Inventory.load(tmp_path / "objects")
    assert [each.sightings for each in inventory.objects()] == [2, 2, 2]
    assert all(each.best.crop for each in inventory.changes().changed)
