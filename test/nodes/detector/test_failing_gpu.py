"""The launched node on the double of the GPU, which fails under it."""

import os

import pytest
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from ros_harness import ERROR, Camera
from small_model import picture
from tensorrt_fixtures import DOUBLE

from uavdet_ros.paths import cache_dir

pytestmark = pytest.mark.slow

IMAGE = picture()


@pytest.fixture
def launch(ros, gpu, small_model):
    ros.env.update({name: os.environ[name] for name in ("GPU_DOUBLE", "XDG_CACHE_HOME")})
    ros.env["PYTHONPATH"] = f"{DOUBLE}:{ros.env['PYTHONPATH']}"
    return lambda **arguments: ros.launch(model=small_model, backend="tensorrt", **arguments)


def assert_node_dies(ros, launched, cause, meanwhile=None):
    [death, *_] = ros.until(lambda: launched.saying("process has died"), meanwhile)
    assert "exit code 1," in death
    assert cause in launched.wait_for("[FATAL]")
    assert not launched.saying("Traceback")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("CUDA_ERROR_ILLEGAL_ADDRESS", "ILLEGAL_ADDRESS"), ("hang", "tensorrt has hung")],
)
def test_a_gpu_lost_in_flight_ends_the_node_with_a_failing_status(ros, gpu, launch, fault, cause):
    launched, camera = launch(), Camera(ros)
    camera.ask(IMAGE)
    gpu.fail(fault)
    assert_node_dies(ros, launched, cause, camera.stream(IMAGE))


def test_a_gpu_lost_during_a_transition_ends_the_node_too(ros, gpu, launch):
    launched = launch(autostart="false")
    assert ros.transition(Transition.TRANSITION_CONFIGURE)
    gpu.fail("CUDA_ERROR_LAUNCH_FAILED")
    assert ros.transition(Transition.TRANSITION_CLEANUP)
    # No answer is awaited, as the node may exit before it has sent one.
    client = ros.node.create_client(ChangeState, "/uavdet/detector/change_state")
    ros.until(client.service_is_ready)
    client.call_async(
        ChangeState.Request(transition=Transition(id=Transition.TRANSITION_CONFIGURE))
    )
    assert_node_dies(ros, launched, "LAUNCH_FAILED")


def test_a_restarted_detector_loads_its_engine_and_never_builds(ros, gpu, launch):
    launched, camera = launch(), Camera(ros)
    camera.ask(IMAGE)
    [engine] = cache_dir().glob("engines/*/*.engine")
    hidden = engine.rename(engine.with_suffix(".hidden"))
    launched.node("detector").kill()
    down = ros.status(lambda status: "is missing" in status.message)
    assert down.level == ERROR and down.message.startswith("the node is down, and starts again")
    hidden.rename(engine)
    ros.status(
        lambda status: status.figures.get("frames_answered", "0") != "0",
        meanwhile=camera.stream(IMAGE),
    )
    assert gpu.built == ["fp16"]


def test_a_detector_reopened_in_flight_loads_its_engine_and_never_builds(ros, gpu, launch):
    launch()
    camera = Camera(ros)
    camera.ask(IMAGE)
    [engine] = cache_dir().glob("engines/*/*.engine")
    hidden = engine.rename(engine.with_suffix(".hidden"))
    gpu.fail("no_memory")
    ros.status(lambda status: "is missing" in status.message, meanwhile=camera.stream(IMAGE))
    gpu.fail("")
    hidden.rename(engine)
    camera.ask(IMAGE)
    assert gpu.built == ["fp16"]
