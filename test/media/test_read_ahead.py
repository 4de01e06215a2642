import threading
import time

import pytest
from labelled_sets import grey, write_bag

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.read_ahead import computed, read_ahead
from uavdet_ros.media.source import Source, SourceFrame
from uavdet_ros.media.sources import open_source
from uavdet_ros.perception.frame import Frame


class Counted(Source):
    def __init__(self, count, error=None):
        super().__init__("counted", print)
        self.count, self.error, self.read, self.ended = count, error, 0, False
        self.second_read = threading.Event()

    def _frames(self):
        try:
            for index in range(self.count):
                self.read += 1
                if index == 1:
                    self.second_read.set()
                yield SourceFrame(str(index), Frame(grey(0, 2, 2)), index)
            if self.error:
                raise self.error
        finally:
            self.ended = True


def test_a_bags_frames_come_unchanged_and_in_order(tmp_path):
    source = open_source(write_bag(tmp_path / "bag", frames=9))
    assert [each.frame.pixels.mean() for each in list(read_ahead(source))] == list(range(9))


def test_an_error_comes_after_the_frames_before_it():
    names = []
    with pytest.raises(UavdetError, match="cut short"):
        names.extend(each.name for each in read_ahead(Counted(2, UavdetError("cut short"))))
    assert names == ["0", "1"]


def test_it_reads_a_few_frames_ahead_and_lets_go_when_closed():
    source = Counted(1000)
    frames = read_ahead(source)
    next(frames)
    assert source.second_read.wait(60)
    frames.close()
    assert source.read <= 4 and source.ended


def test_the_reader_has_finished_before_a_timed_frame_is_given():
    source = Counted(7)
    assert [source.read for _ in read_ahead(source, lambda _: True)] == [4, 5, 6, 7, 7, 7, 7]


def numbered(count):
    return (SourceFrame(str(n), Frame(grey(n, 2, 2)), n) for n in range(count))


def number_of(frame):
    return int(frame.pixels.max())


def test_workers_run_side_by_side_and_their_results_keep_the_frames_order():
    second_done = threading.Event()

    def work(frame):
        if number_of(frame) == 0:
            assert second_done.wait(60)
        elif number_of(frame) == 2:
            second_done.set()
        return number_of(frame)

    results = [(each.stamp_ns, made) for each, made in computed(numbered(9), [work, work])]
    assert results == [(n, n) for n in range(9)]


def test_a_worker_has_one_frame_at_a_time():
    def worker(lock):
        def work(_frame):
            was_free = lock.acquire(blocking=False)
            time.sleep(0.001)
            lock.release()
            return was_free

        return work

    workers = [worker(threading.Lock()) for _ in range(3)]
    assert [was_free for _, was_free in computed(numbered(30), workers)] == [True] * 30


def test_a_workers_error_comes_after_the_frames_before_it():
    def work(frame):
        if number_of(frame) == 3:
            raise UavdetError("lost")

    names = []
    with pytest.raises(UavdetError, match="lost"):
        names.extend(each.name for each, _ in computed(numbered(9), [work, work]))
    assert names == ["0", "1", "2"]


def test_workers_take_a_few_frames_ahead_and_end_when_closed():
    source, threads = Counted(1000), set(threading.enumerate())
    results = computed(source, [number_of, number_of])
    next(results)
    results.close()
    assert source.read <= 4 and set(threading.enumerate()) <= threads
