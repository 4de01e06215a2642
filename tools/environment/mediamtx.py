"""Install mediamtx, the RTSP server of the tests: python3 -m environment.mediamtx.

Where it cannot, the tests that need it say so.
"""

from __future__ import annotations

from environment import conda
from environment.steps import STATE, hold_lock, optionally, step

PREFIX = STATE / "mediamtx"
# A later release may open a listener that test/helpers/stream_cameras.py does not turn off.
PACKAGE = "mediamtx=1.17"


def main() -> None:
    if not conda.installer():
        return
    hold_lock(STATE / "mediamtx.lock")
    step(PREFIX / "done", "mediamtx", [PACKAGE], lambda: conda.create(PREFIX, PACKAGE))


optionally("mediamtx", main)
