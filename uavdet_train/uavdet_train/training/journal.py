"""What a run shows and records: its figures, TensorBoard, curves and a sample batch."""

import json
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from uavdet_ros.files import atomic_path
from uavdet_ros.perception.detections import Detections
from uavdet_ros.perception.drawing import draw_detections
from uavdet_train.data.batches import MASK_STRIDE, Batch
from uavdet_train.training.loss import TERMS

Row = dict[str, float]
IMAGES = _CURVES, _BATCH = "curves.png", "batch.jpg"


class Journal:
    """`history` has a row for each report, and is kept in the checkpoint."""

    def __init__(
        self, folder: Path, history: list[Row], step: int, say: Callable[[str], None]
    ) -> None:
        self._folder, self._history, self._say = folder, history, say
        self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1)

    def record(self, row: Row) -> None:
        self._history.append(row)
        for name, value in row.items():
            self._board.add_scalar(name, value, int(row["step"]))
        self._say("  ".join(f"{name} {round(value, 3)}" for name, value in row.items()))

    def write_curves(self) -> None:
        with atomic_path(self._folder / "history.json") as path:
            path.write_text(json.dumps(self._history, indent=1))
        figure = Figure(figsize=(10, 4), layout="constrained")
        panels = {"loss": TERMS, "validation (%)": ("ap50", "ap")}
        for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
            for name in names:
                rows = [row for row in self._history if name in row]
                axes.plot([r["epoch"] for r in rows], [r[name] for r in rows], ".-", label=name)
            axes.set(xlabel="epoch", title=title)
            axes.legend()
        with atomic_path(self._folder / _CURVES) as path:
            figure.savefig(path)

    def draw_batch(self, batch: Batch, class_names: tuple[str, ...]) -> None:
        """Draw some crops with their boxes; what gives no loss is darkened."""
        pictures = []
        for number, rgb in list(enumerate(batch.pixels.numpy()))[:: -(-len(batch.pixels) // 6)]:
            bgr = np.ascontiguousarray(rgb[..., ::-1])
            bgr[batch.ignored[number].numpy().repeat(MASK_STRIDE, 0).repeat(MASK_STRIDE, 1)] //= 3
            xyxy, classes = (
                part[batch.crops == number] for part in (batch.xyxy, batch.targets.argmax(1))
            )
            truth = Detections(xyxy.numpy(), np.ones(len(xyxy), np.float32), classes.int().numpy())
            draw_detections(bgr, truth, class_names)
            pictures.append(bgr)
        with atomic_path(self._folder / _BATCH) as path:
            path.write_bytes(cv2.imencode(".jpg", np.hstack(pictures))[1].tobytes())

    def close(self) -> None:
        self._board.close()
