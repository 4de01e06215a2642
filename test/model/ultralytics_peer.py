"""Exports networks with random weights through Ultralytics, and saves what it detects with them."""

import sys

import cv2
import numpy as np
import torch
from torch import nn
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

SIZE = 320


def lively_network(architecture, frame):
    """A fresh network finds nothing; with statistics from the frame, about 60 cells pass."""
    torch.manual_seed(0)
    network = DetectionModel(f"{architecture}.yaml", nc=3, verbose=False)
    network.names = {0: "car", 1: "piéton", 2: "it's"}
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.constant_(layer.weight, 0.3)
            nn.init.normal_(layer.bias, mean=0.5, std=0.3)
    padded = np.full((SIZE, SIZE, 3), 114, np.uint8)
    padded[76:245] = cv2.resize(frame, (SIZE, 169))[..., ::-1]
    pixels = torch.from_numpy(padded).permute(2, 0, 1)[None] / 255

    network.train()(torch.cat([pixels, pixels.flip(3), pixels.transpose(2, 3)]))
    network.eval()

    head = network.model[-1]
    for end2end in (False, True) if hasattr(head, "one2one_cv3") else (False,):
        network.end2end = end2end
        boxes, classes = (head.one2one_cv2, head.one2one_cv3) if end2end else (head.cv2, head.cv3)
        hooks = [branch[-1].register_forward_hook(plausible_boxes) for branch in boxes]
        hooks += [branch[-1].register_forward_hook(few_objects) for branch in classes]
        network(pixels)
        for hook in hooks:
            hook.remove()
    return network


def plausible_boxes(layer, _inputs, codes):
    layer.weight *= 0.3 / codes.std(dim=(0, 2, 3)).view(-1, 1, 1, 1)
    layer.bias[:] = 2 if len(layer.bias) == 4 else -(torch.arange(len(layer.bias)) % 16) / 2


def few_objects(layer, _inputs, logits):
    """Seven cells for each class and stride score between 0.25 and 0.9."""
    best = (logits[0].flatten(1) - layer.bias[:, None]).topk(8).values
    gain = 3 / (best[:, 0] - best[:, -1])
    layer.weight *= gain.view(-1, 1, 1, 1)
    layer.bias[:] = -gain * best[:, -2:].mean(1) - np.log(3)


torch.set_num_threads(1)
frame = cv2.imread("frame.png")
for name in sys.argv[1:]:
    with torch.no_grad():
        network = lively_network(name.removesuffix("-dynamic").removesuffix("-dense"), frame)
    torch.save({"model": network, "train_args": {"task": "detect"}}, f"{name}.pt")
    options = {"dynamic": "dynamic" in name, "nms": False if name == "yolo26n" else None}
    YOLO(f"{name}.pt").export(format="onnx", imgsz=SIZE, simplify=False, **options)
    [result] = YOLO(f"{name}.onnx")(frame, imgsz=SIZE, max_det=1000, device="cpu", verbose=False)
    np.save(f"{name}.npy", result.boxes.data.numpy())
