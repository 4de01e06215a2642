import pytest
from imports import loaded_by


@pytest.mark.ros
@pytest.mark.parametrize(
    "node", ["playback.file_camera", "detector.node", "overlay.node", "recorder.node"]
)
def test_a_node_restarts_without_loading_libraries_that_it_does_not_use(node):
    assert not {"scipy", "torch"} & loaded_by(f"uavdet_ros.nodes.{node}")
