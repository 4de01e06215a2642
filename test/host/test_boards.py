"""Which profile a module gets in each power mode, and what becomes of saved ones."""

from dataclasses import replace

import pytest
from made_up_boards import add_cores, jetson_root, write_files

from uavdet_ros.errors import UavdetError
from uavdet_ros.host import boards
from uavdet_ros.host.power import is_no_slower, power_mode
from uavdet_ros.host.system import Host

# As `uavdet bench --save` wrote it in 0.1.0.
SAVED_BY_0_1_0 = """description: Jetson Orin NX 8 or 16 GB
modules: [p3767-0000, p3767-0001]
variants: [uavdet-s, uavdet-n]
input_size: 640
precision: int8
timed: 31.2 Hz with tensorrt on 1920x1080 frames, 2026-12-01
"""


@pytest.fixture(autouse=True)
def _nothing_saved(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))


def profile(root):
    host = Host.identify(root)
    board, _ = boards.board_in_mode(boards.detect_board(host, True), power_mode(host))
    return board.variants[0], board.input_size


def save_text(text):
    path = boards.saved_profile_path("orin-nx")
    write_files(path.parent, {path.name: text})
    return path


@pytest.mark.parametrize(
    ("module", "modes", "expected"),
    [
        ("p3767-0000", "10W 15W MY_OWN", ("uavdet-n", 960)),
        ("p3767-0001", "20W 25W", ("uavdet-n", 1280)),
        ("p3767-0000", "40W MAXN MAXN_SUPER", ("uavdet-n", 1280)),
        ("p3701-0005", "MODE_15W", ("uavdet-n", 960)),
        ("p3701-0005", "MODE_30W", ("uavdet-n", 1280)),
        ("p3701-0004", "MODE_40W MODE_50W MAXN", ("uavdet-n", 1280)),
        ("p3767-0003", "7W", ("uavdet-n", 960)),
        ("p3767-0003", "15W 25W MAXN_SUPER", ("uavdet-n", 1280)),
        ("p3767-0004", "7W_AI 7W_CPU", ("uavdet-n", 768)),
        ("p3767-0004", "10W", ("uavdet-n", 960)),
        ("p3834-0000", "70W MAXN", ("uavdet-n", 1920)),
    ],
)
def test_the_profile_follows_the_power_mode(tmp_path, module, modes, expected):
    for mode in modes.split():
        assert profile(jetson_root(tmp_path, module, mode=mode)) == expected, mode


@pytest.mark.parametrize(
    ("online", "gpu_mhz", "size"), [(4, 612, 960), (8, 408, 960), (8, 918, 1280)]
)
def test_a_container_tells_a_low_mode_by_its_cores_and_clock(tmp_path, online, gpu_mhz, size):
    root = add_cores(jetson_root(tmp_path, "p3767-0000"), online, 8)
    (root / "var/lib/nvpmodel/status").unlink()
    limits = {"min_freq": "306000000", "max_freq": f"{gpu_mhz}000000"}
    write_files(root / "sys/class/devfreq/17000000.gpu", limits)
    assert profile(root)[1] == size


@pytest.mark.parametrize(
    ("mode", "timed_in", "trusted"),
    [
        ("25W", "15W", True),
        ("MAXN", "MY_OWN", True),
        ("MY_OWN", "MY_OWN", True),
        ("15W", "25W", False),
        ("40W", "MAXN_SUPER", False),
        ("MAXN", "MAXN_SUPER", False),
        ("7W_CPU", "7W_AI", False),
        ("25W", "MY_OWN", False),
        ("MY_OWN", "10W", False),
        ("15W", "not stated", False),
    ],
)
def test_a_timing_holds_only_in_a_mode_known_to_be_no_slower(mode, timed_in, trusted):
    assert is_no_slower(mode, than=timed_in) == trusted


@pytest.mark.parametrize(("saved_size", "size"), [(1280, 960), (640, 640)])
def test_a_slower_mode_gets_the_lighter_of_the_saved_and_shipped_profiles(saved_size, size):
    fast, _ = boards.board_in_mode("orin-nx", "MAXN")
    boards.save_board(replace(fast, input_size=saved_size, timed="60 Hz", power_mode="MAXN"))
    board, warning = boards.board_in_mode("orin-nx", "15W")
    assert (board.variants, board.input_size, board.timed) == (["uavdet-n"], size, None)
    assert "timed in the power mode MAXN" in warning


def test_a_profile_saved_by_the_first_release_is_used_whole():
    save_text(SAVED_BY_0_1_0)
    board, warning = boards.board_in_mode("orin-nx", "15W")
    assert (board.variants[0], board.input_size, board.precision) == ("uavdet-s", 640, "int8")
    assert board.timed.startswith("31.2 Hz")
    assert warning is None


@pytest.mark.parametrize(
    "line",
    [
        "power_mode: 2",
        "up_to_watts: [15]",
        "up_to_watts: {15W: {input_size: 960}}",
        "up_to_watts: {.nan: {input_size: 960}}",
        "up_to_watts: {15: {input_size: 0}}",
        "up_to_watts: {15: {variants: [n]}}",
        "up_to_watts: {15: {name: other}}",
    ],
)
def test_a_mistake_in_the_keys_for_power_modes_is_named(line):
    path = save_text(SAVED_BY_0_1_0 + line)
    with pytest.raises(UavdetError, match=f"{path} needs .*; correct or delete it"):
        boards.load_board("orin-nx")
