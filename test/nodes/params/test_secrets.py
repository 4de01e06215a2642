import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.params.parameters import LAUNCH_ARGUMENTS
from uavdet_ros.nodes.params.params_file import read_params_file

ADDRESSES = [
    "rtsp://pilot:hunter2@camera/live",
    "http://camera/live?key=hunter2",
    "pilot:hunter2@camera/live",
    "rtsp:/pilot:hunter2@camera",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_argument_that_takes_no_url_refuses_one_without_showing_its_secret(address):
    for name, declared in LAUNCH_ARGUMENTS.items():
        if name != "source" and not name.endswith("_url"):
            with pytest.raises(UavdetError, match=name) as refusal:
                declared.parse(address)
            assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "address", ["tcp://pilot:hunter2@127.0.0.1:8087", "tcp:pilot:hunter2@127.0.0.1:5760"]
)
@pytest.mark.parametrize("name", [name for name in LAUNCH_ARGUMENTS if name.endswith("_url")])
def test_a_login_is_refused_before_it_reaches_a_nodes_command_line(name, address):
    with pytest.raises(UavdetError, match=name) as refusal:
        LAUNCH_ARGUMENTS[name].parse(address)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "/**:\n  ros__parameters:\n    image_topic: {}\n",
        "/**:\n  ros__parameters:\n    image_topic: ['{}']\n",
        "/**:\n  ros__parameters:\n    {}: 1\n",
        "/**:\n  ros__parameters: {}\n",
        "/**:\n  ros__parameters:\n    image_topic: '{}\n",
    ],
)
def test_a_parameter_files_error_shows_no_secret(tmp_path, text):
    (tmp_path / "params.yaml").write_text(text.format(ADDRESSES[0]))
    with pytest.raises(UavdetError) as refusal:
        read_params_file(tmp_path / "params.yaml", "/uavdet")
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("path", ["/media/me@work/12:30", "flights/a:b=c", "~/n@2x.onnx"])
def test_a_path_is_not_taken_for_a_url(path):
    assert LAUNCH_ARGUMENTS["record_dir"].parse(path) == path
    assert LAUNCH_ARGUMENTS["camera_info_url"].parse(f"file:///{path}") == f"file:///{path}"
