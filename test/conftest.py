"""The whole suite needs one of ./run's environments. `colcon test` runs test/installed alone."""

import os
from pathlib import Path

if "UAVDET_ENV" in os.environ:
    pytest_plugins = [
        "common_fixtures",
        "selection",
        "small_model",
        "stream_cameras",
        "tensorrt_fixtures",
    ]
else:
    collect_ignore = [p.name for p in Path(__file__).parent.iterdir() if p.name != "installed"]
