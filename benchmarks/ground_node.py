"""The targets node's time for a frame, and its memory over hours of flight played at full speed.

./run python benchmarks/ground_node.py [--hours H]
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from itertools import count, islice
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from common import ROOT, stay_on_this_machine

from uavdet_ros.geolocation.fix import Fix
from uavdet_ros.perception.detections import Detections
from uavdet_ros.wire.detections import DetectionWriter
from uavdet_ros.wire.header import Header, read_header

RATE_HZ, SPEED_M_S, HEIGHT_M, FOCAL_PX = 5, 5.0, 40.0, 1000.0
WIDTH, HEIGHT = 1920, 1080
TAKE_OFF = Fix(np.zeros(3), 47.0, 8.0, 0.0)


def passing(objects: int) -> Iterator[Detections]:
    """What a camera sees straight below as it flies east: objects enter and leave all the time."""
    random = np.random.default_rng(0)
    centres, half = random.uniform(0, (WIDTH, HEIGHT), (objects, 2)), random.uniform(4, 20, objects)
    while True:
        centres[:, 0] -= SPEED_M_S / RATE_HZ * FOCAL_PX / HEIGHT_M
        gone = centres[:, 0] < 0
        centres[gone] = random.uniform((WIDTH - 25, 0), (WIDTH, HEIGHT), (gone.sum(), 2))
        at = centres + random.normal(0, 0.5, centres.shape)
        xyxy = np.hstack([at - half[:, None], at + half[:, None]])
        yield Detections(xyxy, random.uniform(0.15, 0.9, objects), np.zeros(objects))


def fly(hours: float, process: psutil.Process) -> None:
    import rclpy
    from geometry_msgs.msg import TransformStamped
    from sensor_msgs.msg import CameraInfo, NavSatFix
    from tf2_msgs.msg import TFMessage
    from uavdet_msgs.msg import TargetArray
    from vision_msgs.msg import Detection2DArray

    rclpy.init()
    node, frames, writer = rclpy.create_node("benchmark"), count(1), DetectionWriter(["car"])
    boxes = node.create_publisher(Detection2DArray, "/uavdet/detections", 10)
    tf = node.create_publisher(TFMessage, "/tf", 10)
    calibration = node.create_publisher(CameraInfo, "/camera/camera_info", 1)
    fixes = node.create_publisher(NavSatFix, "/mavros/global_position/global", 1)
    answers: list[bytes] = []
    node.create_subscription(TargetArray, "/uavdet/targets", answers.append, 10, raw=True)
    info = CameraInfo(width=WIDTH, height=HEIGHT, distortion_model="plumb_bob")
    info.k = [FOCAL_PX, 0.0, WIDTH / 2, 0.0, FOCAL_PX, HEIGHT / 2, 0.0, 0.0, 1.0]
    info.d = [-0.01, 0.0, 0.0, 0.0, 0.0]
    link, fix = TransformStamped(child_frame_id="camera"), NavSatFix()
    link.header.frame_id, link.transform.translation.z, fix.status.status = "map", HEIGHT_M, 0
    link.transform.rotation.x, link.transform.rotation.w = 1.0, 0.0

    def ask(found: Detections) -> float:
        """Send a frame, and return the seconds until its targets come."""
        index = next(frames)
        header = Header(*divmod(index * 10**9 // RATE_HZ, 10**9), "camera")
        for stamp in (link.header.stamp, fix.header.stamp):
            stamp.sec, stamp.nanosec = header[:2]
        link.transform.translation.x = east_m = SPEED_M_S * index / RATE_HZ
        fix.latitude, fix.longitude, _ = TAKE_OFF.geodetic(np.array([[east_m, 0, 0]]))[0].tolist()
        tf.publish(TFMessage(transforms=[link]))
        calibration.publish(info)
        fixes.publish(fix)
        answers.clear()
        started = time.monotonic()
        boxes.publish(writer.write(header, found))
        while not (answers and read_header(answers[-1]).stamp_ns == header.stamp_ns):
            if time.monotonic() > started + 2:
                return np.inf
            rclpy.spin_once(node, timeout_sec=0.1)
        return time.monotonic() - started

    if all(ask(Detections.empty()) == np.inf for _ in range(30)):
        raise SystemExit("the targets node does not answer")
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors")
    for objects in (30, 300, 1000):
        before = sum(process.cpu_times()[:2])
        waits = [ask(found) for found in islice(passing(objects), 200)]
        busy_ms = (sum(process.cpu_times()[:2]) - before) / len(waits) * 1e3
        wait_ms = np.median(waits) * 1e3
        print(
            f"{objects:4} objects: {wait_ms:.1f} ms topic to topic, {busy_ms:.1f} ms of processor"
        )
    scene = passing(30)
    for quarter in range(1, round(hours * 4) + 1):
        for found in islice(scene, 900 * RATE_HZ):
            ask(found)
        print(f"{quarter / 4:5.2f} h: {process.memory_info().rss / 2**20:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hours", type=float, default=2, help="of flight, for the memory")
    hours = parser.parse_args().hours
    stay_on_this_machine()
    command = [ROOT / "libexec/targets", "--ros-args", "-p"]
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen([*command, f"objects_dir:={scratch}"]) as node,
    ):
        try:
            fly(hours, psutil.Process(node.pid))
        finally:
            node.terminate()


if __name__ == "__main__":
    main()
