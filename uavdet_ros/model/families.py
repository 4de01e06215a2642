"""Names the family of an ONNX model whose output is not one that we decode."""

import re
from collections.abc import Mapping

import onnx

from uavdet_ros.model.signature import dimensions

# Ultralytics' tasks, and the beginnings of the names of their heads.
_TASKS = {
    ("segment", "Segment"): "an instance segmentation model",
    ("segment", "YOLOESegment"): "an instance segmentation model",
    ("semantic", "Semantic"): "a semantic segmentation model",
    ("pose", "Pose"): "a pose model",
    ("obb", "OBB"): "an oriented-box (OBB) model",
    ("classify", "Classify"): "a classification model",
    ("depth", "Depth"): "a depth model",
}
_HEADS = {"RTDETR": "an RT-DETR model", "WorldDetect": "a YOLO-World model"}
_RT_DETR_LAYERS = re.compile(r"(enc|dec)_(score|bbox)_head")
# By the names that their makers' export scripts give to inputs and outputs.
_SIGNATURES = {
    ("orig_target_sizes",): "an RT-DETR, D-FINE or DEIM model",
    ("pred_boxes",): "a DETR-style model",
    ("dets", "labels"): "an RF-DETR or MMDetection model",
    ("scale_factor",): "a PaddleDetection model",
    ("detection_boxes",): "a TensorFlow Object Detection model",
    ("num_dets",): "a model with NMS inside, such as YOLOv6 or YOLOv7",
    ("graph2_num_predictions",): "a YOLO-NAS model",
}


def other_family(graph: onnx.GraphProto, metadata: Mapping[str, str]) -> str | None:
    """Describe the model, as in "a pose model", if it is known not to be a YOLO detector."""
    task, head = metadata.get("task", "detect"), metadata.get("head", "")
    for (name, prefix), family in _TASKS.items():
        if task == name or head.startswith(prefix):
            return family
    if task != "detect":
        return f"a model for the task {task[:40]!r}"
    for prefix, family in _HEADS.items():
        if head.startswith(prefix):
            return family
    ends = {value.name for value in (*graph.input, *graph.output)}
    for names, family in _SIGNATURES.items():
        if ends.issuperset(names):
            return family
    return None if head else _by_graph(graph, metadata)


def _by_graph(graph: onnx.GraphProto, metadata: Mapping[str, str]) -> str | None:
    """Older Ultralytics exports do not name their head, and other makers' say nothing."""
    title = metadata.get("description", "").partition(" trained on ")[0]
    layers = " ".join(part.name for part in (*graph.node, *graph.initializer))
    shapes = [dimensions(output) for output in graph.output]
    # A YOLO detector has a column for each cell, or rows of six.
    gives_rows = len(shapes) == 1 and len(shapes[0]) == 3 and shapes[0][1] > shapes[0][2] > 0
    if _RT_DETR_LAYERS.search(layers) or (gives_rows and re.search("rt-?detr", title.lower())):
        return _HEADS["RTDETR"]
    if "imgsz" in metadata:
        return None
    if [len(shape) for shape in shapes] == [2]:
        return _TASKS["classify", "Classify"]
    if {"names", "stride"} <= metadata.keys():
        return "an anchor-based YOLOv5, or another model from that repository's exporter"
    return "a model with a row for each box, such as YOLOX or YOLOv7" if gives_rows else None
