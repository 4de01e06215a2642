from pathlib import Path
from types import SimpleNamespace

import pytest

from uavdet_ros.nodes.common import transport
from uavdet_ros.paths import share_dir

PROFILE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def profile_for(monkeypatch, environment, free_bytes=1 << 30):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=free_bytes))
    transport.tune_sending(environment)
    return environment.get(PROFILE)


def test_a_users_cyclone_settings_come_last_and_so_win():
    environment = {"CYCLONEDDS_URI": "file:///mine.xml"}
    transport.tune_receiving(environment)
    assert environment["CYCLONEDDS_URI"] == transport.CYCLONE_RECEIVE_BUFFER + ",file:///mine.xml"


def test_a_camera_gets_the_shipped_profile_unless_the_user_has_configured_fast_dds(monkeypatch):
    assert Path(profile_for(monkeypatch, {})).samefile(share_dir() / "config/fastdds_camera.xml")
    assert profile_for(monkeypatch, {PROFILE: "mine.xml"}) == "mine.xml"
    assert profile_for(monkeypatch, {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}) is None
    assert profile_for(monkeypatch, {}, free_bytes=64 << 20) is None


@pytest.mark.parametrize(
    "environment",
    [
        {"ROS_LOCALHOST_ONLY": "1"},
        {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
        {PROFILE: str(share_dir() / "config/fastdds_loopback.xml")},
    ],
)
def test_a_ros_that_is_limited_to_this_host_stays_so(monkeypatch, environment):
    text = Path(profile_for(monkeypatch, environment)).read_text()
    assert "segment_size" in text
    assert text.count("UDPv4") == text.count("<address>127.0.0.1</address>") == 1


def test_fast_dds_receives_over_udp_only_where_the_kernel_has_room(monkeypatch):
    monkeypatch.setattr(transport.dds, "receive_buffer_bytes", lambda: 212992)
    assert transport.for_unknown_camera({}) == {}
    monkeypatch.setattr(transport.dds, "receive_buffer_bytes", lambda: 4194304)
    assert transport.for_unknown_camera({})[PROFILE].endswith("fastdds_receiver.xml")
    assert transport.for_unknown_camera({PROFILE: "mine.xml"}) == {}
    assert transport.for_unknown_camera({"ROS_LOCALHOST_ONLY": "1"}) == {}
    on_loopback = {PROFILE: str(share_dir() / "config/fastdds_loopback.xml")}
    assert "127.0.0.1" in Path(transport.for_unknown_camera(on_loopback)[PROFILE]).read_text()


def test_every_profile_that_leaves_this_host_drops_what_a_link_cannot_carry():
    node, camera = {}, {}
    transport.tune_sending(camera)
    for environment in (node, camera):
        transport.tune_for_weak_links(environment)
    for path in (node[PROFILE], camera[PROFILE], share_dir() / "config/fastdds_receiver.xml"):
        assert "<non_blocking_send>true" in Path(path).read_text()


@pytest.mark.parametrize(
    "limit", [{"ROS_LOCALHOST_ONLY": "1"}, {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}]
)
def test_tuning_for_weak_links_opens_no_way_off_this_host(limit):
    environment = dict(limit)
    transport.tune_for_weak_links(environment)
    assert environment[PROFILE].endswith("fastdds_node_localhost.xml")
    assert "Multicast" not in environment["CYCLONEDDS_URI"]


def test_tuning_for_weak_links_yields_to_the_users_settings():
    environment = {PROFILE: "mine.xml", "CYCLONEDDS_URI": "file:///mine.xml"}
    transport.tune_for_weak_links(environment)
    assert environment[PROFILE] == "mine.xml"
    assert environment["CYCLONEDDS_URI"].endswith(",file:///mine.xml")


def test_cyclone_keeps_frames_for_two_readers_on_board_off_the_link():
    environment = {}
    transport.tune_for_weak_links(environment)
    assert "<AllowMulticast>spdp<" in environment["CYCLONEDDS_URI"]
