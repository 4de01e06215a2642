import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from uavdet_ros import api
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.paths import share_dir
from uavdet_ros.simulation.options import DEMO_FOLDER

PAGE = (Path(__file__).parents[2] / "docs/python.md").read_text()


@pytest.mark.slow
def test_the_example_finds_cars(tmp_path):
    with VideoWriter(tmp_path / "flight.mp4", 10) as video:
        for each in islice(api.open_source(str(share_dir() / DEMO_FOLDER)), 2):
            video.write(each.frame.to_bgr())
    example = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    output = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert "flight.mp4#1" in output
    assert output.count("'car'") > 10


def test_every_name_is_described():
    assert [name for name in api.__all__ if name not in PAGE] == []
