"""What the detector needs from an inference runtime."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray


class BoxCodes(Protocol):
    """A function, so that a runtime can put off a costly box branch until it knows where."""

    network_s: float  # spent in such a branch since the network ran

    def __call__(self, cells: NDArray[np.intp]) -> NDArray[np.float32]:
        """Return (cells, channels), for cells counted row by row through all the images."""


class BoxTable:
    """Box codes that the network has computed for every cell, less `offset`."""

    network_s = 0.0

    def __init__(self, table: NDArray[np.float32], offset: float = 0.0) -> None:
        self._table, self._offset = table, offset

    def __call__(self, cells: NDArray[np.intp]) -> NDArray[np.float32]:
        return self._table[cells] + self._offset


class Level(NamedTuple):
    """The head's maps at one stride, for N images."""

    best: NDArray[np.float32]  # (N, H, W), each cell's highest logit
    channels: NDArray[np.float32]  # (N, H, W, C): the logits, then any others of the runtime's
    classes: int
    box_codes: BoxCodes

    @property
    def logits(self) -> NDArray[np.float32]:
        return self.channels[..., : self.classes]


def to_levels(outputs: Sequence[NDArray[np.float32]]) -> list[Level]:
    """Group a network's outputs, which are the best logits, logits and box codes of each level."""
    return [
        Level(best, logits, logits.shape[3], BoxTable(codes.reshape(best.size, -1)))
        for best, logits, codes in zip(outputs[0::3], outputs[1::3], outputs[2::3], strict=True)
    ]


class Backend(Protocol):
    """Runs one model, from one thread at a time."""

    name: str
    precision: str

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        """Return the (N, H, W, 3) RGB array that `run` reads next.

        A runtime with a fixed shape returns that shape whatever is asked for, and one that
        gains nothing from a batch takes one image. The same array comes back, contents intact,
        for as long as the shape stays the same. It may be the view `[..., ::-1]` of a BGR array.
        """

    def run(self) -> list[Level]:
        """Run the network on the input buffer. The result is valid until the next call."""

    def close(self) -> None:
        """Free the runtime's memory."""
