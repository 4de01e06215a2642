import json
import subprocess

import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.model.catalogue import find_model
from uavdet_ros.model.model_file import ModelFile
from uavdet_train.recipes import Recipe, changed


def uavdet_train(*arguments):
    return subprocess.run(["uavdet-train", *arguments], capture_output=True, text=True)


def test_changes_to_a_recipe_take_the_type_of_their_field():
    recipe = changed(Recipe(), ["rate=1e-3", "mosaic=1", "zoom=0.5,2", "box_loss=eiou", "batch=4"])
    assert recipe == Recipe(rate=0.001, mosaic=1.0, zoom=(0.5, 2.0), box_loss="eiou", batch=4)


@pytest.mark.parametrize(
    "change",
    ["lr=1", "batch=2.5", "batch=0", "crop=100", "zoom=2", "rate=nan", "mosaic=2", "box_loss=giou"],
)
def test_a_bad_change_is_refused_by_name(change):
    with pytest.raises(UavdetError, match=change.partition("=")[0]):
        changed(Recipe(), [change])


@pytest.mark.slow
def test_info_writes_a_variants_size(tmp_path):
    assert uavdet_train("info", "yolov8n", "--json", tmp_path / "size.json").returncode == 0
    size = json.loads((tmp_path / "size.json").read_text())
    assert (size["params_m"], size["gflops"]) == pytest.approx((3.01, 8.1), rel=0.02)


@pytest.mark.slow
def test_a_model_tuned_on_a_users_classes_is_installed_once(sample, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "home"))
    data = tmp_path / "flock"
    for part in ("images", "labels"):
        (data / part).mkdir(parents=True)
    for image in sample.images[:2]:
        (data / "images" / image.path.name).symlink_to(image.path)
        (data / "labels" / f"{image.path.stem}.txt").write_text("1 0.5 0.5 0.1 0.1\n")
    (data / "classes.txt").write_text("sheep\nchèvre\n")
    small = ["--set=crop=64", "--set=batch=2", "--set=epochs=1", "--set=input_size=320"]

    fitted = uavdet_train("fit", "uavdet-n", data, "--from=uavdet-n", f"--out={tmp_path}", *small)
    assert fitted.returncode == 0, fitted.stderr
    exported = uavdet_train("export", tmp_path, data, "--install")
    assert exported.returncode == 0, exported.stderr
    assert ModelFile.load(find_model("uavdet-n")).info.class_names == ("sheep", "chèvre")

    again = uavdet_train("export", tmp_path, data, "--install")
    assert again.returncode == 1
    assert again.stderr.splitlines() == [
        f"uavdet-train: {find_model('uavdet-n')} exists already; add --force to replace it"
    ]
