"""Passes a message between two tuned ROS processes, and prints what reached the network."""

import json
import os
import subprocess
import sys

import psutil
import rclpy
from std_msgs.msg import Empty

from uavdet_ros.nodes.common.transport import tune_receiving, tune_sending

is_camera = len(sys.argv) > 1
if is_camera:
    tune_sending(os.environ)
else:
    camera = subprocess.Popen([sys.executable, __file__, "camera"])
    tune_receiving(os.environ)

rclpy.init()
node = rclpy.create_node(f"probe_{os.getpid()}")
if is_camera:
    publisher = node.create_publisher(Empty, "probe", 1)
    node.create_timer(0.05, lambda: publisher.publish(Empty()))
    rclpy.spin(node)
else:
    received = []
    node.create_subscription(Empty, "probe", received.append, 1)
    while not received:
        rclpy.spin_once(node)
    bound = sorted({socket.laddr.ip for socket in psutil.net_connections()})
    sent = psutil.net_io_counters(pernic=True)["outer"].packets_sent
    print(json.dumps({"bound": bound, "packets_sent": sent}), flush=True)
    camera.terminate()
    camera.wait()
