import subprocess
import sys

import pytest


@pytest.mark.ros
@pytest.mark.parametrize(
    "node", ["playback.file_camera", "detector.node", "overlay.node", "recorder.node"]
)
def test_a_node_restarts_without_loading_libraries_that_it_does_not_use(node):
    script = f"import sys, uavdet_ros.nodes.{node}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy", "torch"}.intersection(loaded)
