import queue
import threading
import time

from uavdet_ros.nodes.detector.worker import NewestWorker


def test_a_busy_worker_takes_only_the_newest_of_what_came_meanwhile():
    taken, go_on = queue.Queue(), threading.Event()
    worker = NewestWorker(lambda item: (taken.put(item), go_on.wait()))
    worker.offer(0)
    assert taken.get(timeout=30) == 0
    assert [worker.offer(item) for item in (1, 2, 3)] == [False, True, True]
    assert worker.busy_s > 0
    go_on.set()
    assert taken.get(timeout=30) == 3
    worker.close()
    assert taken.empty()


def test_a_rate_limit_delays_an_item_without_dropping_it():
    started = queue.Queue()
    worker = NewestWorker(lambda item: started.put(time.monotonic()))
    worker.limit_rate(5)
    before = time.monotonic()
    for item in range(3):
        worker.offer(item)
        last = started.get(timeout=30)
    worker.close()
    assert last - before >= 0.4
