"""Writes the tables of docs/node.md from the declarations: ./run python tools/node_tables.py"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from uavdet_ros.nodes.common import topics
from uavdet_ros.nodes.params.declaration import KINDS, Declared
from uavdet_ros.nodes.params.parameters import LAUNCH_ONLY, NODES, PARAMETERS

PAGE = Path(__file__).resolve().parents[1] / "docs/node.md"
CHANGES = {"start": "no", "configure": "at the next configure", "at once": "at once"}
BOXES = "vision_msgs/Detection2DArray"
OBJECTS = "uavdet_msgs/ObjectArray"
TOPICS = (
    (topics.DETECTIONS, BOXES, "One for each frame processed, even if empty"),
    (topics.CANDIDATES, BOXES, "The same down to half the threshold, while a tracker listens"),
    (topics.TRACKS, BOXES, "[Tracked](targets.md) boxes, with ids"),
    (topics.TARGETS, "uavdet_msgs/TargetArray", "The tracks' positions and velocities"),
    (topics.MARKERS, "visualization_msgs/MarkerArray", "The same for RViz, while someone listens"),
    (topics.OBJECTS, OBJECTS, "All the flight's objects, each once; latched"),
    (topics.OBJECT_UPDATES, OBJECTS, "Those that changed or went, up to five times a second"),
    (topics.VIEW, "uavdet_msgs/View", "What placed each frame, while a recorder listens"),
    (topics.PLAYED_VIEW, "uavdet_msgs/View", "The same, from a bag that is played"),
    (topics.FOXGLOVE_ANNOTATIONS, "foxglove_msgs/ImageAnnotations", "The tracks, for Foxglove"),
    (topics.FOXGLOVE_MAP, "foxglove_msgs/GeoJSON", "The objects, for Foxglove"),
    (topics.IMAGE_SIZE, "sensor_msgs/CameraInfo", "The width and height of the images; latched"),
    (topics.LABEL_INFO, "vision_msgs/LabelInfo", "Class names and the threshold; latched"),
    (topics.VISION_INFO, "vision_msgs/VisionInfo", "The variant and its file's hash; latched"),
    (topics.ANNOTATED, "sensor_msgs/CompressedImage", "The overlay's JPEG frames"),
    (topics.PLAYED, "sensor_msgs/TimeReference", "Each played frame's header, name and own stamp"),
    (topics.DIAGNOSTICS, "diagnostic_msgs/DiagnosticArray", "Health reports, each second"),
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


def nodes_with(name: str) -> str:
    nodes = [node for node in NODES if name in NODES[node]]
    return ", ".join(nodes) if 0 < len(nodes) < len(NODES) else "all"


def tables() -> dict[str, str]:
    heads = ("Name", "Values", "Default", "Meaning")
    parameters = (
        [*row(each), nodes_with(name), CHANGES[each.applies]] for name, each in PARAMETERS.items()
    )
    names = (
        [f"`{Path('/', topics.NAMESPACE, name)}`", f"`{kind}`", text] for name, kind, text in TOPICS
    )
    return {
        "arguments": table(heads, map(row, LAUNCH_ONLY.values())),
        "parameters": table((*heads, "Node", "Changes"), parameters),
        "topics": table(("Topic", "Type", "Content"), names),
    }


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
