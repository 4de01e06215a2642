"""What the common class names stand for. Every list is in lower case."""

# VisDrone splits up people by their pose, and road vehicles by their build.
VISDRONE_PEOPLE = ("pedestrian", "people")
VISDRONE_VEHICLES = ("car", "van", "truck", "bus")

PEOPLE = (*VISDRONE_PEOPLE, "person", "human", "swimmer")
VEHICLES = (*VISDRONE_VEHICLES, "vehicle", "other-vehicle", "othervehicle")
CYCLES = ("bicycle", "motor", "motorcycle", "tricycle", "awning-tricycle")
VESSELS = ("boat", "ship", "jetski")


def is_person(class_name: str) -> bool:
    return class_name.lower() in PEOPLE
