import os
from contextlib import closing
from itertools import islice

import cv2
import pytest

from uavdet_ros.media.sources import open_source
from uavdet_ros.nodes.common.transport import tune_receiving, tune_sending
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER


def _ros(ros_env, folder):
    from ros_harness import Ros

    # This process talks to the nodes, so they use its own distribution and DDS.
    env = ros_env(rmw=os.environ.get("RMW_IMPLEMENTATION", "rmw_fastrtps_cpp"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in env.items():
            if name.startswith(("ROS_", "FASTRTPS_", "CYCLONEDDS_")) and name != "ROS_DOMAIN_ID":
                patch.setenv(name, value)
        tune_sending(os.environ)  # this process is the camera
        tune_receiving(os.environ)
        with closing(Ros({**env, "ROS_PYTHON_CHECK_FIELDS": "1"}, folder)) as ros:
            yield ros


@pytest.fixture
def ros(ros_env, tmp_path):
    yield from _ros(ros_env, tmp_path)


@pytest.fixture(scope="module")
def module_ros(ros_env, tmp_path_factory):
    yield from _ros(ros_env, tmp_path_factory.mktemp("ros"))


@pytest.fixture
def flight_images(tmp_path):
    """Six JPEG files from the bundled flight, in a folder of their own."""
    (tmp_path / "my frames").mkdir()
    paths = [tmp_path / "my frames" / f"{index}.jpg" for index in range(6)]
    frames = islice(open_source(str(share_dir() / DEMO_FOLDER)), 0, None, 3)
    for path, each in zip(paths, frames, strict=False):
        assert cv2.imwrite(str(path), each.frame.to_bgr())
    return paths
