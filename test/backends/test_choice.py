"""What `auto` comes to, and what overrides it."""

import sys
from dataclasses import replace

import onnx
import pytest
from made_up_boards import MODULES, jetson_root
from small_model import unsealed, write_small_model

from uavdet_ros.backends.choice import Choice, resolve
from uavdet_ros.errors import UavdetError
from uavdet_ros.host import boards
from uavdet_ros.host.system import Host
from uavdet_ros.model import catalogue

pytestmark = pytest.mark.usefixtures("two_variants")


@pytest.fixture
def on(tmp_path):
    def plan(module=None, l4t="36.4.3", **asked):
        root = jetson_root(tmp_path / "root", module, l4t) if module else tmp_path / "root"
        return resolve(Choice(**asked), Host.identify(root))

    return plan


@pytest.fixture
def no_tensorrt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)


@pytest.mark.parametrize(("module", "board"), MODULES.items())
def test_a_jetson_gets_its_profile_and_tensorrt_in_fp16(gpu, on, module, board):
    plan = on(module)
    assert (plan.board.name, plan.backend, plan.precision) == (board, "tensorrt", "fp16")
    assert plan.model.info.variant == plan.board.variants[0]


@pytest.mark.parametrize(
    ("loss", "backend", "precision"),
    [
        (0.3, "openvino", "int8"),
        (-0.1, "openvino", "int8"),
        (0.5, "openvino", "fp32"),
        (None, "openvino", "fp32"),
        (..., "openvino", "fp32"),
        (0.3, "onnxruntime", "fp32"),
        (0.3, "tensorrt", "fp16"),
    ],
)
def test_int8_is_the_default_only_where_it_is_known_to_lose_little(
    gpu, on, two_variants, loss, backend, precision
):
    path = two_variants / "uavdet-n.onnx"
    onnx.save(unsealed(path, int8_loss_ap=loss), path)
    assert on(board="cpu", backend=backend).precision == precision


def test_a_board_takes_its_next_variant_when_the_first_is_not_installed(gpu, on, monkeypatch):
    boards.save_board(replace(boards.load_board("agx-orin"), variants=["uavdet-s", "uavdet-n"]))
    assert on("p3701-0005").model.info.variant == "uavdet-s"
    only_n = {"uavdet-n": catalogue.find_model("uavdet-n")}
    monkeypatch.setattr("uavdet_ros.backends.choice.installed_models", lambda: only_n)
    assert on("p3701-0005").model.info.variant == "uavdet-n"


def test_what_is_asked_for_beats_the_profile(gpu, on, small_model):
    assert on("p3701-0005", board="orin-nano-4gb").model.info.variant == "uavdet-n"
    plan = on("p3701-0005", variant="uavdet-n", precision="int8", input_size=2048)
    assert (plan.model.info.variant, plan.precision, plan.input_size) == ("uavdet-n", "int8", 2048)
    assert on("p3701-0005", variant="uavdet-s", model=str(small_model)).model.path == small_model


def test_a_profile_lowers_a_variants_input_size_and_never_raises_it(gpu, on, two_variants):
    assert on("p3767-0004").input_size == 320
    path = write_small_model(two_variants / "uavdet-n.onnx", input_size=1024, calibrated=False)
    assert on("p3767-0004").input_size == 960
    assert on("p3767-0004", model=str(path)).input_size == 1024


def test_a_desktop_uses_its_gpu(gpu, on):
    assert (on().board.name, on().backend) == ("desktop-gpu", "tensorrt")


def test_a_desktop_says_why_its_gpu_is_idle(gpu, on, tmp_path):
    gpu.behave(no_device=True)
    assert (on().board.name, on().backend, on().warning) == ("cpu", "openvino", None)
    (tmp_path / "root/dev").mkdir(parents=True)
    (tmp_path / "root/dev/nvidiactl").touch()
    assert "CUDA_ERROR_NO_DEVICE" in on().warning


def test_a_jetson_without_tensorrt_stops_unless_the_cpu_is_asked_for(no_tensorrt, on):
    with pytest.raises(UavdetError, match=r"TensorRT cannot be imported.*apt install"):
        on("p3767-0003")
    plan = on("p3767-0003", backend="onnxruntime")
    assert (plan.board.name, plan.precision) == ("orin-nano-8gb", "fp32")


@pytest.mark.parametrize(("l4t", "jetpack"), [("35.4.1", "5"), ("36.3.0", "6.0")])
@pytest.mark.parametrize("backend", ["auto", "tensorrt"])
def test_an_old_jetpack_is_refused_tensorrt(gpu, on, l4t, jetpack, backend):
    with pytest.raises(UavdetError, match=f"JetPack {jetpack} .* flash JetPack 6.1"):
        on("p3767-0003", l4t, backend=backend)


def test_an_old_tensorrt_is_refused(gpu, on):
    gpu.behave(version="10.0.1")
    with pytest.raises(UavdetError, match=r"TensorRT is 10\.0\.1"):
        on(backend="tensorrt")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"variant": "../uavdet-n"}, "no variant '../uavdet-n'; choose from uavdet-n"),
        ({"variant": "yolov8s"}, "yolov8s has no model installed.*uavdet-train fit yolov8s DATA"),
        ({"board": "orin"}, "no board 'orin'; choose from agx-orin"),
        ({"backend": "cuda"}, "no backend 'cuda'"),
        ({"backend": "tensorrt"}, "pip install tensorrt"),
        ({"precision": "half"}, "no precision 'half'"),
        ({"precision": "fp16"}, "openvino does not run fp16"),
        ({"input_size": -1}, "input_size is -1"),
    ],
)
def test_an_impossible_choice_is_refused(no_tensorrt, on, asked, message):
    with pytest.raises(UavdetError, match=message):
        on(**asked)


def test_models_are_found_in_the_variable_then_the_users_folder(two_variants, monkeypatch):
    own = write_small_model(catalogue.user_models_dir() / "uavdet-n.onnx")
    assert catalogue.find_model("uavdet-n") == two_variants / "uavdet-n.onnx"
    monkeypatch.delenv("UAVDET_MODELS")
    assert catalogue.find_model("uavdet-n") == own


@pytest.mark.parametrize("name", boards.board_names())
def test_every_shipped_profile_can_use_the_shipped_model_and_says_it_is_untimed(name):
    board = boards.load_board(name)
    assert "uavdet-n" in board.variants
    assert board.timed is None
    assert board.precision != "int8"


def test_a_saved_profile_replaces_the_shipped_one_however_it_is_saved(no_tensorrt, on):
    path = boards.save_board(replace(boards.load_board("cpu"), input_size=160))
    assert on().input_size == 160
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert on().input_size == 160


@pytest.mark.parametrize(
    "damage", [("1280", "large"), ("uavdet-n", "n"), ("auto", "[]"), ("timed", "tmed"), ("]", "")]
)
def test_a_damaged_profile_is_named(no_tensorrt, on, damage):
    path = boards.save_board(boards.load_board("cpu"))
    path.write_text(path.read_text().replace(*damage))
    with pytest.raises(UavdetError, match=f"{path} .*; correct or delete it"):
        on()


def test_a_model_that_was_installed_over_a_shipped_one_is_named(small_model, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.delenv("UAVDET_MODELS")
    (tmp_path / "uavdet/models").mkdir(parents=True)
    for name in ("uavdet-n", "mine"):
        (tmp_path / f"uavdet/models/{name}.onnx").write_bytes(small_model.read_bytes())
    options = {"board": "cpu", "backend": "onnxruntime"}
    assert "runs in place of the shipped uavdet-n" in resolve(Choice(**options)).warning
    assert resolve(Choice(variant="mine", **options)).warning is None
