from uavdet_ros.nodes.playback.stamper import Stamper


def test_stamps_are_earlier_by_the_age_and_differ_while_the_clock_stands():
    stamper = Stamper()
    assert [stamper.stamp_ns(1000, age) for age in (100, 100, 300, 10)] == [900, 901, 902, 990]


def test_stamps_follow_a_clock_that_is_set_back_and_are_never_zero():
    stamper = Stamper()
    assert [stamper.stamp_ns(now, 5) for now in (1000, 100, 110, 0)] == [995, 95, 105, 1]
