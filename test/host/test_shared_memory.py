import fcntl

from uavdet_ros.host.shared_memory import remove_dead_segments


def test_only_the_segments_of_dead_processes_are_removed(tmp_path):
    kept = {"fastrtps_11", "fastrtps_11_el", "fastrtps_port7411", "fastrtps_port7411_el", "fast"}
    for name in (*kept, "fastrtps_2a", "fastrtps_2a_el", "fastrtps_3b", "fastdds_4c"):
        (tmp_path / name).touch()
    with (tmp_path / "fastrtps_11_el").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        remove_dead_segments(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == kept
