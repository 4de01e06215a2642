import pytest

from uavdet_ros.nodes.camera.choice import POLL_S, CameraChoice, Link, Publisher
from uavdet_ros.wire.packets import COMPRESSED_IMAGE, IMAGE

LINKS = [Link(kind, reliable) for kind in (IMAGE, COMPRESSED_IMAGE) for reliable in (True, False)]


class Topic:
    """Delivers frames as DDS does: to a subscription of their type that asks for no more."""

    def __init__(self):
        self.periods_s, self.polls = {}, 0
        self.sender = lambda publisher: publisher.gid
        self.choice = CameraChoice(lambda: list(self.periods_s))

    def restart(self):
        self.choice = CameraChoice(lambda: list(self.periods_s), self.choice.kept())

    def add(self, name, link=LINKS[0], period_s=POLL_S):
        publisher = Publisher(f"{name}{len(self.periods_s)}".encode(), name, link)
        self.periods_s[publisher] = period_s
        return publisher

    def run(self, seconds):
        """Return the publisher of each frame that is accepted."""
        accepted = []
        for _ in range(round(seconds / POLL_S)):
            self.polls += 1
            link = self.choice.poll()
            for each, period_s in reversed(self.periods_s.items()):
                due = period_s and self.polls * POLL_S % period_s == 0
                heard = each.link in (link, link._replace(reliable=True))
                if due and heard and self.choice.accepts(self.sender(each), each.node):
                    accepted.append(each)
        return accepted


@pytest.fixture
def topic():
    return Topic()


@pytest.mark.parametrize("period_s", [None, POLL_S], ids=["silent", "sending"])
@pytest.mark.parametrize("theirs", LINKS, ids=str)
@pytest.mark.parametrize("ours", LINKS, ids=str)
def test_a_newcomer_costs_a_working_camera_no_frame_and_is_named(topic, ours, theirs, period_s):
    camera = topic.add("/gimbal", ours)
    topic.run(1)
    assert topic.choice.crowding() is None
    topic.add("/other", theirs, period_s)
    assert topic.run(30) == [camera] * 120
    assert topic.choice.link == ours
    assert "/other" in topic.choice.crowding()
    assert "stays with /gimbal" in topic.choice.crowding()


@pytest.mark.parametrize("idle", LINKS, ids=str)
@pytest.mark.parametrize("ours", LINKS, ids=str)
def test_a_camera_is_found_behind_a_silent_publisher_and_again_after_a_pause(topic, ours, idle):
    topic.add("/idle", idle, None)
    topic.run(5)
    camera = topic.add("/gimbal", ours)
    assert topic.run(1)
    for pause_s in range(1, 12):
        topic.periods_s[camera] = None
        topic.run(pause_s)
        topic.periods_s[camera] = POLL_S
        assert topic.run(3.25)
        topic.run(2)
        assert topic.choice.link == ours


@pytest.mark.parametrize("period_s", [2, 3, 4, 5, 10])
def test_a_slow_mapping_camera_is_found_and_then_kept(topic, period_s):
    topic.add("/idle", LINKS[0], None)
    topic.add("/mapper", LINKS[2], period_s)
    topic.run(8 * period_s)
    assert len(topic.run(10 * period_s)) == 10


@pytest.mark.parametrize("link", LINKS, ids=str)
def test_a_killed_camera_that_is_still_listed_gives_way_to_its_successor(topic, link):
    killed = topic.add("/gimbal")
    topic.run(5)
    topic.periods_s[killed] = None
    successor = topic.add("/gimbal", link)
    assert topic.run(1.25) == [successor]


def test_a_camera_that_has_left_gives_way_at_once_and_a_dead_twin_is_not_reported(topic):
    first = topic.add("/gimbal")
    topic.run(1)
    second = topic.add("/gimbal")
    topic.run(1)
    assert topic.choice.crowding().count("/gimbal") == 3
    del topic.periods_s[first]
    assert topic.run(POLL_S) == [second]
    topic.periods_s[first] = None
    topic.run(POLL_S)
    assert topic.choice.crowding() is None


@pytest.mark.parametrize("gids", [True, False], ids=["by gid", "by frame_id"])
@pytest.mark.parametrize("period_s", [POLL_S, 5])
@pytest.mark.parametrize("theirs", LINKS, ids=str)
@pytest.mark.parametrize("ours", LINKS, ids=str)
def test_a_restarted_node_keeps_its_camera_unless_that_has_died(
    topic, ours, theirs, period_s, gids
):
    if not gids:
        topic.sender = lambda publisher: publisher.node
    camera = topic.add("/gimbal", ours, period_s)
    topic.run(20)
    other = topic.add("/other", theirs)
    topic.restart()
    assert set(topic.run(20)) == {camera}
    topic.restart()
    topic.periods_s[camera] = None
    assert set(topic.run(3 + 3 * period_s)) == {other}
