from uavdet_ros.nodes.overlay.pairing import MAX_HELD_BYTES, Pairing
from uavdet_ros.wire.header import Header


def at(sec):
    return Header(sec, 0, "camera")


def test_boxes_find_their_own_frame_and_skipped_frames_are_forgotten():
    pairing = Pairing()
    for sec in (1, 2, 3):
        assert pairing.add_image(at(sec), f"frame {sec}", 1) is None
    assert pairing.add_boxes(at(2), "boxes") == "frame 2"
    assert pairing.add_boxes(at(1), "boxes") is None
    assert pairing.add_boxes(at(3), "boxes") == "frame 3"


def test_boxes_that_come_first_wait_for_their_frame():
    pairing = Pairing()
    assert pairing.add_boxes(at(2), "boxes") is None
    assert pairing.add_image(at(1), "frame", 1) is None
    assert pairing.add_image(at(2), "frame", 1) == "boxes"


def test_unanswered_frames_do_not_fill_the_memory():
    pairing = Pairing()
    for sec in range(4):
        pairing.add_image(at(sec), f"frame {sec}", MAX_HELD_BYTES // 2)
    assert pairing.add_boxes(at(1), "boxes") is None
    assert pairing.add_boxes(at(2), "boxes") == "frame 2"
