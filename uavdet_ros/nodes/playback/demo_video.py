"""Turns the overlay's images into a video that keeps the source's speed."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.nodes.common.unique_paths import unique_path
from uavdet_ros.wire.images import read_compressed_image


class DemoVideo:
    """Encodes on a thread of its own, so that latency is measured without waiting for it."""

    def __init__(self, folder: Path, rate_hz: float) -> None:
        self._writer = VideoWriter(folder / f".uavdet-demo-{os.getpid()}.mp4", rate_hz)
        self._encoder = ThreadPoolExecutor(max_workers=1)
        self._jobs: list[Future[None]] = []
        self._shown: NDArray[np.uint8] | None = None
        self._written = 0

    @property
    def failed(self) -> bool:
        """Whether close() has an error to raise."""
        return any(job.done() and job.exception() for job in self._jobs)

    def add(self, cdr: bytes, index: int | None) -> None:
        """Add a serialised CompressedImage, which is the source's frame number `index`."""
        self._jobs = [job for job in self._jobs if not job.done() or job.exception()]
        self._jobs.append(self._encoder.submit(self._write, cdr, index))

    def close(self) -> Path | None:
        """Return the video's path, or None if there was no image."""
        self._encoder.shutdown()
        folder = self._writer.path.parent
        try:
            with self._writer:
                for job in self._jobs:
                    job.result()
        except OSError as error:
            raise UavdetError(
                f"cannot save the video in {folder}: {error.strerror}; free some space"
            ) from None
        if not self._written:
            return None
        return self._writer.path.rename(unique_path(folder, "uavdet-demo", ".mp4"))

    def _write(self, cdr: bytes, index: int | None) -> None:
        # The last image stays up in place of the frames that the detector skipped.
        while self._shown is not None and self._written < (index or 0):
            self._writer.write(self._shown)
            self._written += 1
        self._shown = read_compressed_image(cdr)[1].to_bgr()
        self._writer.write(self._shown)
        self._written += 1
