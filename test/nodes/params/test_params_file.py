import pytest

from uavdet_ros.errors import UavdetError
from uavdet_ros.nodes.params.params_file import MAX_BYTES, read_params_file

CLEAN = """\
/**:
  ros__parameters:
    score_threshold: 0.5
    classes: [car, piéton]
"""


@pytest.fixture
def read(tmp_path):
    def read_text(text, namespace="/uavdet", encoding="utf-8"):
        (tmp_path / "params.yaml").write_bytes(text.encode(encoding))
        return read_params_file(tmp_path / "params.yaml", namespace)

    return read_text


def section(node, *lines):
    return f"{node}:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\n\n"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, newline):
    values = read(CLEAN.replace("\n", newline), encoding=encoding)
    assert values["detector"] == {"score_threshold": 0.5, "classes": ["car", "piéton"]}


def test_values_take_their_parameters_types(read):
    lines = ("score_threshold: 1", "model: 007", "classes: [no, 3]", "source: 0", "autostart: No")
    values = read(section("/**", *lines))
    assert repr(values["detector"]) == repr(
        {"score_threshold": 1.0, "model": "007", "classes": ["no", "3"], "autostart": False}
    )
    assert values["file_camera"] == {"source": "0"}


@pytest.mark.parametrize(
    "node", ["/uavdet/detector", "uavdet/detector", "/*/detector", "/**/detector"]
)
def test_sections_are_matched_as_ros_matches_them(read, node):
    assert read(section(node, "max_boxes: 5"))["detector"] == {"max_boxes": 5}


def test_a_namespace_may_be_a_key_of_its_own(read):
    text = "uavdet:\n  detector:\n    ros__parameters:\n      max_boxes: 5\n"
    assert read(text)["detector"] == {"max_boxes": 5}


def test_a_named_section_beats_a_wildcard_and_other_nodes_are_left_alone(read):
    text = (
        section("/left/detector", "max_boxes: 5")
        + section("/right/detector", "max_boxes: 6")
        + section("/camera", "exposure: 3")
        + section("/**", "max_boxes: 7", "max_rate_hz: 2")
    )
    assert read(text, "/left")["detector"] == {"max_boxes": 5, "max_rate_hz": 2.0}


def test_what_ros2_param_dump_writes_is_accepted(read):
    lines = ("score_threshold: null", "start_type_description_service: true", "use_sim_time: true")
    assert read(section("/uavdet/detector", *lines))["detector"] == {"use_sim_time": True}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "no section applies to /uavdet/detector"),
        (section("/yolo", "max_boxes: 5"), r"no section applies .*sections: /yolo"),
        (CLEAN + section("detector", "max_boxes: 5"), "name it /uavdet/detector"),
        (CLEAN + section("/uavdet/detecter", "max_boxes: 5"), "name it /uavdet/detector"),
        (section("/**", "max_box: 5"), "did you mean max_boxes"),
        (section("/**", "max_boxes: 5.5"), "max_boxes is '5.5'; give a whole number"),
        (section("/**", "score_threshold: 0,5"), "give a number from 0 to 1"),
        (section("/**", "backend: cuda"), "one of auto, tensorrt"),
        (section("/**", "max_boxes: [5]"), "give a whole number"),
        (section("/**", "max_boxes: 5", "max_boxes: 6"), "line 4: max_boxes is given twice"),
        (CLEAN + CLEAN, r"line 5: /\*\* is given twice"),
        (section("/**", "max_boxes:5"), "write `name: value` lines"),
        ("max_boxes: 5\n", "outside any node's section"),
        (CLEAN.replace("ros__", "ros_"), "outside any node's section"),
        (CLEAN.replace("    classes", "\tclasses"), "line 4"),
        ("a: &a {b: *a}", "line 1"),
        ("#" * (MAX_BYTES + 1), "is over"),
    ],
    ids=range(17),
)
def test_a_file_that_would_not_do_what_it_says_is_refused(read, text, said):
    with pytest.raises(UavdetError, match=rf"^params_file \S+params.yaml: .*{said}"):
        read(text)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(UavdetError, match="No such file"):
        read_params_file(tmp_path / "gone.yaml", "/uavdet")
