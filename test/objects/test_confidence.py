"""Which objects are listed, and how sure they are."""

import pytest
from ground_scenes import camera
from made_up_flights import Flight

HERE = [(0, 0, 0)]


def scores(flight):
    return [each.score for each in flight.inventory.objects()]


def test_sightings_raise_the_score_and_misses_lower_it_but_never_hide_what_a_still_showed():
    flight, history = Flight(), []
    flight.score = 0.4
    for places in (HERE, HERE, *[[]] * 20):
        flight.still(camera(90), places)
        history += scores(flight)
    assert history[0] == pytest.approx(0.4)
    assert history[1] > history[0] > history[-1] and len(history) == 22


@pytest.mark.parametrize("position", [(80, 0, 40), (0, 0, 100)])
def test_a_view_of_another_place_or_from_far_higher_is_no_miss(position):
    flight = Flight()
    flight.still(camera(90), HERE)
    flight.still(camera(90, position), [])
    assert scores(flight) == pytest.approx([0.8])


@pytest.mark.parametrize(("class_", "left"), [(0, 0), (2, 1)])
def test_a_glimpse_that_nothing_bears_out_is_withdrawn_unless_it_is_of_a_person(class_, left):
    flight = Flight(jitter=0)
    flight.classes, flight.score = (class_,), 0.5
    for _ in range(4):
        flight.film(camera(90), HERE, 0.2)
    [glimpse] = flight.inventory.changes().changed
    for _ in range(20):
        flight.film(camera(90), [], 1)
    assert len(scores(flight)) == left
    assert flight.inventory.changes().removed == ({} if left else {glimpse.id: None})


def test_a_car_that_was_seen_well_stays_listed_after_it_has_gone():
    flight = Flight()
    for places in [HERE] * 6 + [[]] * 60:
        flight.film(camera(90), places, 1)
    assert len(scores(flight)) == 1


@pytest.mark.parametrize(("class_", "listed"), [(0, 0), (2, 1)])
def test_boxes_that_barely_pass_do_not_add_up_to_a_car_but_do_list_a_person(class_, listed):
    flight = Flight(jitter=0)
    flight.classes, flight.score = (class_,), 0.27
    for _ in range(40):
        flight.film(camera(90), HERE, 0.2)
    assert len(scores(flight)) == listed
