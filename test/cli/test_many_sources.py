from pathlib import Path

import pytest
import zstandard
from labelled_sets import write_bag, write_files
from PIL import Image
from small_model import picture
from tagged_footage import write_still


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file())


def test_every_frame_of_every_source_has_a_line_with_its_time(run, footage, tmp_path):
    footage("in/day10/v.mp4", "in/day2/a.jpg", "in/.trash/b.jpg", frames=2)
    write_bag(tmp_path / "bag", frames=2)
    exif = Image.Exif()
    exif[0x9003] = "2001:09:09 01:46:40"
    Image.new("RGB", (64, 48)).save("tagged.jpg", exif=exif)
    assert [(line["source"], line["time_s"]) for line in run("detect in bag tagged.jpg").lines] == [
        ("in/day2/a.jpg", None),
        ("in/day10/v.mp4#0", 0),
        ("in/day10/v.mp4#1", 0.1),
        ("bag#0", 100),
        ("bag#1", 100.1),
        ("tagged.jpg", 1e9),
    ]


def test_classes_are_chosen_in_any_letter_case(run, footage):
    footage("a.png")
    (every,) = run("detect a.png").lines
    (some,) = run("detect a.png --classes PIÉTON").lines
    assert some["detections"] == [box for box in every["detections"] if box["class"] == "piéton"]
    assert 0 < len(some["detections"]) < len(every["detections"])


def test_two_inputs_of_one_name_never_share_an_output(run, footage):
    footage("a/v.mov", "a/v.mp4", "b/v.mp4", "a/i.jpg", "b/i.jpg", frames=1)
    footage("a/i.partial.jpg", "b/t.tif", "b/t.tif.png")
    assert run("detect a b --out out").status == 0
    assert files_in("out") == [
        *("a/i.jpg", "a/i.partial-2.jpg", "a/v.mp4", "a/v.mp4.mp4"),
        *("b/i.jpg", "b/t.tif-2.png", "b/t.tif.png", "b/v.mp4"),
    ]


def test_a_bad_file_is_named_and_the_rest_is_kept(run, footage, tmp_path):
    footage("in/b.mp4")
    write_files(tmp_path, {"in/a.mp4": "cut off", "in/more/c.jpg": "damaged"})
    done = run("detect in --json r.jsonl --out out")
    assert done.status == 1 and "in/a.mp4" in done.err and "in/more/c.jpg" in done.err
    assert len(Path("r.jsonl").read_text().splitlines()) == 3
    assert files_in("out") == ["b.mp4"]


@pytest.mark.parametrize(
    ("sources", "status"),
    [("in", 0), ("in/a.jpg in/bad.jpg", 1), ("in in/bad.jpg", 1), ("in/a.jpg raw", 1)],
)
def test_a_bad_image_fails_the_run_unless_it_is_one_frame_of_a_folder(
    run, footage, sources, status
):
    footage("in/a.jpg")
    write_files(Path(), {"in/bad.jpg": "damaged", "raw/b.heic": "?"})
    done = run(f"detect {sources}")
    assert (done.status, len(done.lines)) == (status, 1) and "skipped" in done.err


@pytest.mark.parametrize("verb", ["detect", "eval"])
def test_footage_that_the_shell_put_after_json_is_not_replaced(run, footage, verb):
    footage("a.mp4", "b.mp4", frames=1)
    done = run(f"{verb} --json a.mp4 b.mp4")
    assert done.status == 1 and "a.mp4 exists and is not text" in done.err
    assert len(run("detect a.mp4").lines) == 1


def test_a_run_in_which_nothing_can_be_read_leaves_the_earlier_result(run, tmp_path):
    write_files(tmp_path, {"in/a.mp4": "?", "in/b.jpg": "?", "r.jsonl": "old"})
    assert run("detect in --json r.jsonl --labels set").status == 1
    assert files_in(tmp_path) == ["in/a.mp4", "in/b.jpg", "r.jsonl"]
    assert Path("r.jsonl").read_text() == "old"


def test_a_bag_that_is_named_in_several_ways_is_read_once(run, tmp_path):
    write_bag(tmp_path / "bag", frames=1)
    Path("bag/bag.mcap.zstd").write_bytes(zstandard.compress(Path("bag/bag.mcap").read_bytes()))
    for sources in ("bag/bag.mcap bag/bag.mcap.zstd", "bag/bag.mcap bag"):
        assert len(run(f"detect {sources}").lines) == 1


def test_an_image_with_a_very_long_name_is_annotated(run, footage):
    name = f"{'a' * 240}.jpg"
    footage(name)
    assert run(f"detect {name} --out out").status == 0
    assert files_in("out") == [name]


def test_tracks_do_not_run_from_one_source_into_the_next(run, footage):
    footage("a/1.png")
    write_files(Path("b"), {"1.png": Path("a/1.png").read_bytes()})
    first, second = run("detect a b --track").lines
    assert first["detections"] == second["detections"] != []


def test_results_inside_the_source_folder_are_not_read_back(run, footage):
    footage("a.jpg", "out/earlier.jpg", "set.partial/images/train/b.jpg")
    assert len(run("detect . --out out --labels set").lines) == 1


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ("detect bag --json", "bag/bag.mcap"),
        ("detect bag --json", "bag/metadata.yaml"),
        ("detect set --json", "set/images/val/a.jpg"),
        ("detect link --json", "set/../set/images/val/a.jpg"),
        ("detect file://bag --json", "bag/bag.mcap"),
        ("detect set --json", "data/uavdet/boards/mine.yaml"),
        ("detect set --model my.onnx --json", "my.onnx"),
        ("eval set --report", "set/labels/val/a.txt"),
        ("eval set --json", "set/data.yaml"),
        ("eval set/data.yaml --json", "set/labels/val/a.txt"),
        ("eval set/data.yaml --json", "set/images/val/a.jpg"),
        ("eval set/data.yaml --json", "set/val.txt"),
        ("eval bag --json", "bag/bag.mcap"),
        ("eval bag --labels said --json", "said/a.txt"),
        ("eval set --predictions said --json", "said/a.txt"),
        ("eval set --variant uavdet-s --model= --json", "models/uavdet-s.onnx"),
        ("doctor --json", "models/uavdet-n.onnx"),
    ],
)
def test_no_output_replaces_a_file_that_is_read(run, tmp_path, two_variants, words, file):
    texts = {"images/val/a.jpg": None, "labels/val/a.txt": "0 .5 .5 .1 .1"}
    texts |= {"data.yaml": "val: val.txt\nnames: [car]", "val.txt": "images/val/a.jpg"}
    write_files(tmp_path / "set", texts)
    write_files(
        tmp_path, {"said/a.txt": "", "my.onnx": (two_variants / "uavdet-n.onnx").read_bytes()}
    )
    write_files(tmp_path, {"data/uavdet/boards/mine.yaml": ""})
    write_bag(tmp_path / "bag", frames=1)
    Path("link").symlink_to("set/images")
    before = Path(file).read_bytes()
    done = run(f"{words} {file}")
    assert (done.status, done.out) == (1, "") and "also an input" in done.err
    assert Path(file).read_bytes() == before


def test_outputs_do_not_replace_each_other_or_an_input_with_a_partial_name(run, footage):
    footage("v.mov", "v.partial.mp4", frames=1)
    assert "another output" in run("detect v.mov --out out --json out/v.mp4").err
    assert "also an input" in run("detect v.mov v.partial.mp4 --out .").err
    for file in ("saved", "saved/coco_results.json", "saved/classes.txt"):
        assert "output of --save" in run(f"eval v.mov --save saved --json {file}").err
    assert "not an ordinary file" in run("detect v.mov --json .").err
    for words in ("detect v.mov --out r", "detect v.mov --labels r/set", "eval v.mov --save r/s"):
        assert "both a file and the folder" in run(f"{words} --json r").err
    assert "outside it" in run("detect v.mov --labels set --json set/r.jsonl").err


@pytest.mark.parametrize(("second", "same_ids"), [(1, True), (30, False)])
def test_stills_that_were_taken_far_apart_share_no_track(run, second, same_ids):
    for name, at in (("a", 0), ("b", second)):
        write_still(Path(f"in/{name}.jpg"), picture(), DateTimeOriginal=f"2020:01:01 00:00:{at:02}")
    first, last = (
        {box["id"] for box in line["detections"]} for line in run("detect in --track").lines
    )
    assert len(first) == len(last) > 0
    assert first == last if same_ids else first.isdisjoint(last)
