import json
import os
import signal
import subprocess
import time
from functools import partial

import cv2
import pytest
from imports import loaded_by
from labelled_sets import UAVDET, refusal, uavdet, write_files
from numbered_frames import clip
from stream_cameras import Sender

from uavdet_ros.media.sources import open_source
from uavdet_ros.media.video_writer import VideoWriter

pytestmark = pytest.mark.slow


@pytest.fixture
def frames(flight_set, tmp_path):
    files = sorted((flight_set / "images").iterdir())[:2]
    return write_files(tmp_path / "in", {f"{i}.jpg": f.read_bytes() for i, f in enumerate(files)})


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_each_frame_gives_a_line_and_a_picture_and_a_bad_one_is_reported(frames, tmp_path):
    write_files(frames, {"0a.jpg": "damaged"})
    done = uavdet("detect", frames, "--score", 0.2, "--out", tmp_path / "out")
    first, second = lines(done.stdout)
    assert list(first) == ["source", "width", "height", "time_s", "detections"]
    assert (first["source"], first["width"], first["height"]) == (str(frames / "0.jpg"), 1280, 720)
    assert sum(each["class"] == "car" for each in second["detections"]) >= 3
    for each in first["detections"]:
        assert list(each) == ["class", "score", "xyxy"] and each["score"] >= 0.2
        assert 0 <= each["xyxy"][0] < each["xyxy"][2] <= 1280
    assert "0a.jpg" in done.stderr and "1 bad frames" in done.stderr
    assert sorted(file.name for file in (tmp_path / "out").iterdir()) == ["0.jpg", "1.jpg"]


def test_tracking_gives_lasting_ids_and_weak_boxes_continue_them(frames, tmp_path):
    sharp = cv2.imread(str(frames / "0.jpg"))
    with VideoWriter(tmp_path / "flight.mp4", 25) as video:
        for picture in (sharp, sharp, cv2.blur(sharp, (5, 5))):
            video.write(picture)
    options = ("--track", "--score", 0.6, "--input-size", 640, "--out", tmp_path / "out")
    done = uavdet("detect", tmp_path / "flight.mp4", *options)
    first, _, last = (line["detections"] for line in lines(done.stdout))
    assert list(first[0]) == ["class", "score", "xyxy", "id"]
    assert len(first) >= 3 and min(each["score"] for each in first) >= 0.6
    weak = {each["id"] for each in last if each["score"] < 0.6}
    assert weak and weak <= {each["id"] for each in first}


def test_a_video_gives_a_video(frames, tmp_path, shipped_model):
    with VideoWriter(tmp_path / "flight.mp4", 25) as video:
        for each in open_source(str(frames)):
            video.write(each.frame.to_bgr())
    choice = ("--model", shipped_model, "--backend", "onnxruntime", "--input-size", 640)
    outputs = ("--json", tmp_path / "a.jsonl", "--out", tmp_path / "out")
    assert uavdet("detect", tmp_path / "flight.mp4", *choice, *outputs).stdout == ""
    assert len(lines((tmp_path / "a.jsonl").read_text())) == 2
    assert cv2.VideoCapture(str(tmp_path / "out/flight.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 2


def test_neither_an_input_nor_an_earlier_result_is_lost(tmp_path):
    image = write_files(tmp_path, {"a.jpg": None, "bad.png": "?", "old.jsonl": "old"}) / "a.jpg"
    before = image.read_bytes()
    assert "already exists" in refusal("detect", image, "--out", tmp_path)
    assert "also an input" in refusal("detect", image, "--json", image)
    uavdet("detect", tmp_path / "bad.png", "--json", tmp_path / "old.jsonl", status=1)
    assert (image.read_bytes(), (tmp_path / "old.jsonl").read_text()) == (before, "old")


def test_a_signal_ends_a_wait_for_a_stalled_disk_and_keeps_the_lines_so_far(tmp_path):
    write_files(tmp_path, {"in/0.jpg": None})
    os.mkfifo(tmp_path / "in/1.jpg")
    command = [*UAVDET, "detect", tmp_path / "in", "--json", tmp_path / "a.jsonl"]
    kept = tmp_path / "a.partial.jsonl"
    with subprocess.Popen(command) as process, (tmp_path / "in/1.jpg").open("wb"):
        while not (kept.exists() and kept.read_text()):
            time.sleep(0.05)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.partial.jsonl", "in"]
    assert len(lines(kept.read_text())) == 1


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("--score", 7), "from 0 to 1"),
        (("--variant", "[red]x[/]"), "[red]x[/]"),
        (("--backend", "tpu"), "no backend 'tpu'"),
        (("--model", "gone.onnx"), "gone.onnx"),
        (("--classes", "car,tank"), "no class 'tank'"),
        (("--input-size", 5), "input_size is 5"),
    ],
)
def test_a_bad_option_is_one_line(tmp_path, words, cause):
    assert cause in refusal("detect", write_files(tmp_path, {"a.jpg": None}), *words)


def test_the_command_starts_without_its_heavy_libraries():
    loaded = loaded_by("uavdet_ros.cli.main")
    assert not {"av", "cv2", "onnx", "openvino", "rclpy", "rosbags"}.intersection(loaded)


@pytest.mark.parametrize(("ending", "status"), [("hangup", 129), ("silence", 1)])
def test_a_live_stream_keeps_its_results_however_it_ends(tmp_path, rtsp_server, ending, status):
    url = rtsp_server.url
    command = [*UAVDET, "detect", url, "--input-size", "64", "--out", tmp_path, "--wait", "5"]
    write_files(tmp_path, {"live.mp4": "an earlier flight"})
    hear_hangups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    with (
        Sender(clip(), url, "rtsp"),
        subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=hear_hangups) as process,
    ):
        first = json.loads(process.stdout.readline())
        assert first["source"].startswith(f"rtsp://{rtsp_server.address}#")
        assert first["time_s"] == pytest.approx(time.time(), abs=600)
        process.stdout.readline()
        if ending == "hangup":
            process.send_signal(signal.SIGHUP)
        else:
            rtsp_server.stop()
        process.communicate(timeout=300)
    assert process.returncode == status
    assert len(list(open_source(tmp_path / "live-2.mp4"))) >= 2
    assert (tmp_path / "live.mp4").read_text() == "an earlier flight"
