"""The models' names, and where their model files are looked for."""

import os
import re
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
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.-]{0,63}")


def user_models_dir() -> Path:
    """Where `uavdet-train export --name` puts models."""
    return data_dir() / "models"


def model_folders() -> list[Path]:
    """In order of precedence. UAVDET_MODELS may name several folders, as PATH does."""
    named = os.environ.get("UAVDET_MODELS", "").split(os.pathsep)
    folders = [Path(folder).expanduser() for folder in named if folder]
    return [*folders, user_models_dir(), share_dir() / "models"]


def installed_models() -> dict[str, Path]:
    """The file in force for each variant that has one, and then for each model of the user's."""
    found = {
        path.stem: path
        for folder in reversed(model_folders())
        for path in sorted(folder.glob("*.onnx"))
        if _NAME.fullmatch(path.stem) and path.is_file()
    }
    return {name: found[name] for name in (*VARIANTS, *found) if name in found}


def model_names() -> list[str]:
    return list(dict.fromkeys([*VARIANTS, *installed_models()]))


def find_model(variant: str) -> Path:
    installed = installed_models()
    if variant in installed:
        return installed[variant]
    if variant not in VARIANTS:
        raise UavdetError(
            f"there is no variant {variant!r}; choose from {', '.join(model_names())}, "
            f"or copy your own model to {user_models_dir()}"
        )
    raise UavdetError(
        f"{variant} has no model installed (installed: {', '.join(installed) or 'none'}); "
        f"run `uavdet-train fit {variant} DATA && uavdet-train export runs/{variant} DATA "
        f"--install`, or copy {variant}.onnx to {user_models_dir()}"
    )


def replaces_shipped(path: Path) -> str | None:
    """Return a warning if this is an installed model of the user's with a shipped one's name."""
    shipped = share_dir() / "models" / path.name
    if not (shipped.is_file() and path.parent.resolve() == user_models_dir().resolve()):
        return None
    return (
        f"your {path} runs in place of the shipped {path.stem}; "
        "to use both, rename yours and give its new name as the variant"
    )


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name == "auto" or name.endswith(".onnx"):
        raise UavdetError(
            f"a model cannot be named {name!r}; give a name such as my-thermal, other than auto: "
            "a letter, then up to 63 letters, digits, dots, dashes and underscores, with no .onnx"
        )


def install_path(name: str, over_shipped: bool = False) -> Path:
    """Where to write a model so that `variant:=name` finds it."""
    check_name(name)
    *named, own, shipped = (folder / f"{name}.onnx" for folder in model_folders())
    if shipped.is_file() and not over_shipped:
        raise UavdetError(
            f"{name} is a shipped model, and yours would run in its place, even by default; give "
            f"yours a name with --name NAME, or replace it with --name {name} --force"
        )
    if other := next((p for p in named if p.is_file() and p.resolve() != own.resolve()), None):
        raise UavdetError(f"UAVDET_MODELS would find {other} first; give another --name")
    return own
