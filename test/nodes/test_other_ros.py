"""The tests that depend on the distribution or the DDS, run again under the others."""

import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
EVERYWHERE = ["detector/test_same_boxes.py", "detector/test_detector.py"]
ON_HUMBLE = [
    "detector/test_lifecycle.py::test_a_managed_detector_survives_a_bad_model_and_takes_another",
    "detector/test_lifecycle.py::test_simulated_time_is_read_without_waking_and_sigterm_leaves_no_node",
    "test_launch.py::test_arguments_beat_the_file_and_text_stays_text",
    "test_launch.py::test_a_start_up_failure_ends_the_launch_with_one_line[classes-]",
    "test_companions.py::test_every_image_of_a_folder_is_answered_and_recorded_and_the_launch_ends",
    "test_companions.py::test_the_overlay_draws_on_the_right_frame_and_only_for_a_listener",
    "targets/test_targets.py::test_tracks_flow_from_the_start_and_gain_places_as_each_input_arrives",
]


@pytest.mark.parametrize(
    ("distro", "rmw", "tests"),
    [
        (
            "jazzy",
            "rmw_cyclonedds_cpp",
            [
                EVERYWHERE[0],
                "detector/test_detector.py::test_the_detector_follows_a_camera_that_comes_back_changed",
            ],
        ),
        ("humble", "rmw_fastrtps_cpp", EVERYWHERE + ON_HUMBLE),
    ],
    ids=["jazzy-cyclone", "humble"],
)
def test_the_nodes_work_alike(ros_env, shared_data, tmp_path, distro, rmw, tests):
    command = ["pytest", "-q", "--tb=short", f"--basetemp={tmp_path}", *tests]
    run = subprocess.run(
        command, cwd=HERE, env=ros_env(distro, rmw), capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "skipped" not in run.stdout
