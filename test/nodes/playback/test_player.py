import time

import pytest

from uavdet_ros.media.sources import Source, SourceFrame
from uavdet_ros.nodes.playback import player


class Stamped(Source):
    rate_hz = 20.0

    def __init__(self, stamps_s):
        super().__init__("stamped", print)
        self.stamps_s = stamps_s

    def _frames(self):
        for index, stamp_s in enumerate(self.stamps_s):
            yield SourceFrame(str(index), None, round(stamp_s * 1e9))


def play(source, answers=lambda count: True, rate_hz=0):
    sent, warnings = [], []

    def send(frame):
        sent.append((frame.name, time.monotonic()))
        if answers(len(sent)):
            playing.processed(len(sent))
        return len(sent)

    playing = player.Player(source, rate_hz, send, warnings.append)
    playing.play()
    return sent, warnings


def test_gaps_follow_the_stamps_but_not_a_clock_that_was_set():
    sent, _ = play(Stamped([0, 0.1, 0.5, 0.2, 1e6]))
    assert [name for name, _ in sent] == list("01234")
    assert 0.49 <= sent[-1][1] - sent[0][1] < 60


def test_a_frame_that_gets_no_answer_is_sent_again(monkeypatch):
    monkeypatch.setattr(player, "RESEND_S", 0.01)
    sent, warnings = play(Stamped([0, 0.01]), answers=lambda count: count != 2)
    assert [name for name, _ in sent] == list("011")
    assert len(warnings) == 1


@pytest.mark.parametrize(
    ("rate_hz", "expected"), [(0, 300), (1, 11), (20, 200), (30, 300), (99, 300)]
)
def test_a_live_source_is_thinned_to_the_rate(rate_hz, expected):
    source = Stamped([1 + index / 30 + index % 2 * 0.005 for index in range(300)])
    source.live = True
    assert len(play(source, rate_hz=rate_hz)[0]) == pytest.approx(expected, abs=1)
