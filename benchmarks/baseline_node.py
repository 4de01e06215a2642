"""The detector node that people write: rclpy, cv_bridge, Ultralytics and an object for each box.

One thing is added to make the race fair: it uses every core.
"""

import os
import statistics
import time

import cv2
import peer_openvino
import rclpy
import torch
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from sensor_msgs.msg import Image
from ultralytics import YOLO
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose


class BaselineNode(Node):
    def __init__(self) -> None:
        super().__init__("detector")
        model = self.declare_parameter("model", "").value
        self.options = {
            "imgsz": list(self.declare_parameter("shape", [640, 640]).value),
            "conf": self.declare_parameter("score_threshold", 0.25).value,
            "iou": self.declare_parameter("nms_iou", 0.7).value,
            "max_det": self.declare_parameter("max_boxes", 300).value,
            "device": "cpu",
            "verbose": False,
        }
        self.model = YOLO(model, task="detect")
        self.bridge = CvBridge()
        self.file, self.precision = model, None
        self.times_ms = []
        self.detections = self.create_publisher(Detection2DArray, "detections", 10)
        self.diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_subscription(Image, "image", self.on_image, 1)
        self.create_timer(1.0, self.report)

    def on_image(self, message: Image) -> None:
        started = time.perf_counter()
        picture = self.bridge.imgmsg_to_cv2(message, "bgr8")
        [result] = self.model.predict(picture, **self.options)
        boxes = result.boxes
        array = Detection2DArray(header=message.header)
        rows = zip(boxes.xywh.tolist(), boxes.conf.tolist(), boxes.cls.tolist(), strict=True)
        for (x, y, width, height), score, label in rows:
            detection = Detection2D(header=message.header)
            detection.bbox.center.position.x, detection.bbox.center.position.y = x, y
            detection.bbox.size_x, detection.bbox.size_y = width, height
            guess = ObjectHypothesisWithPose()
            guess.hypothesis.class_id, guess.hypothesis.score = result.names[int(label)], score
            detection.results.append(guess)
            array.detections.append(detection)
        self.detections.publish(array)
        network_ms = result.speed["inference"]
        self.times_ms.append((network_ms, (time.perf_counter() - started) * 1e3 - network_ms))
        if self.precision is None:
            self.after_first_frame()

    def after_first_frame(self) -> None:
        """Ultralytics keeps a core spare as it sets up, and OpenCV on one thread."""
        cores = len(os.sched_getaffinity(0))
        cv2.setNumThreads(cores)
        self.precision = "fp32"
        if self.file.endswith(
            ".pt"
        ):  # beside OpenVINO's threads, more of its own only slow it down
            torch.set_num_threads(cores)
        else:
            compiled = self.model.predictor.model.backend.ov_compiled_model
            name = compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
            self.precision = "int8" if "_int8_" in self.file else name.replace("f32", "fp32")

    def report(self) -> None:
        """Give the last second's medians, as uavdet's node does."""
        if self.times_ms:
            network_ms, host_ms = map(statistics.median, zip(*self.times_ms, strict=True))
            values = {"network_ms": network_ms, "host_ms": host_ms, "precision": self.precision}
            status = DiagnosticStatus(name=self.get_fully_qualified_name())
            status.values = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
            self.diagnostics.publish(DiagnosticArray(status=[status]))
            self.times_ms.clear()


if __name__ == "__main__":
    peer_openvino.prepare()
    rclpy.init()
    rclpy.spin(BaselineNode())
