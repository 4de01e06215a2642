"""The order and pace of Cursor-on-Target, by a made-up clock."""

import random
from dataclasses import replace
from typing import NamedTuple

import pytest
from radio_bench import found, parsed

from uavdet_ros.objects.radio.budget import DEFAULT_BYTES_PER_S, Budget
from uavdet_ros.objects.radio.cot import Events
from uavdet_ros.objects.radio.link import Address
from uavdet_ros.objects.radio.outbox import Outbox

STEP_S = 0.05
HEADER_BYTES = Address("tcp", "", 0).header_bytes


class Sent(NamedTuple):
    time_s: float
    size: int
    id: int
    event: object


class Bench:
    def __init__(self, objects=(), bytes_per_s=DEFAULT_BYTES_PER_S):
        self.outbox = Outbox(Events("uavdet-0123456789-{}".format))
        self.budget, self.time_s, self.sent = Budget(bytes_per_s), 0.0, []
        self.offer(*objects)

    def offer(self, *objects, **options):
        for each in objects:
            self.outbox.offer(each, 0, self.time_s, **options)

    def run(self, duration_s):
        """Return what is sent in this time."""
        before = len(self.sent)
        for _ in range(round(duration_s / STEP_S)):
            self.time_s += STEP_S
            if self.budget.wait_s(self.time_s):
                continue
            if xml := self.outbox.take(self.time_s, 1.8e9 + self.time_s):
                event, size = parsed(xml), len(xml) + HEADER_BYTES
                self.budget.spend(size, self.time_s)
                self.sent.append(Sent(self.time_s, size, int(event.uid.split("-")[2]), event))
        return self.sent[before:]


def ids(sent):
    return [each.id for each in sent]


def moved(each, time_s):
    return replace(each, latitude=each.latitude + time_s / 1e4, speed_mps=11.0, course_deg=0.0)


@pytest.mark.parametrize("crowd", ["car", "pedestrian"])
def test_with_200_moving_objects_the_budget_holds_and_each_new_person_is_sent_in_a_second(crowd):
    bench, others = Bench(), [found(number, crowd, 0.9) for number in range(1, 201)]
    for second in range(70):
        bench.offer(*(moved(each, second) for each in others))
        bench.run(0.4)
        if second % 10 == 0:
            bench.offer(found(1000 + second, "person", 0.3))
            assert 1000 + second in ids(bench.run(0.6))
        else:
            bench.run(0.6)
    for first in bench.sent:
        assert sum(e.size for e in bench.sent if 0 <= e.time_s - first.time_s <= 1) < 2000
    assert 0.8 < sum(each.size for each in bench.sent) / 70 / DEFAULT_BYTES_PER_S <= 1.01


def test_new_people_go_first_and_then_the_confident():
    objects = [found(1, score=0.4), found(2, score=0.9), found(3, "people", 0.3)]
    bench = Bench([*objects, found(4, "person", 0.5), found(5, latitude=None, longitude=None)])
    assert ids(bench.run(1.9)) == [4, 3, 2, 1]


def test_a_walking_crowd_does_not_silence_new_vehicles():
    crowd = [found(number, "person") for number in range(1, 31)]
    bench = Bench(crowd)
    bench.run(12)
    bench.offer(found(99))
    for second in range(2):
        bench.offer(*(moved(each, 1 + second) for each in crowd))
        bench.run(1)
    assert 99 in ids(bench.sent)


def test_repeats_make_up_for_a_link_that_loses_half():
    bench, chance = Bench(found(number) for number in range(1, 21)), random.Random(0)
    assert {each.id for each in bench.run(300) if chance.random() < 0.5} == set(range(1, 21))
    assert len(bench.sent) < 20 * 9


def test_only_a_change_that_matters_is_news():
    car = found(1)
    bench = Bench([car])
    assert len(bench.run(15)) == 3
    bench.offer(replace(car, latitude=car.latitude + 1e-5, score=0.85))
    assert not bench.run(5)
    for change in ({"longitude": 8.0001}, {"class_name": "van"}, {"score": 0.5}, {"sigma_m": 0.5}):
        bench.offer(car := replace(car, **change))
        assert len(bench.run(14)) == 3


def test_what_turns_out_to_be_a_person_counts_as_a_new_one():
    bench = Bench(found(number, score=1 - number / 100) for number in range(1, 50))
    bench.run(3)
    bench.offer(found(1, "person"))
    assert ids(bench.run(0.35))[:1] == [1]


def test_an_object_is_withdrawn_only_if_it_was_sent_and_may_come_back():
    bench = Bench([found(1)])
    bench.run(1)
    bench.offer(found(2))
    bench.offer(found(3), restored=True)
    bench.outbox.withdraw([1, 2, 3, 4], bench.time_s)
    sent = bench.run(15)
    assert sorted(ids(sent)) == [1, 1, 1, 3, 3, 3]
    assert {each.event.type for each in sent} == {"t-x-d-d"}
    bench.offer(found(1))
    assert [(each.id, each.event.type) for each in bench.run(1)] == [(1, "a-u-G-E-V")]
    bench.time_s += 3600
    assert set(ids(bench.run(70))) == {1}


def test_a_vehicle_that_drove_out_of_view_is_not_kept_alive():
    bench = Bench([moved(found(1), 0), found(2)])
    bench.run(1)
    bench.offer(moved(found(2), 5))
    bench.time_s += 61  # the link was down, so the marker of 2 is still that of a parked car
    assert {(each.id, each.event.type) for each in bench.run(20)} == {(2, "t-x-d-d")}


def test_a_budget_below_one_message_a_second_still_sends():
    sent = Bench((found(number) for number in range(1, 50)), bytes_per_s=50).run(100)
    assert 4500 < sum(each.size for each in sent) <= 5000 + sent[-1].size


def test_what_a_failed_link_may_have_lost_does_not_wait_for_its_refresh():
    bench = Bench([found(1), found(2, "person")])
    bench.run(15)
    assert not bench.run(2)
    bench.outbox.repeat_all()
    assert sorted(ids(bench.run(1))) == [1, 2]
