"""The link is so slow that a detector which waited for it would need hours."""

import os
import subprocess
from pathlib import Path

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.workstation]

HERE = Path(__file__).parent
# When the probe ends, so does every process in its namespace.
NAMESPACE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
# Cyclone DDS needs a send buffer larger than the queue. A stock kernel grants one for this queue.
QUEUE_BYTES = {"rmw_fastrtps_cpp": 100_000_000, "rmw_cyclonedds_cpp": 200_000}


@pytest.mark.parametrize(
    ("distro", "rmw", "start"),
    [
        ("jazzy", "rmw_fastrtps_cpp", "launch"),
        ("jazzy", "rmw_fastrtps_cpp", "run"),
        ("jazzy", "rmw_cyclonedds_cpp", "launch"),
        ("humble", "rmw_fastrtps_cpp", "launch"),
        ("humble", "rmw_cyclonedds_cpp", "run"),
    ],
)
def test_neither_a_far_nor_a_frozen_subscriber_stops_detection_and_both_recover(
    ros_env, small_model, tmp_path, distro, rmw, start
):
    if subprocess.run([*NAMESPACE, "tc", "qdisc", "show"], capture_output=True).returncode:
        pytest.skip("needs `tc` and leave to make a network namespace")
    env = ros_env(distro, rmw)
    for name in (
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "CYCLONEDDS_URI",
        "ROS_AUTOMATIC_DISCOVERY_RANGE",
    ):
        del env[name]  # default settings: the namespace keeps the traffic in
    env["PYTHONPATH"] += os.pathsep + str(HERE.parents[1] / "helpers")
    probe = ["python", HERE / "weak_link_probe.py", small_model, start, str(QUEUE_BYTES[rmw])]
    subprocess.run([*NAMESPACE, *probe], env=env, cwd=tmp_path, timeout=300, check=True)
