"""The time of one training step beside Ultralytics', on `yolov8n-p2`, with the same batch.

./run python benchmarks/training.py TRAIN
"""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
import typer

from uavdet_ros.datasets.readers import read_labelled
from uavdet_train.data.batches import Batch, Batches
from uavdet_train.data.mix import Mix
from uavdet_train.models.variants import build_network
from uavdet_train.recipes import RECIPES
from uavdet_train.training.learner import Learner
from uavdet_train.training.machine import joined_machine

os.environ["YOLO_OFFLINE"] = "true"
VARIANT = "yolov8n-p2"
app = typer.Typer(add_completion=False)


def their_step(batch: Batch, classes: int) -> Callable[[], object]:
    """What Ultralytics' trainer does with a batch on a CPU, where it trains in fp32."""
    from ultralytics.cfg import get_cfg
    from ultralytics.nn.tasks import DetectionModel
    from ultralytics.utils.ops import xyxy2xywh
    from ultralytics.utils.torch_utils import ModelEMA

    model = DetectionModel(f"{VARIANT}.yaml", nc=classes, verbose=False).train()
    model.args = get_cfg()
    optimiser = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.937, nesterov=True)
    average, pixels = ModelEMA(model), batch.pixels.permute(0, 3, 1, 2).contiguous()
    labels = {
        "batch_idx": batch.crops.float(),
        "cls": batch.targets.argmax(1, keepdim=True).float(),
        "bboxes": xyxy2xywh(batch.xyxy / pixels.shape[-1]),
    }

    def step() -> None:
        model({"img": pixels.float() / 255, **labels})[0].sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 10.0)
        optimiser.step()
        optimiser.zero_grad()
        average.update(model)

    return step


@app.command()
def step(train: Path, batch_size: int = 8, repeats: int = 5) -> None:
    """Time a whole step of each, in turn, on the same 640x640 mosaics."""
    data = read_labelled(train, "train")
    recipe = replace(RECIPES["yolov8"], batch=batch_size)
    batch = Batches(Mix.of(data), recipe, budget_bytes=0)[0, False]
    threads = torch.get_num_threads()
    steps = {"Ultralytics": their_step(batch, len(data.class_names))}
    torch.set_num_threads(threads)
    with joined_machine() as machine:
        for name in ("sgd", "muon"):
            network = build_network(VARIANT, len(data.class_names))
            ours = Learner(network, replace(recipe, optimizer=name), machine, compiled=False)
            steps[f"ours, {name}"] = lambda ours=ours: ours.step(batch, 0, 0.001).tolist()
        seconds: dict[str, list[float]] = {name: [] for name in steps}
        for _ in range(1 + repeats):
            for name, run in steps.items():
                started = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    print(
        f"{batch_size} crops, {len(batch.xyxy)} boxes, {threads} threads, bf16 {machine.has_bf16}"
    )
    for name, median in medians.items():
        print(f"{name:12} {median:6.2f} s  {medians['Ultralytics'] / median:.2f}x")


if __name__ == "__main__":
    app()
