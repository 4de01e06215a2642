"""Flies the detector with one subscriber frozen on board, and one behind a link that chokes.

It runs in a network namespace of its own, and ends with status 0 if every frame is processed.
"""

import os
import signal
import subprocess
import sys
from contextlib import closing

import cv2
import psutil
from ros_harness import Camera, Program, Ros, now_header
from small_model import picture

SUBSCRIBER = """
import rclpy
from vision_msgs.msg import Detection2DArray
rclpy.init()
node = rclpy.create_node("subscriber")
say = lambda _: print("got")
node.create_subscription(Detection2DArray, "/uavdet/detections", say, 10, raw=True)
rclpy.spin(node)
"""
JPEG = cv2.imencode(".jpg", picture(90, 160))[1].tobytes()
# Each box repeats the frame_id, so these frames' detections come to 10 MB.
FRAMES, BOXES, FRAME_ID = 120, 20, "a" * 4000


def shell(script, *prefix):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


def link_to_ground():
    """Return the words that run a command on the ground."""
    # It ends with this namespace: Cyclone DDS cannot shut down once its interface is gone.
    ground = Program(
        ("unshare", "--net", "sh", "-c", "echo ready; exec sleep 600"), os.environ, "."
    )
    ground.wait_for("ready")
    there = ("nsenter", "--net", "--target", str(ground.process.pid))
    shell(f"ip link set ground netns {ground.process.pid}")
    shell(set_up("ground", "192.0.2.2"), *there)
    return there


def set_up(device, address):
    return (
        f"ip link set lo up; ip address add {address}/24 dev {device}; ip link set {device} up; "
        f"ip route add default dev {device}"
    )


def main(model, start, queue_bytes):
    shell("ip link add air type veth peer name ground; ip link set ground up")
    shell(set_up("air", "192.0.2.1"))
    with closing(Ros(dict(os.environ), ".")) as ros:
        there = link_to_ground()
        if start == "launch":
            ros.launch(model=model, max_boxes=BOXES)
        else:
            words = ("--ros-args", "-p", f"model:={model}", "-p", f"max_boxes:={BOXES}")
            ros.start("ros2", "run", "uavdet_ros", "detector", *words)
        far, frozen = (ros.start(*at, sys.executable, "-c", SUBSCRIBER) for at in (there, ()))
        camera = Camera(ros, compressed=True)
        ros.until(lambda: far.saying("got") and frozen.saying("got"), camera.stream(JPEG))

        psutil.Process(frozen.process.pid).send_signal(signal.SIGSTOP)
        shell(f"tc qdisc add dev air root tbf rate 8kbit burst 16kb limit {queue_bytes}")
        for _ in range(FRAMES):
            assert len(camera.ask(JPEG, now_header(FRAME_ID)).detections) == BOXES

        shell("tc qdisc delete dev air root")
        psutil.Process(frozen.process.pid).send_signal(signal.SIGCONT)
        far.lines.clear()
        frozen.lines.clear()
        ros.until(lambda: far.saying("got") and frozen.saying("got"), camera.stream(JPEG))


if __name__ == "__main__":
    main(*sys.argv[1:])
