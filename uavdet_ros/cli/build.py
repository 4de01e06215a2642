"""`uavdet build`: a TensorRT engine ahead of flight."""

import re
from typing import TYPE_CHECKING, Annotated

from typer import Option

from uavdet_ros.cli.console import say
from uavdet_ros.errors import UavdetError

if TYPE_CHECKING:
    from uavdet_ros.backends.choice import Choice

Camera = Annotated[str, Option(metavar="WxH", help="Give the camera's frame size in pixels.")]
DEFAULT_CAMERA = "1920x1080"
_LARGEST_SIDE_PX = 16384


def camera_size(text: str) -> tuple[int, int]:
    """Return (width, height)."""
    size = re.fullmatch(r"([0-9]{1,5})[xX]([0-9]{1,5})", text.strip())
    if size is None or not all(0 < int(side) <= _LARGEST_SIDE_PX for side in size.groups()):
        raise UavdetError(
            f"the camera size is {text!r}; give WIDTHxHEIGHT up to {_LARGEST_SIDE_PX} a side, "
            f"such as {DEFAULT_CAMERA}"
        )
    return int(size[1]), int(size[2])


def build(choice: "Choice", camera: Camera = DEFAULT_CAMERA) -> None:
    """Build and check the TensorRT engine for a camera, so that the node starts at once."""
    from uavdet_ros.backends.choice import build_ahead, resolve
    from uavdet_ros.backends.tensor_rt.availability import unavailable_reason
    from uavdet_ros.host.system import Host

    size = camera_size(camera)
    if cause := unavailable_reason(Host.identify()):
        raise UavdetError(f"{cause}. The CPU backends need no build")
    plan = resolve(choice)
    say(plan.describe())
    print(build_ahead(plan, size, say))
