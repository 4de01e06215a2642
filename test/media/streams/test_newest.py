import threading

import av
from numbered_frames import KEYFRAME_EVERY, RATE_HZ, clip, number

from uavdet_ros.media.streams import newest
from uavdet_ros.media.streams.capture_clock import CaptureClock
from uavdet_ros.media.streams.link import CodedFrame


def test_a_decoder_that_is_behind_jumps_to_the_latest_keyframe(monkeypatch):
    class Time:
        now_s = 0.0

        def monotonic(self):
            return self.now_s

    monkeypatch.setattr(newest, "time", time := Time())
    images, decoder = newest.NewestImage(), av.CodecContext.create("h264", "r")
    for index, (data, is_keyframe) in enumerate(clip().packets[: 3 * KEYFRAME_EVERY + 1]):
        time.now_s, packet = index / RATE_HZ, av.Packet(data)
        packet.is_keyframe = is_keyframe
        images.put(CodedFrame(packet, decoder, CaptureClock(0), time.now_s, index=index))
    threading.Thread(target=images.decode_until_closed, daemon=True).start()
    frame, image = images.take(60)
    images.close()
    assert number(image.to_ndarray(format="bgr24")) == frame.index == 3 * KEYFRAME_EVERY
    assert images.jumps == 3
