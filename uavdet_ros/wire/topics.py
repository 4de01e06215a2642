"""What a camera's topic names say."""

import re


def camera_and_image(image_topic: str) -> tuple[str, str]:
    """Split `/camera/image_raw/compressed` into `/camera` and `image_raw`."""
    camera, _, image = re.sub("/(compressed|ffmpeg|foxglove)$", "", image_topic).rpartition("/")
    return camera, image
