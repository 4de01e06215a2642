"""A pytest plug-in that decides which tests each environment runs.

The main environment runs them all, and in CI a skip fails there. The onboard environments lack
some packages on purpose, so they leave out the tests that import one.
"""

import os

import pytest

ROS = {
    *("ament_index_python", "launch", "launch_ros", "rclpy", "uavdet_msgs"),
    *("builtin_interfaces", "diagnostic_msgs", "geometry_msgs", "lifecycle_msgs"),
    *("rcl_interfaces", "rosgraph_msgs", "sensor_msgs", "std_msgs", "vision_msgs"),
    *("psutil", "tf2_msgs", "visualization_msgs"),
}
WORKSTATION = {
    *("safetensors", "timm", "torch", "torchvision", "uavdet_train"),
    *("cuda", "mcap_ros2", "playwright", "tensorrt_rtx_bindings", "ultralytics"),
    "foxglove_schemas_protobuf",
}
ENVIRONMENT = os.environ["UAVDET_ENV"]
ABSENT = {"jetpack": ROS | WORKSTATION, "system": WORKSTATION}.get(ENVIRONMENT, set())
UNSELECTED_MARKS = {"jetpack": {"ros", "workstation"}, "system": {"workstation"}}
LEFT_OUT = "not in this environment: "


def _absent_package(error):
    """The absent package whose import caused this error, if any."""
    while error is not None and not isinstance(error, ImportError):  # launch/ may pass for it
        error = error.__cause__
    package = (getattr(error, "name", None) or "").partition(".")[0]
    return package if package in ABSENT else None


class Module(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            if package := _absent_package(error):
                pytest.skip(LEFT_OUT + package)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return Module.from_parent(parent, path=module_path)


def pytest_ignore_collect(collection_path, config):
    # Whole folders, because their conftest.py files may import what is absent.
    needs = {"test/train": "torch"}
    folders = [config.rootpath / folder for folder, name in needs.items() if name in ABSENT]
    return collection_path in folders or None


def pytest_itemcollected(item):
    if "ros_env" in item.fixturenames:
        item.add_marker("ros")
    if "gazebo" in item.fixturenames:
        item.add_marker("slow")
        item.add_marker("workstation")


def pytest_collection_modifyitems(config, items):
    marks = UNSELECTED_MARKS.get(ENVIRONMENT, ())
    unselected = [item for item in items if any(map(item.get_closest_marker, marks))]
    config.hook.pytest_deselected(items=unselected)
    items[:] = [item for item in items if item not in unselected]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and (package := _absent_package(call.excinfo.value)):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, LEFT_OUT + package)
    return _fail_skip_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2]
        if LEFT_OUT not in reason:
            report.outcome = "failed"
            report.longrepr = f"CI allows no skipped test. {reason}"
    return report
