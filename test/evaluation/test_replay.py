import pytest
from labelled_sets import boxes, write_bag

from uavdet_ros.datasets.bag_boxes import BoxLog
from uavdet_ros.evaluation.classes import ClassRules
from uavdet_ros.evaluation.eval_set import Where, open_eval_set
from uavdet_ros.evaluation.protocols import PROTOCOLS
from uavdet_ros.evaluation.replay import Playback, evaluate_playback
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header

MS = 1_000_000


@pytest.mark.parametrize("first_heard_ms", [899, 905])
@pytest.mark.parametrize(("pixels_a_frame", "consumer_ap50"), [(0, 100), (20, 0)])
def test_late_answers_are_right_for_their_frames_and_stale_for_a_consumer(
    tmp_path, pixels_a_frame, consumer_ap50, first_heard_ms
):
    truth = {i: boxes([i * pixels_a_frame, 0, i * pixels_a_frame + 20, 20, 1, 0]) for i in range(6)}
    eval_set = open_eval_set(str(write_bag(tmp_path / "b", 6, topics={"/truth": truth})), Where())
    sent_ms = [0, 900, 1000, 1100, 1200, 1300]  # the first frame is held through the warm-up
    playback = Playback(BoxLog("/detections"), class_names=("car",))
    playback.frames = {ms * MS: f.name for ms, f in zip(sent_ms, eval_set.frames, strict=True)}
    for index, delay_ms in {0: first_heard_ms, 1: 150, 3: 150, 5: 150}.items():
        header = Header(*divmod(sent_ms[index] * MS, 10**9), "")
        cdr = DetectionWriter(["car"]).write(header, truth[index])
        playback.detections.add(cdr, (sent_ms[index] + delay_ms) * MS)

    summary = evaluate_playback(eval_set, playback, ClassRules(), PROTOCOLS["coco"]).summary
    assert (summary["ap50"], summary["images"], summary["latency_ms"]["max"]) == (100, 4, 150)
    assert summary["replay"] == {
        "played": 6,
        "answered": 4,
        "skipped": 2,
        "camera_hz": 10,
        "delivered_hz": 5,
        "consumer_ap": consumer_ap50,
        "consumer_ap50": consumer_ap50,
    }
