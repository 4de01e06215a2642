import logging
import threading

import pytest

pytestmark = pytest.mark.ros


def say(handler, *texts):
    for text in texts:
        handler.handle(logging.makeLogRecord({"msg": text}))


def test_lines_beyond_the_backlog_are_dropped_and_counted():
    from uavdet_ros.nodes.launching.output import BackgroundWriter

    written, writing, free = [], threading.Event(), threading.Event()

    class Blocked(logging.Handler):
        def emit(self, record):
            writing.set()
            free.wait(60)
            written.append(record.msg)

    handler = Blocked()
    writer = BackgroundWriter(handler, backlog_lines=2)
    say(handler, "a")
    assert writing.wait(60)
    say(handler, *"bcdef")
    free.set()
    writer.close()
    assert written == [*"abc", "3 lines were dropped while this output was blocked"]


def test_a_log_that_cannot_be_written_is_reported_once(tmp_path, capsys):
    from uavdet_ros.nodes.launching.output import BackgroundWriter

    handler = logging.FileHandler(tmp_path / "gone" / "launch.log", delay=True)
    writer = BackgroundWriter(handler)
    say(handler, "a", "b")
    writer.close()
    [line] = capsys.readouterr().err.splitlines()
    assert "cannot write its log" in line and "gone/launch.log" in line
