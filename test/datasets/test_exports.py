"""Label sets as CVAT, Label Studio, Roboflow and Windows write them."""

import json
import zipfile

import numpy as np
import pytest
from labelled_sets import labelled, write_files
from PIL import Image

from uavdet_ros.datasets.labelled import LabelledSet, NoSuchSplit
from uavdet_ros.datasets.predictions import read_predictions
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError
from uavdet_ros.evaluation.classes import ClassMap, ClassRules

BOX = [[20, 10, 60, 40]]
CAR = "1 0.2 0.25 0.2 0.3"
NAMES = "names: [person, car]\n"
# The box that becomes BOX when it is turned by a quarter about its centre.
UNTURNED = {"xmin": 25, "ymin": 5, "xmax": 55, "ymax": 45}


def yolo(row, more=""):
    return {"data.yaml": f"{NAMES}train: images\n{more}", "images/a.jpg": None, "labels/a.txt": row}


def coco(*names, size=(200, 100), categories=({"id": 1, "name": "car"},), **changes):
    images = [
        {"id": number, "file_name": name, "width": size[0], "height": size[1]}
        for number, name in enumerate(names)
    ]
    box = {"image_id": 0, "category_id": 1, "bbox": [20, 10, 40, 30], **changes}
    return json.dumps({"images": images, "categories": categories, "annotations": [box]})


def coco_set(name="a.jpg", **changes):
    return {"result.json": coco(name, **changes), "images/a.jpg": None}


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc(extra="", size=(200, 100), **corners):
    box = tags(**{"xmin": 20, "ymin": 10, "xmax": 60, "ymax": 40, **corners})
    thing = tags(name="car", bndbox=box) + extra
    return tags(annotation=tags(size=tags(width=size[0], height=size[1]), object=thing))


def attribute(name, value):
    return tags(attributes=tags(attribute=tags(name=name, value=value)))


def cvat(shape, name="a.jpg", subset=""):
    labels = "".join(tags(label=tags(name=each)) for each in ("person", "car"))
    image = f'<image name="{name}" {subset} width="200" height="100">{shape}</image>'
    return tags(annotations=tags(meta=tags(job=tags(labels=labels))) + image)


def cvat_set(shape):
    return {"annotations.xml": cvat(shape), "images/a.jpg": None}


def studio(value=None, image="/data/upload/3/0a1b2c3d-a.jpg", key="annotations", **facts):
    value = value or {"x": 10, "y": 10, "width": 20, "height": 30, "rectanglelabels": ["car"]}
    result = {"original_width": 200, "original_height": 100, "value": value, **facts}
    task = {"data": {"image": image}, key: [{"result": [result]}]}
    return {"project-3.json": json.dumps([task]), "images/a.jpg": None}


CVAT_BOX = '<box label="car" xtl="20" ytl="10" xbr="60" ybr="40"/>'
ROBOFLOW = [
    {"id": 0, "name": "things", "supercategory": "none"},
    {"id": 1, "name": "car", "supercategory": "things"},
]
EXPORTS = {
    "cvat yolo 1.1": {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\nbackup = backup/",
        "obj.names": "person\ncar\n",
        "train.txt": "data/obj_train_data/day 1/a.jpg\n",
        "obj_train_data/day 1/a.jpg": None,
        "obj_train_data/day 1/a.txt": CAR,
    },
    **{
        f"cvat ultralytics, subset {subset}": {
            "data.yaml": f"{NAMES}path: .\n{subset}: {subset}.txt",
            f"{subset}.txt": f"data/images/{subset}/a.jpg",
            f"images/{subset}/a.jpg": None,
            f"labels/{subset}/a.txt": CAR,
        }
        for subset in ("train", "Train", "harbour")
    },
    "list of images": {**yolo(CAR), "data.yaml": f"{NAMES}train: [images/a.jpg]"},
    "track id": yolo(f"{CAR} 0"),
    "large track id": yolo(f"{CAR} 17"),
    "oriented corners": yolo("1 0.15 0.1 0.3 0.2 0.25 0.4 0.1 0.3"),
    "oriented corners and track id": yolo("1 0.15 0.1 0.3 0.2 0.25 0.4 0.1 0.3 4"),
    "keypoints of two values": yolo(f"{CAR} 0.9 0.9 0.8 0.8", "kpt_shape: [2, 2]"),
    "keypoints and track id": yolo(f"{CAR} 0.9 0.9 1 5", "kpt_shape: [1, 3]"),
    "keypoints with no kpt_shape": yolo(f"{CAR} 0.9 0.9 2 0.0 0.0 0"),
    "decimal commas": yolo(CAR.replace(".", ",")),
    "windows folder": {**yolo(CAR), "data.yaml": f"{NAMES}path: D:\\set\ntrain: .\\images"},
    "windows list": {
        "Data.YAML": f"{NAMES}train: C:\\Users\\me\\set\\train.txt",
        "train.txt": "C:\\Users\\me\\set\\images\\train\\a.jpg",
        "Images/Train/A.JPG": None,
        "Labels/train/a.TXT": CAR,
    },
    "another machine's folder": {
        "data.yaml": f"{NAMES}train: /content/set-1/train/images",
        "train/images/a.jpg": None,
        "train/labels/a.txt": CAR,
    },
    "hidden files": {
        **yolo(CAR),
        "images/._a.jpg": "?",
        "images/.ipynb_checkpoints/a-checkpoint.jpg": None,
        "images/__MACOSX/b.jpg": None,
        "labels/.ipynb_checkpoints/a-checkpoint.txt": CAR,
        "._data.yaml": "?",
    },
    "accents from macOS": {"classes.txt": "a\ncar", "e\u0301.jpg": None, "\u00e9.txt": CAR},
    "roboflow darknet": {
        "README.roboflow.txt": "1 image",
        "train/_darknet.labels": "person\ncar",
        "train/a.jpg": None,
        "train/a.txt": CAR,
    },
    "label studio yolo": {
        "classes.txt": "car\nperson\n",
        "notes.json": '{"categories": [{"id": 1, "name": "car"}, {"id": 0, "name": "person"}]}',
        "images/a b.jpg": None,
        "labels/0a1b2c3d-a%20b.txt": CAR,
    },
    "cvat coco": {
        "annotations/instances_day_1.json": coco(
            "a.jpg", bbox=[25, 5, 30, 40], attributes={"rotation": 90.0, "track_id": 3}
        ),
        "images/day_1/a.jpg": None,
    },
    "coco polygon": coco_set(bbox=[], segmentation=[[20, 10, 60, 20, 30, 40]]),
    "coco with certain scores": coco_set(score=1.0),
    "coco from windows": coco_set("images\\A.JPG"),
    "coco from a server": coco_set("../../label-studio/media/upload/3/0a1b2c3d-a.jpg"),
    "coco with nested images": {"result.json": coco("a.jpg"), "images/day/a.jpg": None},
    "roboflow coco": {
        "train/_annotations.coco.json": coco("a.jpg", categories=ROBOFLOW),
        "train/a.jpg": None,
    },
    "cvat voc": {
        "Annotations/day/a.xml": voc(attribute("rotation", "270.0"), **UNTURNED),
        "JPEGImages/day/a.jpg": None,
        "ImageSets/Main/Train.txt": "day\\a\n",
        "labelmap.txt": "background:0,0,0::\n",
    },
    "label studio voc": {"Annotations/0a1b2c3d__a.xml": voc(), "images/a.jpg": None},
    "voc with decimal commas": {"a.xml": voc(xmin="20,0", size=(0, 0)), "a.jpg": None},
    "rolabelimg": {
        "a.xml": voc(tags(robndbox=tags(cx=40, cy=25, w=30, h=40, angle=np.pi / 2)), xmin=""),
        "a.jpg": None,
    },
    "cvat box": cvat_set(CVAT_BOX + '<tag label="person"/>'),
    "cvat turned box": cvat_set(
        '<box label="car" xtl="25" ytl="5" xbr="55" ybr="45" rotation="90"/>'
    ),
    "cvat polygon": cvat_set('<polygon label="car" points="20,10;60,20;30,40"/>'),
    "cvat ellipse": cvat_set(
        '<ellipse label="car" cx="40" cy="25" rx="15" ry="20" rotation="90"/>'
    ),
    "cvat mask": cvat_set('<mask label="car" rle="0" left="20" top="10" width="40" height="30"/>'),
    "cvat frames": {
        "annotations.xml": cvat(CVAT_BOX, "frame_000000", 'subset="Train"'),
        "images/Train/frame_000000.PNG": None,
    },
    "label studio json": studio(score=0.4),
    "label studio local file": studio(image="/data/local-files/?d=shots%5Ca.jpg"),
    "label studio turned": studio(
        {"x": 30, "y": 10, "width": 15, "height": 40, "rotation": 90, "rectanglelabels": ["car"]}
    ),
    "label studio polygon": studio(
        {"points": [[10, 10], [30, 20], [15, 40]], "polygonlabels": [" car "]}
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_export_gives_the_same_box(tmp_path, export, encoding):
    files = {k: v and v.replace("\n", "\r\n").encode(encoding) for k, v in EXPORTS[export].items()}
    data = read_labelled(write_files(tmp_path, files), "train")
    (image,) = data.images
    assert data.problems == ()
    np.testing.assert_allclose(image.xyxy, BOX, atol=1e-4)
    assert data.class_names[image.classes[0]] == "car"
    assert "things" not in data.class_names


def test_a_box_turned_by_an_eighth_gives_the_box_around_its_corners(tmp_path):
    files = coco_set(bbox=[80, 40, 40, 20], attributes={"rotation": 45})
    reach = 30 * 0.5**0.5
    expected = [[100 - reach, 50 - reach, 100 + reach, 50 + reach]]
    np.testing.assert_allclose(
        read_labelled(write_files(tmp_path, files)).images[0].xyxy, expected, 1e-6
    )


def test_a_parent_category_that_has_boxes_is_a_class(tmp_path):
    files = coco_set(categories=ROBOFLOW, category_id=0)
    assert read_labelled(write_files(tmp_path, files)).class_names == ("things", "car")


def test_an_archive_with_backslashes_and_macos_folders_is_read(tmp_path):
    files = write_files(tmp_path / "set", yolo(CAR))
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for name in yolo(CAR):
            archive.write(files / name, f"set/{name}".replace("/", "\\"))
        archive.writestr("__MACOSX/set/._data.yaml", "?")
    np.testing.assert_allclose(
        read_labelled(tmp_path / "export.zip", "train").images[0].xyxy, BOX, 1e-6
    )


PREDICTIONS = {
    "yolo": yolo(f"{CAR}\n{CAR} 0.83"),
    "yolo tracks": yolo(f"{CAR} 0.83 2"),
    "yolo corners": yolo("1 0.15 0.1 0.3 0.2 0.25 0.4 0.1 0.3 0.83"),
    "yolo keypoints": yolo(f"{CAR} 0.9 0.9 0.7 0.83", "kpt_shape: [1, 3]"),
    "visdrone": {"images/a.jpg": None, "annotations/a.txt": "20,10,40,30,0.83,4,-1,-1"},
    "visdrone as yolo": yolo("20,10,40,30,0.83,1,-1,-1"),
    "dota": {"images/a.jpg": None, "labelTxt/a.txt": "30 10 60 20 50 40 20 30 ship 0.83"},
    "coco": coco_set(score=0.83),
    "coco attribute": coco_set(attributes={"Confidence": "0.83"}),
    "coco results": {"a.json": '[{"image_id": 1, "category_id": 1, "score": 0.83}]'},
    "voc": {"a.xml": voc(tags(confidence=83)), "a.jpg": None},
    "cvat": cvat_set(CVAT_BOX.replace("/>", '><attribute name="score">0.83</attribute></box>')),
    "label studio": studio(key="predictions"),
}


@pytest.mark.parametrize("kind", PREDICTIONS)
def test_scored_predictions_are_not_truth(tmp_path, kind):
    with pytest.raises(UavdetError, match="scored predictions, not true labels"):
        read_labelled(write_files(tmp_path, PREDICTIONS[kind]), "train", needs_boxes=False)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({**yolo(CAR), "images/a.png": None}, "ambiguous"),
        ({**yolo(CAR), "labels/0a1b2c3d-a.txt": CAR}, "ambiguous"),
        ({**coco_set(), "result.json": coco("day/a.jpg", "night/a.jpg")}, "ambiguous"),
        ({**coco_set("A.jpg"), "images/a.JPG": None}, "ambiguous"),
        (
            {"a.json": coco("D:\\a.jpg"), "images/1/a.jpg": None, "images/2/a.jpg": None},
            "ambiguous",
        ),
        ({"annotations/instances_train.json": coco("a.jpg"), "images/val/a.jpg": None}, "none of"),
        ({**yolo(CAR), "data.yaml": f"{NAMES}train: train/images"}, "train/images does not exist"),
        ({"classes.txt": "a\nb", "labels/a.txt": CAR}, "has no images; export them too"),
        ({"classes.txt": "", "a.jpg": None, "a.txt": CAR}, "classes.txt is empty"),
        (coco_set(categories=[{"id": 1, "name": None}]), "cannot be named None"),
        (yolo(f"{CAR} 0.83 1"), "a triangle, or a box with a score"),
        (yolo(f"{CAR} 0.5 0.5", "kpt_shape: [2, 3]"), "6 values of `kpt_shape`"),
        (coco_set(bbox=[20, 10, 40, 30, 0.5]), "a rotation"),
        ({"a.xml": voc(xmax="1,200"), "a.jpg": None}, "decimals or thousands"),
        ({"a.xml": voc(size=(400, 200)), "a.jpg": None}, "was labelled at 400x200"),
        (cvat_set('<skeleton label="car"/>'), "skeleton is not read"),
        ({"annotations.xml": "<annotations><track/></annotations>"}, "CVAT for video"),
        (studio(image_rotation=90), "image_rotation"),
        (studio({"x": 1, "y": 1}, type="keypointlabels"), "keypointlabels are not read"),
        ({"a.json": '[{"image": "a.jpg", "annotation_id": 1}]'}, "JSON-MIN"),
        ({"a.json": '{"imagePath": "a.jpg"}', "b.json": '{"imagePath": "b.jpg"}'}, "LabelMe"),
    ],
)
def test_what_cannot_be_known_is_refused_by_name(tmp_path, files, cause):
    with pytest.raises(UavdetError, match=cause):
        read_labelled(write_files(tmp_path, files), "train")


@pytest.mark.parametrize(
    "files",
    [
        coco_set(size=(100, 200)),
        {"Annotations/a.xml": voc(size=(100, 200)), "images/a.jpg": None},
        studio(original_width=100, original_height=200),
    ],
)
def test_a_size_from_before_the_exif_rotation_is_named(tmp_path, files):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200)).save(write_files(tmp_path, files) / "images/a.jpg", exif=exif)
    with pytest.raises(UavdetError, match="labelled at 100x200, as before an EXIF rotation"):
        read_labelled(tmp_path)


LISTED = {"data.yaml": f"{NAMES}train: train.txt", "train.txt": "images/a.jpg"}


@pytest.mark.parametrize(
    ("files", "missing"),
    [
        ({**yolo(CAR), "labels/b.txt": CAR, "labels/classes.txt": "a"}, "labels/b.txt"),
        ({**yolo(CAR), "labels/night/b.txt": CAR}, "labels/night/b.txt"),
        ({**yolo(CAR), **LISTED, "labels/night/b.txt": CAR}, "labels/night/b.txt"),
        ({"classes.txt": "a\nb", "a.jpg": None, "a.txt": CAR, "b.txt": CAR}, "b.txt"),
        ({**yolo(CAR), "data.yaml": f"{NAMES}train: [images/a.jpg, images/b.jpg]"}, "b.jpg"),
        ({**coco_set(), "result.json": coco("a.jpg", "b.jpg")}, "b.jpg"),
    ],
)
def test_a_label_with_no_image_is_reported(tmp_path, files, missing):
    (problem,) = read_labelled(write_files(tmp_path, files), "train").problems
    assert problem.endswith(f"{missing}: has no image")


def test_the_labels_of_another_listed_split_are_not_reported(tmp_path):
    files = {**yolo(CAR), **LISTED, "images/b.jpg": None, "labels/b.txt": CAR}
    files |= {"images/night/c.jpg": None, "labels/night/c.txt": CAR}
    data = read_labelled(write_files(tmp_path, files), "train")
    assert (len(data.images), data.problems) == (1, ())


def test_a_cvat_projects_subsets_are_its_splits(tmp_path):
    other = '<image name="a.jpg" subset="Validation"/></annotations>'
    xml = cvat(CVAT_BOX, subset='subset="Train"').replace("</annotations>", other)
    images = dict.fromkeys(("images/Train/a.jpg", "images/Validation/a.jpg"))
    write_files(tmp_path, {"annotations.xml": xml, **images})
    for split, folder in (("train", "Train"), ("val", "Validation")):
        (image,) = read_labelled(tmp_path, split, needs_boxes=False).images
        assert image.path.parent.name == folder
    with pytest.raises(NoSuchSplit):
        read_labelled(tmp_path, "test")


def test_predictions_may_have_decimal_commas(tmp_path):
    data = LabelledSet("set", ("person", "car"), (labelled(),))
    write_files(tmp_path, {"a.txt": f"{CAR} 0.5".replace(".", ",")})
    (found,) = read_predictions(tmp_path, data)[1].values()
    np.testing.assert_allclose([*found.xyxy[0], *found.scores], [*BOX[0], 0.5], 1e-6)


def test_classes_are_matched_whatever_their_letter_case():
    truth = LabelledSet(
        "set", ("Person", "Car", "Dog"), (labelled((0, 0, 9, 9, 0), (0, 0, 9, 9, 2)),)
    )
    rules = ClassRules.parse(["PEDESTRIAN=person"], ["PERSON,car"])
    classes = ClassMap(truth, ("pedestrian", "car"), rules)
    assert classes.names == ("Person", "Car", "Dog")
    assert classes.truth(truth.images[0]).classes.tolist() == [0]


def test_classes_that_differ_only_in_letter_case_stay_apart():
    truth = LabelledSet("set", ("a", "A"), (labelled((0, 0, 9, 9, 0), (0, 0, 9, 9, 1)),))
    classes = ClassMap(truth, ("A", "a"), ClassRules.parse([], ["A"]))
    assert classes.truth(truth.images[0]).classes.tolist() == [1]
