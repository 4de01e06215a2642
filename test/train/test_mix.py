from dataclasses import replace

import numpy as np
import pytest
from labelled_sets import write_files

from uavdet_ros.datasets.formats.visdrone import CLASS_NAMES
from uavdet_ros.datasets.labelled import LabelledImage, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.paths import share_dir
from uavdet_train.data.batches import Batches
from uavdet_train.data.class_names import correspond, parse_renames
from uavdet_train.data.frames import read_frames
from uavdet_train.data.mix import Mix, Part
from uavdet_train.data.sources import check_object_sizes, read_mix
from uavdet_train.recipes import Recipe
from uavdet_train.training.scoring import score_mix
from uavdet_train.weights import load_weights


def meant(first, second, *renames):
    model, (_, table) = correspond([("a", first), ("b", second)], parse_renames(renames))
    return model, ["+".join(np.array(model)[row]) for row in table]


def test_classes_correspond_by_name_in_either_case_and_by_kind():
    model, rows = meant(CLASS_NAMES, ["Person", "CAR", "vehicle", "boat"])
    assert model == (*CLASS_NAMES, "boat")
    assert rows == ["pedestrian+people", "car", "car+van+truck+bus", "boat"]
    assert meant(["person"], ["pedestrian", "people"]) == (("person",), ["person", "person"])


def test_renames_merge_split_and_drop_classes_in_every_set_or_in_one():
    first, second = ["car", "van", "buoy"], ["car", "swimmer", "buoy"]
    found = meant(first, second, "b:car=car+van,buoy=", "swimmer=person")
    assert found == (("car", "van", "person"), ["car+van", "person", ""])
    with pytest.raises(UavdetError, match="no set has a class 'cra'"):
        meant(first, second, "cra=van")
    with pytest.raises(UavdetError, match="cannot rename 'car'"):
        meant(first, second, "car")


@pytest.fixture
def sets(tmp_path):
    files = {
        "town/images/a.jpg": None,
        "town/annotations/a.txt": "20,10,40,30,1,4,0,0",
        "shore/classes.txt": "person\nboat",
        "shore/images/a.jpg": None,
        "shore/labels/a.txt": "0 .3 .3 .1 .2\n1 .7 .7 .2 .2",
        "quiet/classes.txt": "car",
        "quiet/images/a.jpg": None,
        "quiet/labels/a.txt": "",
        **{f"fields/day{n}/a.jpg": None for n in range(4)},
    }
    return write_files(tmp_path, files)


def test_each_batch_has_each_sets_share_and_knows_what_it_labels(sets):
    data = [sets / "town", sets / "shore", sets / "quiet"]
    mix = read_mix(data, [sets / "fields"], shares=["town=0.5"], renames=["boat="])
    assert mix.class_names == CLASS_NAMES
    assert [part.share for part in mix.parts] == [0.5, 0.125, 0.125, 0.25]
    (shore,) = mix.parts[1].examples
    assert (len(shore.xyxy), len(shore.ignored_xyxy)) == (1, 1)
    for step in range(3):
        batch = Batches(mix, Recipe(batch=8, crop=64, input_size=64, mosaic=0), 0)[step, False]
        assert batch.known.sum(1).tolist() == [10, 10, 10, 10, 2, 1, 10, 10]
        assert batch.crops.tolist() == [0, 1, 2, 3, 4]
        assert batch.targets[4].nonzero().flatten().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("share", "message"),
    [
        ("city=0.5", "SET of town, shore"),
        ("town=half", "share is 'half'"),
        ("town=0", "share is '0'"),
        ("town=1", "add up to 1; make it less"),
        ("town=0.5,shore=0.2", "add up to 0.7"),
    ],
)
def test_a_bad_share_is_refused(sets, share, message):
    with pytest.raises(UavdetError, match=message):
        read_mix([sets / "town", sets / "shore"], shares=[share])


def test_frames_with_no_labels_are_never_taken_for_empty(sets):
    with pytest.raises(UavdetError, match="need --teacher, or --empty"):
        read_mix([sets / "town", sets / "fields"])
    mix = read_mix([sets / "fields"], teacher_classes=["sheep"])
    assert mix.class_names == ("sheep",)
    assert not mix.parts[0].known.any()


def test_a_mix_with_no_box_is_refused(sets):
    with pytest.raises(UavdetError, match="no box to learn from"):
        read_mix([sets / "quiet"], [sets / "fields"])


def test_a_recording_gives_two_frames_a_second_and_is_decoded_once(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    flight = share_dir() / "assets/demo-flight"
    first = read_frames(flight)
    assert [int(image.path.stem) for image in first.images] == list(range(0, 54, 5))
    monkeypatch.setattr("uavdet_train.data.frames.open_source", None)
    assert [i.path for i in read_frames(flight).images] == [i.path for i in first.images]


@pytest.mark.slow
def test_a_coarse_set_is_scored_with_the_finer_classes_as_one(sample, shipped_model):
    network, description = load_weights(shipped_model.with_suffix(".safetensors"))
    image = max(sample.images, key=lambda image: (image.classes == 3).sum())
    kept = np.isin(image.classes, (3, 4, 5, 8))
    image = replace(image, xyxy=image.xyxy[kept], classes=np.zeros(kept.sum(), np.int32))
    data = replace(sample, class_names=("vehicle",), images=(image,))

    def part(name, renames):
        _, (_, table) = correspond([("a", CLASS_NAMES), ("b", ["vehicle"])], renames)
        return Part.of(replace(data, name=name), "labelled", table, data)

    parts = part("all", {}), replace(part("buses", {"vehicle": ("bus",)}), share=3)
    scores, _ = score_mix(network, description, Mix(CLASS_NAMES, parts))
    assert scores["ap50/all"] > 45 > 30 > scores["ap50/buses"]
    assert scores["ap50"] == pytest.approx((scores["ap50/all"] + 3 * scores["ap50/buses"]) / 4)


def test_a_rename_matches_in_either_letter_case():
    sets = [("Shore", ("Person", "Swimmer", "Buoy"))]
    names, (meanings,) = correspond(sets, parse_renames(["swimmer=person", "shore:BUOY="]))
    assert (names, meanings.tolist()) == (("Person",), [[True], [True], [False]])


def test_large_stills_whose_objects_would_shrink_to_nothing_are_refused(tmp_path):
    def mix_of(side_px):
        xyxy = np.array([[0, 0, side_px, side_px]], "f4")
        image = LabelledImage(tmp_path / "a.jpg", 8000, 6000, xyxy, np.zeros(1, "i4"))
        return Mix.of(LabelledSet("stills", ("person",), (image,)))

    check_object_sizes(mix_of(40), 1280)
    with pytest.raises(UavdetError, match=r"stills would shrink to 3\.2 px.*--tile 1280"):
        check_object_sizes(mix_of(20), 1280)
