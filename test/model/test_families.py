import onnx
import pytest
from onnx import TensorProto, helper

from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile

ULTRALYTICS = {"names": "{0: 'car', 1: 'van'}", "imgsz": "[320, 320]", "stride": "32"}
ROWS, COLUMNS = {"output0": [1, 300, 6]}, {"output0": [1, 6, 2100]}


@pytest.mark.parametrize(
    ("metadata", "outputs", "layer", "family"),
    [
        ({**ULTRALYTICS, "head": "RTDETRDecoder", "end2end": "False"}, ROWS, "", "RT-DETR"),
        ({**ULTRALYTICS, "description": "Ultralytics rtdetr-l model"}, ROWS, "", "RT-DETR"),
        (ULTRALYTICS, {"output0": [1, None, None]}, "/model.28/dec_score_head.5", "RT-DETR"),
        ({**ULTRALYTICS, "task": "segment"}, COLUMNS, "", "instance segmentation"),
        ({**ULTRALYTICS, "task": "pose"}, COLUMNS, "", "pose model"),
        ({**ULTRALYTICS, "task": "obb"}, COLUMNS, "", "oriented-box"),
        ({**ULTRALYTICS, "task": "detect", "head": "OBB26"}, COLUMNS, "", "oriented-box"),
        ({**ULTRALYTICS, "task": "classify"}, {"output0": [1, 2]}, "", "classification"),
        ({**ULTRALYTICS, "task": "flow"}, COLUMNS, "", "task 'flow'"),
        ({**ULTRALYTICS, "head": "WorldDetect"}, COLUMNS, "", "YOLO-World"),
        ({**ULTRALYTICS, "head": "NewHead", "end2end": "False"}, COLUMNS, "", "'NewHead'"),
        ({"names": "{0: 'car'}", "stride": "32"}, {"output0": [1, 6300, 6]}, "", "YOLOv5"),
        ({}, {"output": [1, 8400, 85]}, "", "YOLOX"),
        ({}, {"dets": [1, 300, 4], "labels": [1, 300, 91]}, "", "RF-DETR"),
        ({}, {"logits": [1, 100, 92], "pred_boxes": [1, 100, 4]}, "", "DETR"),
        ({}, {"logits": [1, 1000]}, "", "classification"),
        ({}, {"map": [1, 2, 80, 80]}, "", "neither a uavdet model nor an Ultralytics export"),
    ],
)
def test_a_model_of_another_family_is_refused_by_name(tmp_path, metadata, outputs, layer, family):
    def values(shapes):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()]

    nodes = [helper.make_node("Identity", ["images"], [name], layer) for name in outputs]
    graph = helper.make_graph(nodes, "net", values({"images": [1, 3, 320, 320]}), values(outputs))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(model, metadata)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(UavdetError, match=f"m.onnx: .*{family}.*; "):
        ModelFile.load(tmp_path / "m.onnx")
