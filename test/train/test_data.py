import functools
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import cv2
import numpy as np
import pytest
from labelled_sets import write_files

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.frame import Frame
from uavdet_train.data.download import ARCHIVES, download_visdrone
from uavdet_train.data.frames import read_frames
from uavdet_train.data.pack import read_data, write_pack
from uavdet_train.data.splits import train_and_val
from uavdet_train.data.store import load_rgb
from uavdet_train.data.summary import summarise


def test_a_pack_is_smaller_and_holds_the_same_pictures_and_labels(sample, tmp_path):
    write_pack(sample, tmp_path / "pack")
    packed = read_data(tmp_path / "pack", "train")
    assert packed.class_names == sample.class_names
    sizes = [sum(image.path.stat().st_size for image in data.images) for data in (packed, sample)]
    assert sizes[0] < 0.7 * sizes[1]
    for small, image in zip(packed.images, sample.images, strict=True):
        scale = image.width / small.width
        np.testing.assert_allclose(small.xyxy * scale, image.xyxy, atol=0.6)
        np.testing.assert_allclose(small.ignored_xyxy * scale, image.ignored_xyxy, atol=0.6)
        assert np.array_equal(small.classes, image.classes)
        assert np.abs(load_rgb(small, 480).astype(int) - load_rgb(image, 480)).mean() < 3
    with pytest.raises(UavdetError, match="exists already"):
        write_pack(sample, tmp_path / "pack")


def test_dota_is_cut_into_tiles_that_hold_every_object_at_its_own_scale(shared_data, tmp_path):
    dota = read_labelled(shared_data / "dota")
    write_pack(dota, tmp_path / "tiles", tile=512)
    tiles = read_data(tmp_path / "tiles", "train").images
    assert {(tile.width, tile.height) for tile in tiles} == {(512, 512)}
    for image in dota.images:
        whole, found = load_rgb(image), []
        for tile in (tile for tile in tiles if tile.path.name.startswith(image.path.stem)):
            x, y = map(int, tile.path.stem.split("-")[1:])
            assert np.abs(load_rgb(tile).astype(int) - whole[y : y + 512, x : x + 512]).mean() < 4
            found.append(np.add(tile.xyxy, (x, y, x, y)))
        boxes = image.xyxy.clip(0, [image.width, image.height] * 2)
        small = boxes[(boxes[:, 2:] - boxes[:, :2]).max(1) < 100]
        assert np.abs(small[:, None] - np.concatenate(found)).max(2).min(1).max() < 0.1


def test_a_set_with_one_split_is_scored_on_clips_that_it_does_not_train_on(shared_data):
    parts = train_and_val(shared_data / "visdrone/train-sample", None)
    train, val = ({image.path.name[:7] for image in part.images} for part in parts)
    assert val
    assert not train & val
    assert sum(len(part.images) for part in parts) == 96


def test_a_validation_split_that_is_named_but_missing_is_an_error(tmp_path):
    write_files(tmp_path, {"images/train/a.jpg": None, "labels/train/a.txt": "0 .5 .5 .2 .2"})
    (tmp_path / "data.yaml").write_text("train: images/train\nnames: [car]\n")
    assert len(train_and_val(tmp_path, None)[0].images) == 1
    (tmp_path / "data.yaml").write_text("train: images/train\nval: images/valid\nnames: [car]\n")
    with pytest.raises(UavdetError, match="images/valid does not exist"):
        train_and_val(tmp_path, None)


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_trainer_sees_a_16_bit_image_as_the_detector_does(tmp_path, name, channels):
    counts = np.random.default_rng(0).integers(7400, 7900, (48, 64, *channels), np.uint16)
    cv2.imwrite(str(tmp_path / name), counts)
    seen = np.empty((48, 64, 3), np.uint8)
    Frame(counts, "bgr" if channels else "mono").resize_into(seen)
    assert np.ptp(seen) == 255
    assert np.array_equal(load_rgb(read_frames(tmp_path).images[0]), seen)


def test_the_summary_counts_classes_and_names_bad_lines(sample, sample_folder, tmp_path):
    folder = shutil.copytree(sample_folder, tmp_path / "set")
    labels = min((folder / "annotations").iterdir())
    labels.write_text("1,2,three\n" + labels.read_text())
    lines = summarise(read_labelled(folder)).splitlines()
    cars = sum((image.classes == 3).sum() for image in sample.images)
    assert ["car", str(cars)] in [line.split()[:2] for line in lines]
    assert f"{labels}:1" in lines[-1]


@pytest.fixture
def mirror(tmp_path):
    (tmp_path / "served").mkdir()
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield tmp_path / "served", f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_downloaded_archives_are_trained_on_and_a_broken_one_is_not_kept(
    mirror, sample_folder, tmp_path
):
    served, url = mirror
    shutil.make_archive(served / ARCHIVES[0].removesuffix(".zip"), "zip", sample_folder)
    (served / ARCHIVES[1]).write_text("<html>sign in</html>")
    with pytest.raises(UavdetError, match="cannot fetch"):
        download_visdrone(tmp_path / "data", url)
    assert [file.name for file in (tmp_path / "data").iterdir()] == [ARCHIVES[0]]

    shutil.copy(served / ARCHIVES[0], served / ARCHIVES[1])
    download_visdrone(tmp_path / "data", url)
    assert [len(part.images) for part in train_and_val(tmp_path / "data", None)] == [6, 6]


def test_splits_that_list_only_their_own_classes_are_matched_by_name(tmp_path):
    corners = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for split, names in (("train", ("bus", "car")), ("valid", ("Car", "dog"))):
        things = "".join(f"<object><name>{name}</name>{corners}</object>" for name in names)
        labels = f"<annotation>{things}</annotation>"
        write_files(tmp_path / split, {"a.jpg": None, "a.xml": labels})
    train, val = train_and_val(tmp_path, None)
    assert train.class_names == val.class_names == ("bus", "car")
    assert (val.images[0].classes.tolist(), len(val.images[0].ignored_xyxy)) == ([1], 1)
    assert val.problems == ("valid: its class dog is not one to train on",)
