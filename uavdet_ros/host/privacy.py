"""Taking what identifies a user or a computer out of text that is meant to be published."""

import getpass
import os
import platform
import re
import sys
from contextlib import suppress
from pathlib import Path

from uavdet_ros.model.catalogue import installed_models
from uavdet_ros.paths import cache_dir, data_dir, share_dir

# These identify nobody, and are words of the report too.
_STOCK_NAMES = {"root", "nvidia", "jetson", "orin", "thor", "ubuntu", "uavdet", "localhost", ""}
_SYSTEM_FOLDERS = "dev|etc|opt/ros|proc|sys|usr|var/lib"
_OTHER_FOLDER = re.compile(rf"(?<![\w>./~-])(~?)/(?!(?:{_SYSTEM_FOLDERS})/)(?:[^\s/]+/)+")


def anonymised(text: str) -> str:
    """Replace the user's folders by labels, and the user's and the computer's names too."""
    labels = {
        **{path.parent: "<models>" for path in installed_models().values()},
        **{Path(folder).absolute(): "<python>" for folder in (sys.prefix, *sys.path) if folder},
        share_dir() / "models": "<uavdet>/models",
        share_dir(): "<uavdet>",
        cache_dir(): "<cache>",
        data_dir(): "<data>",
        Path.home(): "~",
    }
    for folder in sorted(labels, key=lambda folder: -len(folder.parts)):
        if not re.match(rf"/(?:$|(?:{_SYSTEM_FOLDERS})(?:/|$))", str(folder)):
            text = re.sub(rf"(?<![\w>.-]){re.escape(str(folder))}(?![\w-])", labels[folder], text)
    text = _OTHER_FOLDER.sub(lambda match: "~/<folder>/" if match[1] else "<folder>/", text)
    names = {platform.node(): "<host>", os.environ.get("SUDO_USER", ""): "<user>"}
    with suppress(KeyError, OSError):  # a container's user may have no name
        names[getpass.getuser()] = "<user>"
    for name in sorted(names.keys() - _STOCK_NAMES, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9<]){re.escape(name)}(?![A-Za-z0-9>])", names[name], text)
    return text
