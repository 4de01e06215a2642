"""What users stored with version 0.1.0 opens whole. That version wrote the files in this folder.

`set` is two frames of its bundled flight, at half size. Its `uavdet bag` and `uavdet-train data`
turned that into `labelled-bag` and `pack`, and its `eval` and `detect`, with the options in MODEL,
into `evaluation.json`, `predictions` and `detections.jsonl`. `recording` and `params.yaml` are the
bag and the nodes' parameters from one launch. test/train resumes the checkpoint.
"""

import json
import shutil

import numpy as np
import pytest
import yaml
from common_fixtures import RELEASED
from typer.main import get_command

from uavdet_ros.api import open_detector, open_source
from uavdet_ros.cli.main import app
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.host import boards
from uavdet_ros.media.bags.reader import Bag

MODEL = "--model", RELEASED / "uavdet-n.onnx", "--backend", "onnxruntime", "--input-size", 640
EVALUATION = json.loads((RELEASED / "evaluation.json").read_bytes())


@pytest.fixture
def uavdet(tmp_path, monkeypatch):
    """Run a command in tmp_path, and return the text of the file `result`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "")  # the command leaves the allocator alone

    def run(*words, result):
        assert not get_command(app).main([*map(str, words)], standalone_mode=False)
        return (tmp_path / result).read_text("utf-8")

    return run


def evaluate(uavdet, *words):
    return json.loads(uavdet("eval", *words, "--json", "out.json", result="out.json"))


def test_the_model_gives_the_boxes_that_it_gave_in_the_same_json(uavdet):
    text = uavdet("detect", RELEASED / "labelled-bag", *MODEL, "--json", "out", result="out")
    stored = (RELEASED / "detections.jsonl").read_text()
    for old, new in zip(*(map(json.loads, t.splitlines()) for t in (stored, text)), strict=True):
        assert new["source"].endswith(old["source"])
        assert (new["width"], new["height"]) == (old["width"], old["height"])
        assert len(new["detections"]) == len(old["detections"]) > 20
        for box in old["detections"]:
            assert {key: pytest.approx(value, abs=0.11) for key, value in box.items()} in [
                {key: each[key] for key in box} for each in new["detections"]
            ]


def test_a_labelled_bag_scores_as_it_did_and_an_old_result_can_be_compared(uavdet, tmp_path):
    beside = "--compare", RELEASED / "evaluation.json", "--report", "report.html"
    summary = evaluate(uavdet, RELEASED / "labelled-bag", *MODEL, *beside)
    assert summary.keys() >= EVALUATION.keys()
    for key in ("images", "objects", "ap50", "ap"):
        assert summary[key] == pytest.approx(EVALUATION[key], abs=0.2), key
    assert EVALUATION["detector"] in (tmp_path / "report.html").read_text("utf-8")


def test_saved_predictions_score_as_they_did(uavdet):
    summary = evaluate(uavdet, RELEASED / "set", "--predictions", RELEASED / "predictions")
    assert summary["ap"] == pytest.approx(EVALUATION["ap"], abs=0.01)


def test_every_message_of_a_recording_is_read():
    listed = yaml.safe_load((RELEASED / "recording/metadata.yaml").read_bytes())
    bag = Bag(RELEASED / "recording")
    read = list(bag.messages({topic.name for topic in bag.counts}))
    assert len(read) == listed["rosbag2_bagfile_information"]["message_count"]
    assert not bag.problems
    assert len(list(open_source(RELEASED / "recording"))) == 5


def test_a_recordings_detections_are_counted(uavdet):
    summary = evaluate(uavdet, RELEASED / "recording", "--recorded")
    assert summary["images"] == 5 and summary["detections"]["car"] > 25


def test_a_survey_places_a_recordings_objects_where_that_version_did(uavdet):
    from mcap.reader import make_reader
    from mcap_ros2.decoder import DecoderFactory

    words = RELEASED / "recording", *MODEL, "--classes", "car,van,truck,bus", "--score", 0.35
    found = json.loads(uavdet("survey", *words, "--out", "out", result="out/objects.geojson"))
    places = np.array([each["geometry"]["coordinates"][:2] for each in found["features"]])
    with next((RELEASED / "recording").glob("*.mcap")).open("rb") as file:
        reader = make_reader(file, decoder_factories=[DecoderFactory()])
        *_, last = reader.iter_decoded_messages("/uavdet/targets")
    then = np.array([(each.longitude, each.latitude) for each in last.decoded_message.targets])
    apart_deg = np.linalg.norm(places[:, None] - then, axis=2).min(axis=1)
    assert len(places) > 5 and np.median(apart_deg) < 3e-6  # about 0.3 m


def test_every_value_of_a_parameter_file_is_taken():
    from uavdet_ros.nodes.params.params_file import belongs_to_ros, read_params_file

    values = read_params_file(RELEASED / "params.yaml", "/uavdet")
    for node, section in yaml.safe_load((RELEASED / "params.yaml").read_bytes()).items():
        own = {k: v for k, v in section["ros__parameters"].items() if not belongs_to_ros(k)}
        assert values[node.rpartition("/")[2]].items() >= own.items()


def test_a_saved_profile_still_chooses_the_detector(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    path = boards.saved_profile_path("cpu")
    path.parent.mkdir(parents=True)
    shutil.copyfile(RELEASED / "saved-profile.yaml", path)
    with open_detector(board="cpu", backend="onnxruntime") as detector:
        assert (detector.input_size, detector.backend.precision) == (320, "fp32")


def test_the_weights_are_still_the_network_in_the_model_file(released_model):
    import onnxruntime
    import torch

    from uavdet_train.models.deployed import Deployed
    from uavdet_train.weights import load_weights

    network, description = load_weights(RELEASED / "uavdet-n.safetensors")
    assert (description.variant, description.score_threshold) == ("uavdet-n", 0.22)
    frame = next(iter(open_source(RELEASED / "set/images/0.jpg"))).frame
    images = frame.to_bgr()[None, :320, :, ::-1].copy()
    with torch.no_grad():
        boxes, scores, _ = Deployed(network)(torch.from_numpy(images))
    old_boxes, old_scores, _ = onnxruntime.InferenceSession(released_model).run(
        None, {"images": images}
    )
    assert scores[0, 20] > 0.3
    assert np.allclose(scores[0, :20], old_scores[0, :20], atol=0.01)
    assert np.abs(boxes[0, :20, None].numpy() - old_boxes[0, :40]).max(2).min(1).max() < 0.5


def test_a_pack_has_its_sets_images_and_boxes():
    from uavdet_train.data.pack import read_data
    from uavdet_train.data.store import load_rgb

    pack, source = read_data(RELEASED / "pack", "train"), read_labelled(RELEASED / "set")
    assert pack.class_names == source.class_names
    for packed, image in zip(pack.images, source.images, strict=True):
        assert np.array_equal(packed.xyxy, image.xyxy)
        assert np.array_equal(packed.classes, image.classes)
        assert np.abs(load_rgb(packed).astype(int) - load_rgb(image)).mean() < 6
