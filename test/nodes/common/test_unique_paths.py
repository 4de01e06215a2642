from uavdet_ros.nodes.common.unique_paths import unique_path


def test_a_clock_that_repeats_itself_never_gives_a_name_twice(tmp_path, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "19700101-000030")
    for _ in range(3):
        unique_path(tmp_path, "uavdet", ".mp4").touch(exist_ok=False)
    assert len(list(tmp_path.glob("uavdet-19700101-000030*.mp4"))) == 3
