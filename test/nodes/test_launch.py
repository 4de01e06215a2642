import pytest

from uavdet_ros.nodes.params.parameters import LAUNCH_ARGUMENTS

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"model": "gone.onnx"}, "gone.onnx"),
        ({"model": "corrupt.onnx"}, "corrupt.onnx"),
        ({"model": "", "variant": "uavdet-x"}, "uavdet-x"),
        pytest.param(
            {"classes": "car,boat"}, "no class 'boat'; choose from", marks=pytest.mark.humble
        ),
        ({"image_topic": "a: [b"}, "image_topic is 'a: [b'; give"),
        ({"source": "gone.mp4"}, "'gone.mp4' does not exist; give"),
        ({"max_rate_hz": "fast"}, "max_rate_hz is 'fast'; give a number"),
        ({"varient": "uavdet-n"}, "did you mean variant?"),
        ({"namespace": "two words"}, "namespace is 'two words'; give"),
        ({"params_file": "elsewhere.yaml"}, "no section applies to /uavdet/detector"),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_a_start_up_failure_ends_the_launch_with_one_line(ros, small_model, arguments, said):
    (ros.folder / "corrupt.onnx").write_bytes(small_model.read_bytes()[:2000])
    (ros.folder / "elsewhere.yaml").write_text("/yolo:\n  ros__parameters:\n    max_boxes: 5\n")
    given = {name: value for name, value in {"model": small_model, **arguments}.items() if value}
    launch = ros.launch(**given)
    assert launch.finish() == 1
    assert len([line for line in launch.saying(said) if "process has died" not in line]) == 1
    assert not launch.saying("Traceback")


def test_a_node_run_by_itself_refuses_a_misspelt_parameter(ros):
    node = ros.start(
        "ros2", "run", "uavdet_ros", "detector", "--ros-args", "-p", "score_treshold:=0.5"
    )
    assert node.finish() == 1
    assert node.saying("did you mean score_threshold?")


@pytest.mark.humble
def test_arguments_beat_the_file_and_text_stays_text(ros, small_model):
    name = "- [é] 1e3: $(env HOME) #'\"\\{x} %s.onnx"
    (ros.folder / name).write_bytes(small_model.read_bytes())
    (ros.folder / "my params.yaml").write_text(
        "/uavdet/detector:\n  ros__parameters:\n    max_boxes: 5\n    max_rate_hz: 3\n"
        "    input_size: 256\n    score_threshold: 1\n    image_topic: on\n    classes: []\n"
    )
    ros.launch(model=name, params_file="my params.yaml", max_boxes=7, max_rate_hz=0)
    names = ("model", "max_boxes", "max_rate_hz", "score_threshold", "image_topic")
    assert ros.get(*names) == [name, 7, 0.0, 1.0, "on"]
    assert ros.status().figures["input_size"] == "256"


@pytest.mark.parametrize("name", ["image_topic", "max_boxes"])
def test_a_url_in_the_wrong_argument_leaves_its_password_in_no_log(ros, name):
    ros.env["ROS_LOG_DIR"] = str(ros.folder / "log")
    launch = ros.launch(**{name: "rtsp://pilot:hunter2@127.0.0.1:9/live"})
    assert launch.finish() == 1
    logs = [path.read_text() for path in ros.folder.rglob("*.log")]
    assert f"{name} is 'rtsp://127.0.0.1:9'; give" in launch.output
    assert logs and "hunter2" not in "".join([launch.output, *logs])


def test_every_argument_is_listed_with_its_default(ros):
    listing = ros.start("ros2", "launch", "uavdet_ros", "detect.launch.py", "--show-args")
    assert listing.finish() == 0
    assert all(listing.saying(f"'{name}':") for name in LAUNCH_ARGUMENTS)
    assert listing.saying("/camera/image_raw")
