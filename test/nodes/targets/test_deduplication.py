from uavdet_ros.nodes.common import topics
from uavdet_ros.nodes.targets.deduplication import Deduplicator
from uavdet_ros.wire.header import Header


def test_each_frame_counts_once_whichever_topic_brings_it_first():
    deduplicator, kinds = Deduplicator(), {"c": topics.CANDIDATES, "d": topics.DETECTIONS}
    arrivals = ["d1", "d2", "c1", "c2", "c3", "d3", "d4", "c4", "d5", "d6", "d7", "d8", "d9"]
    taken = [
        each
        for each in arrivals
        if deduplicator.accepts(kinds[each[0]], Header(int(each[1]), 0, ""), now_s=int(each[1]))
    ]
    assert taken == ["d1", "d2", "c3", "c4", "d8", "d9"]


def test_detections_that_come_long_after_their_candidates_are_not_taken_again():
    deduplicator, headers = Deduplicator(), [Header(second, 0, "") for second in range(9)]
    assert all(deduplicator.accepts(topics.CANDIDATES, header, 0) for header in headers)
    assert not any(deduplicator.accepts(topics.DETECTIONS, header, 5) for header in headers)
