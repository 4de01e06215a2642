"""What is recorded or simulated does not reach a real map by way of a parameter file."""

import pytest

from uavdet_ros.nodes.launching.detection import start_detection

URL = "udp://127.0.0.1:6969"


class Unstarted(dict):
    """Takes each node's parameters, and starts nothing."""

    namespace = "/uavdet"

    def start(self, name, parameters, *_):
        self[name] = parameters
        return []


def radio(tmp_path, **given):
    file, nodes = tmp_path / "aircraft.yaml", Unstarted()
    file.write_text(f"/**:\n  ros__parameters:\n    cot_url: {URL}\n    status_texts: true\n")
    notices = start_detection(nodes, {"targets": True, "params_file": str(file), **given})
    names = ("cot_url", "status_texts", "rehearsal")
    return *(nodes["targets"].get(name) for name in names), len(notices)


@pytest.mark.parametrize("given", [{}, {"source": "rtsp://127.0.0.1/live"}])
def test_a_live_camera_takes_the_files_radio(tmp_path, given):
    assert radio(tmp_path, **given) == (URL, True, None, 0)


@pytest.mark.parametrize(
    "given", [{"use_sim_time": True}, {"rehearsal": True}, {"source": __file__}]
)
def test_a_simulation_or_a_recording_sends_only_if_an_argument_asks(tmp_path, given):
    assert radio(tmp_path, **given) == ("", False, True, 2)
    assert radio(tmp_path, **given, cot_url=URL) == (URL, False, True, 1)
