import pytest
from labelled_sets import write_files

from uavdet_ros.datasets.labelled import EVERY_CLASS
from uavdet_ros.datasets.readers import read_labelled
from uavdet_ros.errors import UavdetError


def thing(name, xmin=20, extra=""):
    corners = f"<xmin>{xmin}</xmin><ymin>10</ymin><xmax>60.0</xmax><ymax> 40 </ymax>"
    return f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>"


def xml(*objects):
    return f"<annotation>{''.join(objects)}</annotation>"


@pytest.mark.parametrize(
    ("images", "labels"),
    [("JPEGImages/", "Annotations/"), ("images/", "annotations/"), ("", ""), ("valid/", "valid/")],
)
def test_each_layout_gives_the_box(tmp_path, images, labels):
    write_files(tmp_path, {f"{images}a.jpg": None, f"{labels}a.xml": xml(thing("chèvre"))})
    data = read_labelled(tmp_path)
    assert (data.class_names, data.problems) == (("chèvre",), ())
    assert data.images[0].xyxy.tolist() == [[20, 10, 60, 40]]


def test_dont_care_and_difficult_objects_are_ignored_and_parts_are_not_objects(tmp_path):
    hand = thing("hand", 30).replace("object", "part")
    difficult = thing("Car", 22, "<difficult>1</difficult>")
    labels = xml(thing("Person", extra=hand), thing("DontCare", 21), difficult)
    data = read_labelled(write_files(tmp_path, {"a.jpg": None, "a.xml": labels}))
    (image,) = data.images
    assert data.class_names == ("Car", "Person")
    assert (image.xyxy[:, 0].tolist(), image.classes.tolist()) == ([20], [1])
    assert image.ignored_xyxy[:, 0].tolist() == [21, 22]
    assert image.ignored_classes.tolist() == [EVERY_CLASS, 0]


def test_listed_splits_share_their_classes(tmp_path):
    lists = {"train": "a\r\n", "val": "b\n", "trainval": "a\nb\n", "car_train": "a 1\n"}
    files = {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    for stem, name in (("a", "car"), ("b", "bus")):
        files |= {f"JPEGImages/{stem}.jpg": None, f"Annotations/{stem}.xml": xml(thing(name))}
    write_files(tmp_path, files)
    for split, stem in (("train", "a"), ("val", "b")):
        data = read_labelled(tmp_path, split)
        assert [image.path.stem for image in data.images] == [stem]
        assert data.class_names == ("bus", "car")
    with pytest.raises(UavdetError, match="no single test split"):
        read_labelled(tmp_path, "test")


def test_what_is_damaged_is_left_out_and_named(tmp_path):
    files = {
        "a.xml": xml(thing("car"), thing("car", "left"), thing("car", 70), "<object/>"),
        "cut.xml": xml(thing("car"))[:-20],
        "other.xml": "<annotations/>",
        "lonely.xml": xml(),
        **dict.fromkeys(("a.jpg", "cut.jpg", "other.jpg", "bare.jpg")),
    }
    data = read_labelled(write_files(tmp_path, files))
    assert [len(image.xyxy) for image in data.images] == [1]
    starts = [
        *(f"a.xml: object {number}: " for number in (2, 3, 4)),
        *("cut.xml: not valid XML", "other.xml: starts with <annotations>"),
        *("bare.jpg: has no label file", "lonely.xml: has no image"),
    ]
    for problem, start in zip(data.problems, starts, strict=True):
        assert problem.startswith(f"{tmp_path}/{start}")


def test_an_image_that_datumaro_lists_with_no_xml_has_no_objects(tmp_path):
    files = {"JPEGImages/a.jpg": None, "JPEGImages/b.jpg": None, "labelmap.txt": "car:::"}
    files |= {"Annotations/a.xml": xml(thing("car")), "ImageSets/Main/val.txt": "a\nb"}
    data = read_labelled(write_files(tmp_path, files))
    assert ([len(image.xyxy) for image in data.images], data.problems) == ([1, 0], ())
