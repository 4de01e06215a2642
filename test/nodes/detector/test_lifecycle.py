import signal
import time

import pytest
from lifecycle_msgs.msg import Transition
from ros_harness import ERROR, WARN, Camera, boxes_of, has_ended, wait_until
from rosgraph_msgs.msg import Clock
from small_model import picture, write_small_model
from vision_msgs.msg import VisionInfo

from uavdet_ros.nodes.common import qos
from uavdet_ros.wire.header import Header

pytestmark = pytest.mark.slow

PICTURE = picture()


@pytest.mark.humble
def test_a_managed_detector_survives_a_bad_model_and_takes_another(ros, small_model, tmp_path):
    other = write_small_model(tmp_path / "other.onnx", variant="uavdet-s", seed=1)
    launch = ros.launch(model=small_model, autostart="false")
    camera = Camera(ros)
    assert ros.status().level == WARN
    assert ros.transition(Transition.TRANSITION_CONFIGURE)
    assert ros.transition(Transition.TRANSITION_ACTIVATE)
    first = boxes_of(camera.ask(PICTURE))

    assert ros.transition(Transition.TRANSITION_DEACTIVATE)
    ros.until(lambda: camera.publisher.get_subscription_count() == 0)
    assert "not active" in ros.status().message
    assert ros.transition(Transition.TRANSITION_CLEANUP)
    assert ros.set("model", "gone.onnx").successful
    assert not ros.transition(Transition.TRANSITION_CONFIGURE)
    status = ros.status()
    assert (status.level, "gone.onnx" in status.message) == (ERROR, True)
    launch.wait_for("gone.onnx")

    assert ros.set("model", str(other)).successful
    assert ros.transition(Transition.TRANSITION_CONFIGURE)
    assert ros.transition(Transition.TRANSITION_ACTIVATE)
    assert boxes_of(camera.ask(PICTURE)) not in ([], first)
    vision = ros.listen(VisionInfo, "/uavdet/vision_info", qos.LATCHED)
    assert [each.method for each in ros.until(lambda: vision)] == ["uavdet-s"]
    assert ros.status().figures["model"] == str(other)


@pytest.mark.humble
def test_a_fast_simulated_clock_seldom_wakes_the_node_and_sigterm_leaves_no_node(ros, small_model):
    launch = ros.launch(model=small_model, use_sim_time="true", overlay="true")
    clock = ros.node.create_publisher(Clock, "/clock", 1)
    camera, now = Camera(ros), Clock()
    now.clock.sec, now.clock.nanosec = 100, 250_000_000

    def simulate():
        clock.publish(now)
        camera.send(PICTURE, Header(100, 0, "sim"))
        ros.spin_for(0.05)

    status = ros.status(lambda each: "transport_ms" in each.figures, meanwhile=simulate)
    assert status.figures["transport_ms"] == "250.00"

    nodes = launch.children()
    detector = next(node for node in nodes if "__node:=detector" in node.cmdline())
    wakings = detector.num_ctx_switches().voluntary  # of its main thread, the executor
    started = time.monotonic()
    for _ in range(1000):
        clock.publish(now)
        time.sleep(0.001)
    wakings = detector.num_ctx_switches().voluntary - wakings
    assert wakings < 100 + 300 * (time.monotonic() - started)

    launch.process.send_signal(signal.SIGTERM)
    assert len(nodes) == 2
    wait_until(lambda: all(map(has_ended, nodes)))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_a_busy_detector_ends_it_and_the_launch_cleanly(ros, small_model, number):
    launch = ros.launch(model=small_model, respawn="false")
    camera = Camera(ros)
    camera.ask(PICTURE)
    (detector,) = launch.children()
    detector.send_signal(number)
    ros.until(lambda: launch.process.poll() is not None, camera.stream(PICTURE, 0.002))
    assert launch.finish() == 0
    assert not launch.saying("Traceback") + launch.saying("[ERROR]")
