"""A model file keeps its description, and a bad one is refused in one line."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from small_model import small_graph, write_small_model

from uavdet_ros.backends.onnx_runtime import reference_outputs
from uavdet_ros.backends.packaging import write_model_file
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.model_file import ModelFile
from uavdet_ros.model.probe import disagreement

NO_PICTURE = {"png": "", "height": 32, "width": 32}


def refusal(path):
    with pytest.raises(UavdetError) as caught:
        ModelFile.load(path)
    assert "\n" not in str(caught.value)
    assert str(path) in str(caught.value)
    return str(caught.value)


def edited(source, folder, **changes):
    graph = onnx.load(source)
    description = {**json.loads(graph.metadata_props[0].value), **changes}
    graph.metadata_props[0].value = json.dumps({k: v for k, v in description.items() if v != ...})
    onnx.save(graph, folder / "edited.onnx")
    return folder / "edited.onnx"


def test_a_written_model_reads_back(small_model):
    model = ModelFile.load(small_model)
    assert model.info.class_names == ("car", "piéton")
    assert (model.info.input_size, model.info.nms_iou, model.fixed_shape) == (320, 0.6, None)
    convolutions = {node.name for node in model.graph.graph.node if node.op_type == "Conv"}
    assert model.info.int8_ranges and set(model.info.int8_ranges) <= convolutions


def test_the_stored_outputs_are_the_graphs_at_the_16_to_9_input(small_model):
    model = ModelFile.load(small_model)
    assert model.probe.shape == (192, 320)
    outputs = reference_outputs(model.graph, model.probe.picture(192, 320))
    assert np.allclose(outputs.scores[:, :256], model.probe.outputs.scores)


def test_the_shipped_model_gives_its_stored_outputs(shipped_model):
    model = ModelFile.load(shipped_model)
    outputs = reference_outputs(model.graph, model.probe.picture(*model.probe.shape))
    assert disagreement(outputs, model.probe.outputs, "fp32") is None


def test_the_same_graph_gives_the_same_file(small_model, tmp_path):
    assert write_small_model(tmp_path / "again.onnx").read_bytes() == small_model.read_bytes()


def test_the_exporters_notes_stay_out_of_the_file(small_model, tmp_path):
    graph = small_graph()
    graph.graph.node[0].doc_string = graph.doc_string = "/home/someone/secret.py"
    write_model_file(tmp_path / "m.onnx", graph, ModelFile.load(small_model).info, [])
    assert b"secret" not in (tmp_path / "m.onnx").read_bytes()


def test_a_diverged_network_does_not_replace_a_model(small_model, tmp_path):
    graph, path = small_graph(), tmp_path / "m.onnx"
    sizes = next(tensor for tensor in graph.graph.initializer if tensor.name == "sides")
    sizes.raw_data = np.full(4, np.nan, np.float32).tobytes()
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


def test_one_changed_bit_in_the_weights_is_noticed(small_model, tmp_path):
    content = bytearray(small_model.read_bytes())
    content[content.index(onnx.load(small_model).graph.initializer[0].raw_data) + 9] ^= 1
    (tmp_path / "m.onnx").write_bytes(content)
    assert "weights have changed" in refusal(tmp_path / "m.onnx")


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
