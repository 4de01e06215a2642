import pytest
from labelled_sets import boxes, figures, refusal, uavdet, write_bag, write_files

pytestmark = pytest.mark.slow

CAR, GUESS = boxes([20, 10, 60, 40, 1, 0]), boxes([20, 10, 60, 40, 0.7, 0])
TRUTH, PREDICTED = dict.fromkeys(range(3), CAR), dict.fromkeys(range(3), GUESS)
ACCURACY = ("images", "ap", "ap50", "precision", "recall", "per_class", "per_size")


@pytest.fixture
def small(tmp_path):
    """A set of two images with a car and a van, and predictions that find all of the first's."""
    truth = "20,10,40,30,1,4,0,0\n100,10,40,30,1,5,0,0"
    files = {f"set/images/{name}.jpg": None for name in "ab"}
    files |= {f"set/annotations/{name}.txt": truth for name in "ab"}
    write_files(tmp_path, {**files, "said/a.txt": "20,10,40,30,0.9,4\n100,10,40,30,0.3,5"})
    return tmp_path / "set", "--predictions", tmp_path / "said"


def test_a_set_scores_the_same_as_a_folder_as_a_bag_and_from_saved_files(flight_set, tmp_path):
    folder, bag = flight_set, tmp_path / "bag"
    uavdet("bag", folder, bag)

    def accuracy(*words):
        found = figures(tmp_path, *words, "--protocol", "visdrone", "--score", 0.25)
        return {key: found[key] for key in ACCURACY}

    direct = accuracy(folder, "--save", tmp_path / "saved")
    assert direct["images"] == 6 and direct["ap50"] > 5
    assert accuracy(bag) == accuracy(bag, "--labels", folder) == direct
    assert accuracy(folder, "--predictions", tmp_path / "saved")["ap"] == pytest.approx(
        direct["ap"], abs=0.01
    )


def test_an_image_with_no_prediction_file_has_no_detections(small, tmp_path):
    found = figures(tmp_path, *small, "--protocol", "visdrone", "--score", 0.5)
    assert (found["images"], found["ap50"], found["precision"], found["recall"]) == (2, 50, 100, 25)
    assert found["detections"] == {"car": 1} and "1 of 2 images" in found["notes"][0]


def test_yolo_predictions_are_matched_by_the_names_beside_them(small, tmp_path):
    write_files(tmp_path / "said", {"a.txt": "1 0.2 0.25 0.2 0.3 0.9", "classes.txt": "dog\nauto"})
    assert "the truth has car, van, which the detector (dog, auto) lacks" in refusal("eval", *small)
    assert "the truth has van" in refusal("eval", *small, "--rename", "auto=car")
    found = figures(tmp_path, *small, "--rename", "auto=car", "--classes", "car")
    assert list(found["per_class"]) == ["car"] and found["recall"] == 50


def test_gates_set_the_status_and_results_are_still_written(small, tmp_path):
    uavdet("eval", *small, "--min-ap50", 50)
    assert figures(tmp_path, *small, "--min-ap50", 51, status=3)["ap50"] < 51
    assert "no timing" in uavdet("eval", *small, "--max-latency-ms", 1e6, status=3).stderr
    assert "percentage" in refusal("eval", *small, "--min-ap50", 0.6)


@pytest.mark.parametrize(
    ("files", "words", "cause"),
    [
        ({"said/a.txt": "1,1,5,5,0.5,0"}, (), "a.txt:1: class 0 is not one"),
        ({"said/b.txt": "\n1,1,5,5,nan,1"}, (), "b.txt:2: a value is"),
        ({}, ("--protocol", "voc"), "no protocol 'voc'"),
        ({}, ("--classes", "cat"), "no class 'cat'"),
        ({}, ("--truth-topic", "/truth"), "not a ROS bag"),
        ({}, ("--variant", "uavdet-s"), "give only one of"),
        ({"out/keep.txt": "mine"}, ("--save", "out"), "not an empty folder"),
        ({"b.json": '{"ap50": 1}'}, ("--compare", "b.json", "--report", "r.html"), "not an eval"),
    ],
)
def test_bad_input_is_one_line(small, tmp_path, monkeypatch, files, words, cause):
    monkeypatch.chdir(write_files(tmp_path, files))
    assert cause in refusal("eval", *small, *words)


def test_predictions_for_other_images_are_refused(small, tmp_path):
    (tmp_path / "said/a.txt").rename(tmp_path / "said/z.txt")
    assert "expected a.txt" in refusal("eval", *small)


def test_runs_under_different_protocols_are_not_compared(small, tmp_path):
    figures(tmp_path, *small, "--protocol", "visdrone")
    both = ("--compare", tmp_path / "figures.json", "--report", tmp_path / "r.html")
    assert "use the same for both" in refusal("eval", *small, *both)


@pytest.mark.parametrize("cameras", [("/camera",), ()])
def test_recorded_detections_are_scored_by_stamp(tmp_path, cameras):
    topics = {"/truth": TRUTH, "/said": {0: GUESS, 2: boxes()}}
    bag = write_bag(tmp_path / "bag", 3, cameras, topics, delay_ns=40_000_000)
    found = figures(tmp_path, bag, "--recorded", "--max-latency-ms", 41)
    assert (found["images"], found["recall"], found["latency_ms"]["p95"]) == (2, 50, 40)
    uavdet("eval", bag, "--recorded", "--max-latency-ms", 39, status=3)


def test_a_recording_is_not_its_own_truth_and_still_gives_counts_and_timing(tmp_path):
    bag = write_bag(tmp_path / "bag", topics={"/uavdet/detections": PREDICTED})
    found = figures(tmp_path, bag, "--min-ap50", 1, status=3)
    assert (found["ap50"], found["images"]) == (None, 3) and found["latency_ms"]["p50"] > 0
    assert figures(tmp_path, bag, "--recorded")["detections"] == {"car": 3}


def test_label_files_are_matched_by_stamp(tmp_path):
    bag = write_bag(tmp_path / "bag", topics={"/said": {**PREDICTED, 0: boxes()}})
    row = "20,10,40,30,1,4,0,0"
    labels = write_files(tmp_path / "labels", {"100.1.txt": row, "100200000000.txt": row})
    found = figures(tmp_path, bag, "--recorded", "--labels", labels)
    assert (found["images"], found["ap50"]) == (2, 100)
    others = write_files(tmp_path / "others", {"a.txt": row})
    assert "match none of the 3 frames" in refusal("eval", bag, "--labels", others)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({"topics": {"/a": TRUTH, "/b": TRUTH}}, "truth topic: /a, /b"),
        ({"cameras": ("/left", "/right")}, "image topic: /left, /right"),
        ({"topics": {"/truth": {7: CAR}}}, "no stamp on /truth is a frame's"),
        ({"topics": {"/truth": TRUTH}, "names": ["3"]}, "class lists do not correspond"),
        (
            {"topics": {"/truth": TRUTH}, "cameras": ()},
            "no Image or CompressedImage or FFMPEGPacket or CompressedVideo topic",
        ),
    ],
)
def test_a_bag_that_cannot_be_scored_is_refused(tmp_path, contents, cause):
    assert cause in refusal("eval", write_bag(tmp_path / "bag", **contents))


def test_a_bag_cut_off_is_scored_as_far_as_it_goes(tmp_path):
    file = write_bag(tmp_path / "bag", 30) / "bag.mcap"
    file.write_bytes(file.read_bytes()[:-100_000])
    found = figures(tmp_path, file.parent, "--input-size", 64)
    assert 10 < found["images"] < 30 and "cut off" in found["notes"][0]


def test_a_video_becomes_a_bag_but_never_over_another(tmp_path):
    uavdet("detect", write_bag(tmp_path / "a"), "--out", tmp_path, "--input-size", 64)
    assert "3 frames at 10 Hz" in uavdet("bag", tmp_path / "a.mp4", tmp_path / "b").stderr
    assert figures(tmp_path, tmp_path / "b", "--input-size", 64)["images"] == 3
    assert "already exists" in refusal("bag", tmp_path / "a.mp4", tmp_path / "b")
