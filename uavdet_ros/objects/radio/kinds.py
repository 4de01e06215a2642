"""What a class name means to those who are told of it."""

from functools import lru_cache

from uavdet_ros.objects.kinds import Classes

_VEHICLES = {
    *("car", "van", "truck", "bus", "vehicle", "other-vehicle", "othervehicle"),
    *("motor", "motorcycle", "bicycle", "tricycle", "awning-tricycle"),
}
_VESSELS = {"boat", "ship", "jetski"}


@lru_cache(1024)
def is_person(class_name: str) -> bool:
    classes = Classes()
    return bool(classes.are_people(classes.numbers([class_name]))[0])


def cot_type(class_name: str) -> str:
    """The affiliation is always unknown. A person is just on the ground: CoT's are troops."""
    name = class_name.lower()
    return "a-u-G-E-V" if name in _VEHICLES else "a-u-S" if name in _VESSELS else "a-u-G"
