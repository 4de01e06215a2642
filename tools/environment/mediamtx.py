"""Install mediamtx, the RTSP server of the tests: python3 -m environment.mediamtx.

Where it cannot, the tests that need it say so.
"""

from __future__ import annotations

import sys

from environment import conda
from environment.steps import STATE, SetupError, hold_lock, step

PREFIX = STATE / "mediamtx"
# A later release may open a listener that test/helpers/stream_cameras.py does not turn off.
PACKAGE = "mediamtx=1.17"


def main() -> None:
    if not conda.installer():
        return
    hold_lock(STATE / "mediamtx.lock")
    step(PREFIX / "done", "mediamtx", [PACKAGE], lambda: conda.create(PREFIX, PACKAGE))


try:
    main()
except (SetupError, OSError) as error:
    print(f"set-up: mediamtx is left out: {error}")
except KeyboardInterrupt:
    print("set-up: interrupted; the next ./run finishes it")
    sys.exit(130)
