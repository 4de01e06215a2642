"""What the detector needs from an inference runtime."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

BoxCodes = Callable[[NDArray[np.intp]], NDArray[np.float32]]


class Level(NamedTuple):
    """The head's maps at one stride, for N images."""

    best: NDArray[np.float32]  # (N, H, W), each cell's highest logit
    logits: NDArray[np.float32]  # (N, H, W, classes)
    # Gives (cells, channels) for cells counted row by row through all the images. It is a
    # function so that a runtime can put off a costly box branch until it knows where to run it.
    # Such a function keeps the time that it has taken since the run in an attribute, `network_s`.
    box_codes: BoxCodes


def to_levels(outputs: Sequence[NDArray[np.float32]]) -> list[Level]:
    """Group a network's outputs, which are the best logits, logits and box codes of each level."""
    return [
        Level(best, logits, _rows_of(codes.reshape(best.size, -1)))
        for best, logits, codes in zip(outputs[0::3], outputs[1::3], outputs[2::3], strict=True)
    ]


def _rows_of(table: NDArray[np.float32]) -> BoxCodes:
    return lambda cells: table.take(cells, axis=0)


class Backend(Protocol):
    """Runs one model, from one thread at a time."""

    name: str
    precision: str

    def input_buffer(self, height: int, width: int, batch: int = 1) -> NDArray[np.uint8]:
        """Return the (N, H, W, 3) RGB array that `run` reads next.

        A runtime with a fixed shape returns that shape whatever is asked for, and one that
        gains nothing from a batch takes one image. The same array comes back, contents intact,
        for as long as the shape stays the same.
        """

    def run(self) -> list[Level]:
        """Run the network on the input buffer. The result is valid until the next call."""

    def close(self) -> None:
        """Free the runtime's memory."""
