"""Our own top-level launch, whose nodes are killed, frozen and hung."""

import os
import signal
import threading
from pathlib import Path

import cv2
import pytest
from lifecycle_msgs.msg import State, Transition
from lifecycle_msgs.srv import GetState
from ros_harness import ERROR, WARN, Camera, has_ended
from small_model import picture

from uavdet_ros.nodes.supervision.link import History

pytestmark = pytest.mark.slow

IMAGE = picture()
# Run by every Python process: the detector does what the file `fault` says, in its next frame.
SABOTAGE = """
import ctypes, os, sys, time
if sys.argv[0].endswith("/detector"):
    from uavdet_ros.perception.detector import Detector
    def merge(*arguments, merge=Detector.merge):
        if os.path.exists("fault"):
            exec(open("fault").read())
        return merge(*arguments)
    Detector.merge = merge
"""


@pytest.fixture
def fault(ros):
    (ros.folder / "sitecustomize.py").write_text(SABOTAGE)
    ros.env["PYTHONPATH"] = f"{ros.folder}:{ros.env['PYTHONPATH']}"
    return ros.folder / "fault"


def restarted(ros, times, name="detector", meanwhile=None):
    def wanted(status):
        return status.figures.get("restarts") == str(times) and "restarted" in status.message

    return ros.status(wanted, f"/uavdet/{name}", meanwhile)


def detect(ros, camera):
    camera.answers.clear()
    ros.until(lambda: camera.answers, camera.stream(IMAGE))


def segments(process):
    paths = (Path(each.path) for each in (process.open_files() if process else ()))
    return [path.with_name(path.name[:-3]) for path in paths if path.match("fastrtps_[!p]*_el")]


@pytest.mark.humble
def test_a_killed_detector_comes_back_as_it_was(ros, small_model):
    launch, camera = ros.launch(model=small_model), Camera(ros)
    detect(ros, camera)
    assert ros.set("max_boxes", 2).successful
    assert ros.set("model", "never configured.onnx").successful
    launch.node("detector").kill()
    assert "signal 9" in restarted(ros, 1).message
    detect(ros, camera)
    assert len(camera.answers[0].detections) == 2

    assert ros.transition(Transition.TRANSITION_DEACTIVATE)
    launch.node("detector").terminate()
    restarted(ros, 2)
    state = ros.call(GetState, "/uavdet/detector/get_state").current_state
    assert state.id == State.PRIMARY_STATE_INACTIVE
    assert ros.get("max_boxes", "model") == [2, str(small_model)]
    launch.ctrl_c()
    assert launch.finish() == 0


@pytest.mark.humble
def test_a_killed_cameras_shared_memory_is_freed_at_once_or_at_the_next_start(ros, flight_images):
    launch = ros.launch(source=flight_images[0], autostart="false")
    [first] = ros.until(lambda: segments(launch.node("file_camera")))
    ros.until(first.exists)
    launch.node("file_camera").kill()
    launch.wait_for("restarting")
    assert not first.exists()

    [second] = ros.until(lambda: segments(launch.node("file_camera")))
    ros.until(second.exists)
    processes = launch.children()
    os.killpg(launch.process.pid, signal.SIGKILL)
    ros.until(lambda: all(map(has_ended, processes)))
    ros.start("ros2", "run", "uavdet_ros", "overlay")
    ros.until(lambda: not second.exists())


@pytest.mark.humble
def test_a_stalled_log_disk_and_a_blocked_terminal_stop_nothing(ros, small_model, fault):
    ros.env["ROS_LOG_DIR"] = str(logs := ros.folder / "log")
    launch, camera = ros.launch(model=small_model), Camera(ros)
    detect(ros, camera)
    [log] = {path.resolve() for path in logs.rglob("*.log")}  # and none of a node's own
    ros.until(lambda: "active on" in log.read_text())
    os.mkfifo(logs / "stalled")
    (logs / "stalled").replace(log)  # launch opens it again, which waits for a reader
    unblocked = threading.Event()

    class Blocked(list):
        def append(self, line):
            unblocked.wait()

    launch.lines = Blocked(launch.lines)
    try:
        fault.write_text("print(('x' * 999 + '\\n') * 300, flush=True); os.remove('fault')")
        ros.until(lambda: not fault.exists(), camera.stream(IMAGE))
        detect(ros, camera)
        launch.node("detector").kill()
        assert restarted(ros, 1).figures["restarts"] == "1"
        detect(ros, camera)
    finally:
        unblocked.set()
        launch.process.terminate()


def test_waits_do_not_add_up_when_restarts_die_before_serving_them(ros, small_model, fault):
    launch = ros.launch(model=small_model)
    ros.status()
    (ros.folder / "sitecustomize.py").write_text("import os; os._exit(3)")
    launch.node("detector").kill()
    ros.until(lambda: len(launch.saying("restarting")) >= 4)
    waits = [line.partition("/uavdet/detector")[2].strip() for line in launch.saying("restarting")]
    assert waits[:4] == ["", "in 1 s", "in 2 s", "in 4 s"]


def test_a_wait_that_the_start_has_used_up_is_still_reported(ros):
    past = History(restarts=2, last_failure="it fell over", not_before_s=1.0)
    ros.env.update(past.as_environment())
    ros.start("ros2", "run", "uavdet_ros", "overlay", "--ros-args", "-r", "__node:=late")
    status = ros.status(name="/late")
    assert status.level == ERROR and status.message.endswith(" s: it fell over")
    assert "restarted" not in status.message


@pytest.mark.humble
def test_a_hang_up_closes_the_bag(ros, small_model):
    launch = ros.start(
        *("env", "--default-signal=HUP"),  # the tests themselves may run under nohup
        *("ros2", "launch", "uavdet_ros", "detect.launch.py"),
        *(f"model:={small_model}", "record:=true", "record_dir:=bags"),
    )
    detect(ros, Camera(ros))
    ros.until(lambda: list(ros.folder.glob("bags/**/*.mcap")))
    processes = launch.children()
    os.killpg(launch.process.pid, signal.SIGHUP)
    ros.until(lambda: all(map(has_ended, processes)))
    [bag] = ros.folder.glob("bags/**/*.mcap")
    assert bag.read_bytes().endswith(b"\x89MCAP0\r\n")


def test_a_frozen_companion_is_replaced_and_delays_no_shutdown(ros, small_model):
    launch, camera = ros.launch(model=small_model, overlay="true"), Camera(ros)
    detect(ros, camera)
    ros.until(lambda: ros.node.count_publishers("/uavdet/annotated/compressed"))
    detector, overlay = launch.node("detector"), launch.node("overlay")
    overlay.suspend()
    status = restarted(ros, 1, "overlay")
    assert status.level >= WARN and "frozen" in status.message
    assert has_ended(overlay) and launch.node("detector") == detector

    launch.node("overlay").suspend()
    launch.ctrl_c()
    launch.finish()
    assert not launch.saying("escalating")


def test_ctrl_c_in_the_middle_of_a_restart_ends_the_launch_cleanly(ros, small_model, fault):
    launch = ros.launch(model=small_model)
    ros.status()
    (ros.folder / "sitecustomize.py").write_text("import time; print('starting'); time.sleep(999)")
    launch.node("detector").kill()
    launch.wait_for("[detector-2] starting")
    ros.spin_for(0.5)  # launch itself can lose track of a process if it is interrupted while busy
    launch.ctrl_c()
    assert launch.finish() == 0
    assert not launch.saying("escalating")


def test_a_launch_that_was_suspended_as_a_whole_restarts_nothing(ros, small_model):
    launch, camera = ros.launch(model=small_model), Camera(ros)
    detect(ros, camera)
    os.killpg(launch.process.pid, signal.SIGSTOP)
    ros.spin_for(3)
    os.killpg(launch.process.pid, signal.SIGCONT)
    assert "restarts" not in ros.status().figures
    assert not launch.saying("restarting")


def test_a_hung_thread_ends_its_process_even_if_it_keeps_pythons_lock(ros, small_model, fault):
    launch, camera = ros.launch(model=small_model), Camera(ros)
    hangs = {"time.sleep(999)": "a frame has hung", "ctypes.PyDLL(None).sleep(999)": "responding"}
    for times, (hang, said) in enumerate(hangs.items(), 1):
        detect(ros, camera)
        fault.write_text(f"os.remove('fault'); {hang}")
        assert said in restarted(ros, times, meanwhile=camera.stream(IMAGE)).message
    assert launch.saying("exit code 1,")


def test_without_respawn_only_the_detectors_death_ends_the_launch(ros, small_model):
    launch, camera = ros.launch(model=small_model, overlay="true", respawn="false"), Camera(ros)
    detect(ros, camera)
    launch.node("overlay").kill()
    launch.wait_for("process has died")
    detect(ros, camera)
    launch.node("detector").kill()
    assert launch.finish() == 1
    assert not launch.saying("restarting")


def test_a_file_that_crashes_the_detector_every_time_ends_the_launch(ros, small_model, fault):
    # The first frame passes, as the file camera would wait for its detections.
    fault.write_text("open('fault', 'w').write('os._exit(3)')")
    video = cv2.VideoWriter(
        str(ros.folder / "long.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 2, (64, 64)
    )
    for _ in range(600):
        video.write(IMAGE[:64, :64])
    video.release()
    launch = ros.launch(model=small_model, source="long.avi")
    assert launch.finish() == 1
    assert len(launch.saying("exit code 3,")) == 3
