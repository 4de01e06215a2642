"""Writes the tables of docs/node.md from the declarations: ./run python tools/node_tables.py"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from uavdet_ros.nodes.common import topics
from uavdet_ros.nodes.params.declaration import KINDS, Declared
from uavdet_ros.nodes.params.parameters import IMAGE_TOPIC, LAUNCH_ONLY, NODES, USE_SIM_TIME

PAGE = Path(__file__).resolve().parents[1] / "docs/node.md"
CHANGES = {
    "at once": "Changes to {} apply at once.",
    "configure": "Changes to {} apply when the node is next [configured](#changing-the-model).",
}
BOXES = "vision_msgs/Detection2DArray"
OBJECTS = "uavdet_msgs/ObjectArray"
TOPICS = (
    (topics.DETECTIONS, BOXES, "The [boxes](cameras.md#boxes) of each processed frame"),
    (topics.CANDIDATES, BOXES, "The boxes down to half the threshold, for the tracker"),
    (topics.TRACKS, BOXES, "The tracked boxes, with ids"),
    (topics.TARGETS, "uavdet_msgs/TargetArray", "The tracks' positions and velocities"),
    (topics.MARKERS, "visualization_msgs/MarkerArray", "The targets, for RViz"),
    (topics.OBJECTS, OBJECTS, "Every object of the flight (latched)"),
    (topics.OBJECT_UPDATES, OBJECTS, "The objects that changed or were removed"),
    (topics.VIEW, "uavdet_msgs/View", "Each frame's pose, lens and fix, for the recorder"),
    (topics.PLAYED_VIEW, "uavdet_msgs/View", "The recorded views of a bag that is playing"),
    (topics.FOXGLOVE_ANNOTATIONS, "foxglove_msgs/ImageAnnotations", "The tracks, for Foxglove"),
    (topics.FOXGLOVE_MAP, "foxglove_msgs/GeoJSON", "The objects, for Foxglove"),
    (topics.IMAGE_SIZE, "sensor_msgs/CameraInfo", "The images' width and height (latched)"),
    (topics.LABEL_INFO, "vision_msgs/LabelInfo", "The class names and the threshold (latched)"),
    (topics.VISION_INFO, "vision_msgs/VisionInfo", "The model's name and hash (latched)"),
    (topics.ANNOTATED, "sensor_msgs/CompressedImage", "The overlay's JPEG frames"),
    (topics.PLAYED, "sensor_msgs/TimeReference", "Each played frame's name and original stamp"),
    (topics.DIAGNOSTICS, "diagnostic_msgs/DiagnosticArray", "The nodes' health, every second"),
)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def row(declared: Declared) -> list[str]:
    values = KINDS[declared.kind][0]
    if declared.limits:
        values += f", {declared.limits[0]:g} to {declared.limits[1]:g}"
    default = f"`{declared.default_text}`" if declared.default_text else ""
    return [
        f"`{declared.name}`",
        ", ".join(declared.choices) or values,
        default,
        declared.description,
    ]


def section(parameters: Sequence[Declared]) -> str:
    """A table, and a sentence for each time at which some of its parameters can change."""
    text = table(("Name", "Values", "Default", "Meaning"), map(row, parameters))
    for applies, sentence in CHANGES.items():
        if names := [f"`{each.name}`" for each in parameters if each.applies == applies]:
            listed = " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
            text += f"\n{sentence.format(listed)}\n"
    return text


def tables() -> dict[str, str]:
    """A parameter that several nodes share stands under the first of them."""
    made = {"arguments": section([*LAUNCH_ONLY.values(), IMAGE_TOPIC, USE_SIM_TIME])}
    shown = {IMAGE_TOPIC.name}
    for node in ("detector", "targets", "file_camera", "recorder"):
        made[node] = section([each for name, each in NODES[node].items() if name not in shown])
        shown |= NODES[node].keys()
    names = (
        [f"`{Path('/', topics.NAMESPACE, name)}`", f"`{kind}`", text] for name, kind, text in TOPICS
    )
    return made | {"topics": table(("Topic", "Type", "Content"), names)}


def with_tables(page: str) -> str:
    made = tables()
    return re.sub(
        r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)",
        lambda match: match[1] + made[match[2]] + match[3],
        page,
        flags=re.DOTALL,
    )


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
