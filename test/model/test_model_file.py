"""A model file keeps its description, and a bad one is refused in one line."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest
from small_model import picture, small_graph, unsealed, write_small_model

from uavdet_ros.backends.choice import Choice, open_detector
from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.backends.probing import check_model
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.perception.frame import Frame

NO_PICTURE = {"png": "", "height": 32, "width": 32}


def refusal(path):
    with pytest.raises(UavdetError) as caught:
        ModelFile.load(path)
    assert "\n" not in str(caught.value)
    assert str(path) in str(caught.value)
    return str(caught.value)


def edited(source, folder, **changes):
    onnx.save(unsealed(source, **changes), folder / "edited.onnx")
    return folder / "edited.onnx"


def test_a_written_model_reads_back(small_model):
    model = ModelFile.load(small_model)
    assert model.info.class_names == ("car", "piéton")
    assert (model.info.input_size, model.info.nms_iou, model.fixed_shape) == (320, 0.6, None)
    convolutions = {node.name for node in model.graph.graph.node if node.op_type == "Conv"}
    assert model.info.int8_ranges and set(model.info.int8_ranges) <= convolutions


@pytest.mark.parametrize("variant", ["uavdet-n", "uavdet-s", "lmsf-s", "sl-s", "mbd-n"])
def test_a_shipped_model_is_sealed_and_has_people_and_a_large_vehicle_in_its_probe(
    shipped_model, variant
):
    path = shipped_model.with_stem(variant)
    model = ModelFile.load(path)
    check_model(model)
    assert b'"file_sha256"' in path.read_bytes()
    boxes = model.stored_boxes.boxes
    boxes = boxes[boxes.scores >= model.info.score_threshold]
    names, sides = (
        np.take(model.info.class_names, boxes.classes),
        boxes.xyxy[:, 2:] - boxes.xyxy[:, :2],
    )
    assert (sides[names == "pedestrian"].max(axis=1) < 32).sum() >= 3
    assert sides.max() > 96


def test_a_released_file_whose_structure_is_damaged_is_refused_at_first_use(
    released_model, tmp_path
):
    graph = onnx.load(released_model)
    next(node for node in graph.graph.node if node.op_type == "Relu").op_type = "Abs"
    onnx.save(graph, tmp_path / "m.onnx")
    with pytest.raises(UavdetError, match="of its 32 best boxes; copy or export it again"):
        open_detector(Choice(model=str(tmp_path / "m.onnx")))


@pytest.mark.parametrize("classes", [4, 61, 64])
def test_every_class_keeps_its_number(small_model, tmp_path, classes, gpu):
    """TensorRT's index arithmetic loses class 0 of 61; 4 and 64 are also widths of box maps."""
    graph = small_graph(classes=classes)
    bias = next(tensor for tensor in graph.graph.initializer if tensor.name == "class_bias")
    bias.raw_data = np.float32([0] + [-20] * (classes - 1)).tobytes()
    info = replace(ModelFile.load(small_model).info, class_names=[*map(str, range(classes))])
    write_model_file(tmp_path / "m.onnx", graph, info, [])
    found = [
        open_detector(Choice(model=str(tmp_path / "m.onnx"), backend=name, precision="fp32"))
        .detect(Frame(picture()))
        .detections
        for name in ("tensorrt", "onnxruntime")
    ]
    assert len(found[0]) == len(found[1]) > 20
    assert not found[0].classes.any()


def test_the_same_graph_gives_the_same_file(small_model, tmp_path):
    assert write_small_model(tmp_path / "again.onnx").read_bytes() == small_model.read_bytes()


def test_the_exporters_notes_stay_out_of_the_file(small_model, tmp_path):
    graph = small_graph()
    graph.graph.node[0].doc_string = graph.doc_string = "/home/someone/secret.py"
    write_model_file(tmp_path / "m.onnx", graph, ModelFile.load(small_model).info, [])
    assert b"secret" not in (tmp_path / "m.onnx").read_bytes()


def test_a_diverged_network_does_not_replace_a_model(small_model, tmp_path):
    graph, path = small_graph(), tmp_path / "m.onnx"
    sizes = next(tensor for tensor in graph.graph.initializer if tensor.name == "boxes_weights")
    sizes.raw_data = np.full(64, np.nan, np.float32).tobytes()
    path.write_text("earlier")
    with pytest.raises(UavdetError, match="not finite"):
        write_model_file(path, graph, ModelFile.load(small_model).info, [])
    assert path.read_text() == "earlier"


def test_a_newer_format_asks_for_an_update(small_model, tmp_path):
    assert "update uavdet" in refusal(edited(small_model, tmp_path, format=2, class_names=...))


def test_keys_added_later_are_passed_over(small_model, tmp_path):
    assert ModelFile.load(edited(small_model, tmp_path, note="x")).info.input_size == 320


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("format", "1"),
        ("class_names", []),
        ("class_names", "car"),
        pytest.param("input_size", 10**400, id="vast"),
        ("input_size", 640.5),
        ("score_threshold", float("nan")),
        ("stride_multiple", 0),
        ("pad_value", 256),
        ("nms_iou", ...),
        ("int8_ranges", {"Conv_4": -1}),
        ("probe", None),
        ("probe", {**NO_PICTURE, "boxes": [], "scores": [], "classes": []}),
        ("probe", {**NO_PICTURE, "boxes": [[0] * 4], "scores": [1], "classes": [0]}),
    ],
)
def test_an_impossible_description_is_refused(small_model, tmp_path, key, value):
    assert "export it again" in refusal(edited(small_model, tmp_path, **{key: value}))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.999])
def test_a_cut_off_file_is_refused(small_model, tmp_path, kept):
    content = small_model.read_bytes()
    (tmp_path / "cut.onnx").write_bytes(content[: int(len(content) * kept)])
    assert "corrupt" in refusal(tmp_path / "cut.onnx")


def test_one_changed_bit_in_a_released_files_weights_is_noticed(released_model, tmp_path):
    content = bytearray(released_model.read_bytes())
    content[content.index(onnx.load(released_model).graph.initializer[0].raw_data) + 9] ^= 1
    (tmp_path / "m.onnx").write_bytes(content)
    assert "weights have changed" in refusal(tmp_path / "m.onnx")


@pytest.mark.parametrize("place", [b"Relu", b"strides", b'"score_threshold":0.3', b"stem_half"])
def test_one_changed_bit_anywhere_else_is_noticed(small_model, tmp_path, place):
    content = bytearray(small_model.read_bytes())
    content[content.index(place) + len(place) - 1] ^= 1
    (tmp_path / "m.onnx").write_bytes(content)
    assert "has changed since it was exported" in refusal(tmp_path / "m.onnx")


@pytest.mark.parametrize("place", ["initializer", "attribute"])
def test_references_to_other_files_are_refused(small_model, tmp_path, place):
    graph = onnx.load(small_model)
    tensor = graph.graph.initializer[0]
    if place == "attribute":
        tensor = graph.graph.node.add(op_type="Constant").attribute.add(name="value").t
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights.bin")
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    assert "other files" in refusal(tmp_path / "m.onnx")


def test_other_things_than_models_are_named_for_what_they_are(tmp_path):
    onnx.save(small_graph(), tmp_path / "bare.onnx")
    with (tmp_path / "huge.onnx").open("wb") as huge:
        huge.truncate(2**30 + 1)
    assert "neither a uavdet model" in refusal(tmp_path / "bare.onnx")
    assert "no model file" in refusal(tmp_path)
    assert "export it to ONNX" in refusal(tmp_path / "best.pt")
    assert "limit" in refusal(tmp_path / "huge.onnx")


def test_the_description_can_be_imported_without_onnx():
    code = "import sys, uavdet_ros.model.model_file; assert 'onnx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
