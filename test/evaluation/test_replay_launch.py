import json
import subprocess

import pytest
from labelled_sets import boxes, copy_subset, figures, uavdet, write_bag

pytestmark = pytest.mark.slow


def replay(env, folder, *arguments):
    command = ["ros2", "launch", "uavdet_ros", "replay.launch.py", *arguments]
    done = subprocess.run(command, env=env, cwd=folder, capture_output=True, text=True, timeout=600)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("distro", ["jazzy", "humble"])
def test_a_bag_is_played_scored_and_reported(ros_env, flight_set, tmp_path, distro):
    copy_subset(flight_set, tmp_path / "set", [0])
    # One scene held still scores the same whichever frames the node has time for.
    for index in range(1, 8):
        for name in ("images/{}.jpg", "annotations/{}.txt"):
            (tmp_path / "set" / name.format(index)).symlink_to(flight_set / name.format(0))
    uavdet("bag", tmp_path / "set", tmp_path / "bag", "--rate-hz", 50)
    direct = figures(tmp_path, tmp_path / "bag")

    arguments = ("bag:=bag", "json:=live.json", "report:=live.html", "score_threshold:=0.001")
    status, output = replay(ros_env(distro), tmp_path, *arguments, "max_rate_hz:=2", "min_ap50:=1")
    assert status == 0, output
    live = json.loads((tmp_path / "live.json").read_text())
    counts = live["replay"]
    assert counts["played"] == counts["answered"] + counts["skipped"] == 8
    assert counts["skipped"] > 0 and live["images"] == counts["answered"] >= 2
    assert live["ap50"] == pytest.approx(direct["ap50"], abs=0.01)
    assert counts["consumer_ap50"] == pytest.approx(direct["ap50"], abs=0.01)
    assert 0 < live["latency_ms"]["p50"] <= live["latency_ms"]["max"]
    assert (
        "As a consumer sees it" in output and "Worst frames" in (tmp_path / "live.html").read_text()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["bag:=gone"], "give a ROS bag"),
        (["bag:=bag", "reprot:=a.html"], "did you mean report?"),
        (["bag:=bag"], "class lists do not correspond"),
        (["bag:=bag", "rename:=boat=car", "max_latency_ms:=0.001"], "above the limit of 0.001"),
    ],
)
def test_bad_input_or_a_failed_gate_fails_the_launch(ros_env, tmp_path, arguments, cause):
    truth = {index: boxes([0, 0, 20, 20, 1, 0]) for index in range(3)}
    write_bag(tmp_path / "bag", topics={"/truth": truth}, names=["boat"])
    status, output = replay(ros_env(), tmp_path, *arguments)
    assert status != 0 and cause in output and "Traceback" not in output, output
