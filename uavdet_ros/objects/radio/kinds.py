"""What a class name means to those who are told of it."""

_VEHICLES = {
    *("car", "van", "truck", "bus", "vehicle", "other-vehicle", "othervehicle"),
    *("motor", "motorcycle", "bicycle", "tricycle", "awning-tricycle"),
}
_VESSELS = {"boat", "ship", "jetski"}


def cot_type(class_name: str) -> str:
    """The affiliation is always unknown. A person is just on the ground: CoT's are troops."""
    name = class_name.lower()
    return "a-u-G-E-V" if name in _VEHICLES else "a-u-S" if name in _VESSELS else "a-u-G"
