import json
import re
import subprocess

import pytest
from labelled_sets import write_files

from uavdet_ros.backends.choice import Choice, resolve
from uavdet_ros.errors import UavdetError
from uavdet_ros.model.catalogue import find_model
from uavdet_train.recipes import Recipe, changed
from uavdet_train.weights import load_weights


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
def test_a_model_tuned_on_a_users_classes_is_installed_once_by_its_own_name(
    sample, tmp_path, monkeypatch
):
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
    shipped = find_model("uavdet-n")
    nameless = uavdet_train("export", tmp_path, data, "--install", "--force")
    assert (nameless.returncode, "--name NAME" in nameless.stderr) == (1, True)
    exported = uavdet_train("export", tmp_path, data, "--name=flock")
    assert exported.returncode == 0, exported.stderr
    info = resolve(Choice(variant="flock")).model.info
    assert (info.variant, info.class_names) == ("flock", ("sheep", "chèvre"))
    assert find_model("uavdet-n") == shipped

    again = uavdet_train("export", tmp_path, data, "--name=flock")
    assert again.returncode == 1
    assert again.stderr.splitlines() == [
        f"uavdet-train: {find_model('flock')} exists already; add --force to replace it"
    ]


@pytest.mark.slow
def test_several_sets_and_a_teacher_give_weights_that_can_be_averaged(
    sample, sample_folder, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    write_files(tmp_path, {"sea/a.jpg": None})
    small = ["--set=crop=64", "--set=batch=4", "--set=epochs=1", "--set=input_size=320"]
    sets = [sample_folder, sample.images[0].path, f"--empty={tmp_path}/sea", "--share=sea=0.25"]
    options = ["--teacher=uavdet-n", "--set=distil=0", "--from=uavdet-n", f"--out={tmp_path}/run"]
    fitted = uavdet_train("fit", "uavdet-n", *sets, *options, *small)
    assert fitted.returncode == 0, fitted.stderr
    assert "sea (empty): 1 images to train on, 0 to score on, 25% of the crops" in fitted.stderr

    mean = tmp_path / "mean.safetensors"
    averaged = uavdet_train("average", "uavdet-n", tmp_path / "run", f"--out={mean}")
    assert averaged.returncode == 0, averaged.stderr
    assert "1 images, model-labelled; sea, " in load_weights(mean)[1].training_data
    assert "exists already" in uavdet_train("average", "uavdet-n", f"--out={mean}").stderr


@pytest.mark.slow
def test_a_mean_is_scored_on_each_set_that_is_given(shared_data, sample, tmp_path):
    files = {"data.yaml": "train: images/train\nval: images/val\nnames: [person]\n"}
    for split, image in zip(("train", "val"), sample.images, strict=False):
        files[f"images/{split}/{image.path.name}"] = image.path.read_bytes()
        files[f"labels/{split}/{image.path.stem}.txt"] = "0 0.5 0.5 0.9 0.9\n"
    town, walkers = shared_data / "visdrone/train-sample", write_files(tmp_path / "walkers", files)
    command = ["average", "uavdet-n", f"--out={tmp_path}/mean.safetensors"]

    alone = uavdet_train(*command, f"--data={walkers}")
    assert (alone.returncode, "the first set first" in alone.stderr) == (1, True)
    both = uavdet_train(*command, f"--data={town}", f"--data={walkers}")
    assert both.returncode == 0, both.stderr
    scores = [float(number) for number in re.findall(r"ap50/\D+ ([\d.]+)", both.stderr)]
    assert len(scores) == 2 and scores[0] > 20 and scores[1] == 0
