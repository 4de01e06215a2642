"""The hooks of test/helpers/selection.py, given pytest's own reports."""

import pytest
import selection

SKIP = "import pytest; pytest.skip('no browser', allow_module_level=True)"
LACKING = "raise ModuleNotFoundError(name={!r})"


def after(hook, report):
    """What a hook wrapper makes of a report."""
    next(hook)
    with pytest.raises(StopIteration) as stop:
        hook.send(report)
    return stop.value.value


@pytest.fixture
def when_run(request):
    def report(source):
        call = pytest.CallInfo.from_call(lambda: exec(source, {}), "call")
        hook = selection.pytest_runtest_makereport(request.node, call)
        return after(hook, pytest.TestReport.from_item_and_call(request.node, call))

    return report


@pytest.fixture
def when_collected(request, tmp_path):
    def report(source):
        file = tmp_path / f"{tmp_path.name}.py"
        file.write_text(source)
        module = selection.pytest_pycollect_makemodule(file, request.session)
        return request.config.hook.pytest_make_collect_report(collector=module)

    return report


@pytest.mark.parametrize("stage", ["when_run", "when_collected"])
@pytest.mark.parametrize(
    ("absent", "ci", "source", "outcome"),
    [
        (set(), "", SKIP, "skipped"),
        (set(), "true", SKIP, "failed"),
        (set(), "true", LACKING.format("torch"), "failed"),
        ({"torch"}, "true", SKIP, "failed"),
        ({"torch"}, "true", LACKING.format("torch"), "skipped"),
        ({"rclpy"}, "true", LACKING.format("rclpy.node"), "skipped"),
        ({"torch"}, "true", LACKING.format("onnx"), "failed"),
    ],
)
def test_ci_excuses_only_what_an_environment_lacks_on_purpose(
    request, stage, absent, ci, source, outcome
):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "ABSENT", absent)
        patch.setenv("CI", ci)
        assert request.getfixturevalue(stage)(source).outcome == outcome
