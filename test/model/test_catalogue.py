import pytest
from small_model import write_small_model

from uavdet_ros.errors import UavdetError
from uavdet_ros.model import catalogue


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))


def test_a_named_model_is_found_and_leaves_the_shipped_ones_in_force():
    before = catalogue.installed_models()
    own = write_small_model(catalogue.install_path("my-thermal"))
    own.with_name(".half.1.partial.onnx").touch()
    assert catalogue.installed_models() == {**before, "my-thermal": own}
    assert catalogue.find_model("my-thermal") == own
    with pytest.raises(UavdetError, match=r"no variant 'my-termal'; choose from .*my-thermal"):
        catalogue.find_model("my-termal")


def test_a_shipped_name_is_taken_only_when_asked():
    with pytest.raises(UavdetError, match="uavdet-n is a shipped model"):
        catalogue.install_path("uavdet-n")
    own = write_small_model(catalogue.install_path("uavdet-n", over_shipped=True))
    assert catalogue.find_model("uavdet-n") == own


def test_a_name_that_another_folder_would_answer_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("UAVDET_MODELS", str(write_small_model(tmp_path / "team/mine.onnx").parent))
    with pytest.raises(UavdetError, match="UAVDET_MODELS would find"):
        catalogue.install_path("mine")


@pytest.mark.parametrize("name", ["", "auto", "../mine", ".mine", "my model", "12", "mine.onnx"])
def test_a_name_that_could_not_be_launched_is_refused(name):
    with pytest.raises(UavdetError, match="cannot be named"):
        catalogue.install_path(name)
