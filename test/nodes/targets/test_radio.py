"""What the targets node says of its radio."""

from contextlib import closing

from radio_bench import Receiver, found

from uavdet_ros.nodes.targets import radio as radio_module
from uavdet_ros.nodes.targets.flights import open_flight
from uavdet_ros.nodes.targets.radio import Radio
from uavdet_ros.objects.radio import sender
from uavdet_ros.objects.record import Changes


def test_objects_that_go_on_waiting_for_the_budget_are_a_problem(tmp_path, monkeypatch):
    monkeypatch.setattr(sender, "_SLOW_S", 600)
    values = {"radio_bytes_per_s": 50, "status_texts": True, "mavlink_url": "udpin:127.0.0.1:1"}
    with Receiver() as receiver, closing(open_flight(tmp_path, "uavdet", 0)[0]) as flight:
        values["cot_url"] = receiver.url
        with closing(Radio(values, flight, lambda _: True, is_rehearsal=False)) as radio:
            radio.offer(Changes([found(number, "person") for number in range(1, 50)], {}), 0)
            radio.tick()
            assert not radio.problems(has_fix=True)
            monkeypatch.setattr(radio_module, "_BEHIND_S", 0)
            cot, texts = radio.problems(has_fix=True)
    assert "raise radio_bytes_per_s" in cot and "48 people" in texts
