import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled_sets import write_files
from PIL import Image

from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError

CAR = "20,10,40,30,1,4,0,0"
YOLO_CAR = "1 0.2 0.25 0.2 0.3"
BOX = [[20, 10, 60, 40]]


def coco(annotations=({},), **image):
    row = {"image_id": 7, "category_id": 9, "bbox": [20, 10, 40, 30]}
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "a.jpg", **image}],
            "categories": [{"id": 9, "name": "car"}, {"id": 2, "name": "person"}],
            "annotations": [{**row, **changes} for changes in annotations],
        }
    )


def visdrone(root, text):
    return read_labelled(write_files(root, {"images/a.jpg": None, "annotations/a.txt": text}))


LAYOUTS = {
    "visdrone": {"images/a.JPG": None, "annotations/a.txt": CAR},
    "visdrone splits": {
        "VisDrone2019-DET-val/images/a.jpg": None,
        "VisDrone2019-DET-val/annotations/a.txt": CAR,
        "VisDrone2019-DET-train/annotations/b.txt": "",
    },
    "dota": {
        "images/a.png": None,
        "labelTxt/a.txt": "imagesource:x\ngsd:null\n30 10 60 20 50 40 20 30 car 0",
    },
    "yolo": {
        "data.yaml": "path: /gone\nval: images/val\nnames: {0: no, 1: car}",
        "images/val/a.jpg": None,
        "labels/val/a.txt": YOLO_CAR,
    },
    "yolo from roboflow": {
        "data.yaml": "val: ../valid/images\nnames: [person, car]",
        "valid/images/a.jpg": None,
        "valid/labels/a.txt": YOLO_CAR,
    },
    "yolo list of polygons": {
        "set.yml": "val: val.txt\nnames: [person, car]",
        "val.txt": "./images/a.jpg\n",
        "images/a.jpg": None,
        "labels/a.txt": "1 0.1 0.1 0.3 0.2 0.2 0.4",
    },
    "yolo from labelImg": {"classes.txt": "person\ncar\n", "a.jpg": None, "a.txt": YOLO_CAR},
    "yolo from Label Studio": {
        "classes.txt": "person\ncar\n",
        "images/a.jpg": None,
        "labels/a.txt": YOLO_CAR,
    },
    "coco": {
        "annotations/instances_val2017.json": coco(),
        "annotations/instances_train2017.json": coco([]),
        "annotations/captions_val2017.json": "{}",
        "val2017/a.jpg": None,
    },
    "coco from roboflow": {"valid/_annotations.coco.json": coco(), "valid/a.jpg": None},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("saved_on_windows", [False, True])
def test_every_layout_gives_the_same_box(tmp_path, layout, saved_on_windows):
    files = LAYOUTS[layout]
    if saved_on_windows:
        files = {k: v and "\ufeff" + f"{v}\n\n".replace("\n", "\r\n") for k, v in files.items()}
    data = read_labelled(write_files(tmp_path, files))
    (image,) = data.images
    assert (image.width, image.height, data.problems) == (200, 100, ())
    np.testing.assert_allclose(image.xyxy, BOX, atol=1e-4)
    assert data.class_names[image.classes[0]] == "car"


def test_ignored_regions_are_kept_and_others_are_not(tmp_path):
    (image,) = visdrone(tmp_path, f"{CAR},\n0,0,50,60,0,0,0,0\n5,5,9,9,0,11,0,0").images
    assert image.xyxy.tolist() == BOX
    assert image.ignored_xyxy.tolist() == [[0, 0, 50, 60]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,1,5,0,1,4,0,0", "no area"),
        ("1,1,5,5,1,12,0,0", "class 12"),
        ("1,1,nan,5,1,4,0,0", "not a number"),
        ("1;1;5;5;1;4;0;0", "expected x,y,w,h"),
        ("x,y,w,h,score,class", "could not convert"),
    ],
)
def test_a_bad_row_is_reported_by_file_and_line(tmp_path, row, cause):
    data = visdrone(tmp_path, f"{CAR}\n\n{row}\n")
    (problem,) = data.problems
    assert problem.startswith(f"{tmp_path}/annotations/a.txt:3: ") and cause in problem
    assert data.images[0].xyxy.tolist() == BOX


def test_unpaired_and_unreadable_files_are_reported_and_an_empty_one_is_fine(tmp_path):
    files = {"images/b.jpg": None, "annotations/b.txt": "", "images/c.jpg": None}
    write_files(tmp_path, {**files, "images/d.jpg": "?", "annotations/d.txt": CAR})
    data = visdrone(tmp_path, CAR)
    assert [len(image.xyxy) for image in data.images] == [1, 0]
    assert ["c.jpg: has no label" in data.problems[0], "d.jpg" in data.problems[1]] == [True, True]


def test_a_rotated_photograph_has_its_upright_size(tmp_path):
    write_files(tmp_path, LAYOUTS["yolo from labelImg"])
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200)).save(tmp_path / "a.jpg", exif=exif)
    np.testing.assert_allclose(read_labelled(tmp_path).images[0].xyxy, BOX, atol=1e-4)


def test_coco_keeps_its_ids_and_crowds_and_reports_bad_annotations(tmp_path):
    text = coco([{}, {"iscrowd": 1}, {"category_id": 3}, {"bbox": None}])
    data = read_labelled(write_files(tmp_path, {"a.json": text, "images/a.jpg": None}) / "a.json")
    (image,) = data.images
    assert (image.coco_id, data.coco_category_ids) == (7, (2, 9))
    assert (len(image.xyxy), image.ignored_classes.tolist()) == (1, [1])
    assert [problem.split(": ")[1] for problem in data.problems] == [
        "annotations[2]",
        "annotations[3]",
    ]


def test_the_split_is_chosen_and_a_missing_one_is_never_replaced(tmp_path):
    for split, count in (("train", 2), ("val", 1)):
        visdrone(tmp_path / f"set-{split}", f"{CAR}\n" * count)
    assert len(read_labelled(tmp_path, "train").images[0].xyxy) == 2
    assert len(read_labelled(tmp_path).images[0].xyxy) == 1
    with pytest.raises(UavdetError, match="no single test split; give one of set-val, set-train"):
        read_labelled(tmp_path, "test")


@pytest.mark.parametrize(("place", "value"), [(8, 1), (10, 9)], ids=["password", "Deflate64"])
def test_a_zip_that_cannot_be_unpacked_here_is_called_that(tmp_path, place, value):
    write_files(tmp_path / "set", {"a.txt": YOLO_CAR})
    archive = Path(shutil.make_archive(str(tmp_path / "set"), "zip", tmp_path / "set"))
    data = bytearray(archive.read_bytes())
    data[data.rindex(b"PK\1\2") + place] = value
    archive.write_bytes(data)
    with pytest.raises(UavdetError, match="unpack it"):
        read_labelled(archive)


@pytest.mark.parametrize(
    ("folder", "row"), [("annotations", CAR), ("labelTxt", "1 1 9 1 9 9 1 9 ship 0")]
)
def test_images_in_sub_folders_are_read_with_their_own_labels(tmp_path, folder, row):
    files = {"images/a.jpg": None, "images/day/a.jpg": None, f"{folder}/a.txt": ""}
    files |= {f"{folder}/day/a.txt": row, f"{folder}/night/a.txt": row}
    data = read_labelled(write_files(tmp_path, files))
    assert [len(image.xyxy) for image in data.images] == [0, 1]
    assert data.problems == (f"{tmp_path}/{folder}/night/a.txt: has no image",)


_NAME = "red\xa0car "
_CORNERS = "<xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax>"
_VOC = f"<annotation><object><name>{_NAME}</name><bndbox>{_CORNERS}</bndbox></object></annotation>"
_BOX = f'<box label="{_NAME}" xtl="1" ytl="1" xbr="9" ybr="9"/>'


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": f"names: ['{_NAME}']\nval: .", "a.txt": "0 .5 .5 .1 .1"},
        {"classes.txt": _NAME, "a.txt": "0 .5 .5 .1 .1"},
        {"a.xml": _VOC},
        {"val.xml": f'<annotations><image name="a.jpg">{_BOX}</image></annotations>'},
    ],
)
def test_the_spaces_in_a_class_name_are_plain_ones_in_every_format(tmp_path, files):
    data = read_labelled(write_files(tmp_path, {"a.jpg": None, **files}))
    assert (data.class_names, len(data.images[0].xyxy)) == (("red car",), 1)


def test_an_official_zip_is_read_as_its_folder_is(tmp_path):
    name = "VisDrone2019-DET-val"
    visdrone(tmp_path / name, CAR)
    archive = shutil.make_archive(str(tmp_path / "zips" / name), "zip", tmp_path, name)
    for path in (archive, tmp_path / "zips"):
        assert read_labelled(path).images[0].xyxy.tolist() == BOX


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.jpg": None}, "not a labelled data set"),
        ({"val.zip": "half"}, "not a whole zip"),
        ({"images/a.jpg": None, "annotations/a.txt": f"{CAR} é".encode("latin-1")}, "not UTF-8"),
        ({"images/a.jpg": None, "annotations/a.txt": YOLO_CAR}, "a.txt:1: expected"),
        ({"images/a.jpg": None, "labels/a.txt": YOLO_CAR}, "no class names"),
        ({"classes.txt": "a\nb", "a.jpg": None, "a.txt": "1 40 25 40 30"}, "not fractions"),
        ({"data.yaml": "names: [a, '']"}, "a class cannot be named ''"),
        ({"data.yaml": "names: [a]\nval: v.txt", "v.txt": ""}, "no image in that split"),
        ({"data.yaml": "names: [a"}, "not valid YAML"),
        ({"data.yaml": "names: [a]\ntrain: x"}, "has no `val`"),
        ({"a.json": '{"annotations": '}, "not valid JSON"),
        ({"a.json": '{"annotations": []}'}, "not a COCO label file"),
        ({"a.json": coco(width=400, height=200), "a.jpg": None}, "was labelled at"),
    ],
)
def test_a_set_that_cannot_be_used_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(UavdetError, match=cause) as refused:
        read_labelled(write_files(tmp_path, files))
    assert "\n" not in str(refused.value)


def test_real_sets_are_read_whole(shared_data):
    val, dota = read_labelled(shared_data / "visdrone"), read_labelled(shared_data / "dota")
    assert (len(val.images), sum(len(image.xyxy) for image in val.images)) == (146, 10_981)
    assert [len(image.xyxy) for image in dota.images] == [536, 64]
    assert len(dota.class_names) == 15 and val.problems == dota.problems == ()
