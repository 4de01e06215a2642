"""The variants' names, and where their model files are looked for."""

import os
from pathlib import Path

from uavdet_ros.errors import UavdetError
from uavdet_ros.paths import data_dir, share_dir

VARIANTS = (
    "uavdet-n",
    "uavdet-s",
    "uavdet-thermal",
    "lmsf-s",
    "sl-s",
    "mbd-n",
    "mbd-s",
    "yolov8n",
    "yolov8s",
    "yolov8n-p2",
    "yolov8s-p2",
)


def user_models_dir() -> Path:
    """Where `uavdet-train export --install` puts models."""
    return data_dir() / "models"


def model_folders() -> list[Path]:
    """In order of precedence. UAVDET_MODELS may name several folders, as PATH does."""
    named = os.environ.get("UAVDET_MODELS", "").split(os.pathsep)
    folders = [Path(folder).expanduser() for folder in named if folder]
    return [*folders, user_models_dir(), share_dir() / "models"]


def installed_models() -> dict[str, Path]:
    """The file in force for each variant that has one."""
    return {
        variant: path
        for variant in VARIANTS
        for folder in reversed(model_folders())
        if (path := folder / f"{variant}.onnx").is_file()
    }


def find_model(variant: str) -> Path:
    if variant not in VARIANTS:
        raise UavdetError(f"there is no variant {variant!r}; choose from {', '.join(VARIANTS)}")
    installed = installed_models()
    if variant not in installed:
        raise UavdetError(
            f"{variant} has no model installed (installed: {', '.join(installed) or 'none'}); "
            f"run `uavdet-train fit {variant} DATA && uavdet-train export runs/{variant} DATA "
            f"--install`, or copy {variant}.onnx to {user_models_dir()}"
        )
    return installed[variant]
