from fractions import Fraction

import av
import numpy as np
import pytest
from made_up_videos import HEIGHT, WIDTH, copy_packets, number_on, numbered, write_video

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.sources import open_source
from uavdet_ros.media.video import packets, resuming
from uavdet_ros.media.video.images import lone_frame
from uavdet_ros.media.video_writer import VideoWriter
from uavdet_ros.perception.frame import Frame

X264 = "bframes=3:b-adapt=0:scenecut=0:keyint=10"
B_FRAMES = {"options": {"x264-params": X264}}
MPEG = {"options": {"bf": "2", "g": "9", "sc_threshold": "1000000000"}}
KINDS = {
    "b-frames.mp4": B_FRAMES,
    "b-frames.mkv": B_FRAMES,
    "b-frames.ts": B_FRAMES,
    "b-frames.avi": B_FRAMES,
    "b-frames.flv": B_FRAMES,
    "b-frames.h264": B_FRAMES,
    "open-groups.mp4": {"options": {"x264-params": X264 + ":open-gop=1"}},
    "refreshed.mp4": {"options": {"x264-params": "bframes=0:keyint=10:intra-refresh=1"}},
    "plain.h264": {"options": {"x264-params": "bframes=0:keyint=10"}},
    "plain.avi": {"options": {"x264-params": "bframes=0:keyint=10"}},
    "fragments.mp4": {**B_FRAMES, "muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "h265.mp4": {"codec": "libx265", "options": {"x265-params": "keyint=10:log-level=none"}},
    "xvid.avi": {"codec": "mpeg4", **MPEG},
    "mpeg2.ts": {"codec": "mpeg2video", **MPEG},
    "mjpeg.avi": {"codec": "mjpeg", "pix_fmt": "yuvj420p"},
}


def read(frames):
    return [(number_on(each.frame), round(each.stamp_ns / 1e6)) for each in frames]


def evenly(count):
    return [(number, 100 * number) for number in range(count)]


@pytest.mark.parametrize("name", KINDS)
def test_frames_have_their_own_times_from_any_position(tmp_path, name):
    source = open_source(str(write_video(tmp_path / name, 60, **KINDS[name])))
    assert source.rate_hz == pytest.approx(10, rel=0.05)
    assert read(source) == evenly(60) and source.bad_frames == 0
    whole = [(each.name, each.stamp_ns, each.frame.pixels.tobytes()) for each in source]
    for start in (0, 1, 20, 21, 38, 40, 41, 59, 60, 99, 19, 33):
        rest = source.frames_from(start)
        assert [(e.name, e.stamp_ns, e.frame.pixels.tobytes()) for e in rest] == whole[start:]


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.ts", "h265.mp4", "plain.h264"])
def test_resuming_passes_over_all_but_the_last_groups(tmp_path, monkeypatch, name):
    source = open_source(str(write_video(tmp_path / name, 100, **KINDS[name])))
    results, real = [], resuming._drop_groups
    monkeypatch.setattr(resuming, "_drop_groups", lambda *a: results.append(real(*a)) or results[0])
    assert read(source.frames_from(95)) == evenly(100)[95:]
    assert len(results[0][0]) >= 65


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.mkv"])
def test_a_later_jump_does_not_read_the_start_again(tmp_path, monkeypatch, name):
    source = open_source(str(write_video(tmp_path / name, 100, **KINDS[name])))
    next(source.frames_from(75))
    seen, real = [], packets.demux
    monkeypatch.setattr(packets, "demux", lambda *a: (seen.append(p) or p for p in real(*a)))
    assert read(source.frames_from(95)) == evenly(100)[95:]
    assert len(seen) <= 50


def test_a_recording_that_begins_between_key_frames_resumes_at_the_same_frames(tmp_path):
    path = write_video(tmp_path / "a.ts", 80, **B_FRAMES)
    path.write_bytes(path.read_bytes()[188 * 12 :])
    source = open_source(str(path))
    whole = [(each.name, each.stamp_ns, number_on(each.frame)) for each in source]
    position = int(whole[-5][0].rpartition("#")[2])
    rest = source.frames_from(position)
    assert [(each.name, each.stamp_ns, number_on(each.frame)) for each in rest] == whole[-5:]


def test_b_frames_copied_from_a_raw_stream_are_timed_in_the_order_of_display(tmp_path):
    raw = write_video(tmp_path / "a.mp4", **B_FRAMES)
    copy = copy_packets(raw, tmp_path / "b.mkv", lambda number: 100 * number)
    assert read(open_source(str(copy))) == evenly(20)


def test_repeated_timestamps_are_spread_out(tmp_path):
    video = write_video(tmp_path / "a.mp4", options={"bf": "0"})
    copy = copy_packets(video, tmp_path / "b.mkv", lambda number: number // 2 * 200)
    assert read(open_source(str(copy))) == evenly(20)


def test_time_goes_on_through_two_recordings_joined_end_to_end(tmp_path):
    path = write_video(tmp_path / "a.ts", **B_FRAMES)
    path.write_bytes(path.read_bytes() * 2)
    assert read(open_source(str(path))) == [(n % 20, 100 * n) for n in range(40)]


def test_a_variable_rate_is_read_and_written_again(tmp_path):
    times_ms = [0, 33, 66, 500, 520, 3000, 3033]
    source = open_source(str(write_video(tmp_path / "a.mp4", 7, times_ms=times_ms)))
    with VideoWriter(tmp_path / "b.mp4", source.rate_hz) as writer:
        for each in source:
            writer.write(each.frame.to_bgr(), each.stamp_ns + 10**18)
    assert read(source) == read(open_source(str(tmp_path / "b.mp4"))) == list(enumerate(times_ms))


def combed(count):
    """A bar that moves 4 pixels a field."""
    images = [np.zeros((HEIGHT, WIDTH, 3), np.uint8) for _ in range(count)]
    for number, image in enumerate(images):
        for field in (0, 1):
            left = 8 * number + 4 * field
            image[field::2, left : left + 8] = 200
    return images


def combing(frame):
    return np.abs(np.diff(frame.to_bgr()[4:-4, :, 0].astype(int), axis=0)).mean()


@pytest.mark.parametrize("flags", ["tff=1", "bff=1", "interlaced=0"])
def test_only_video_that_is_flagged_is_deinterlaced(tmp_path, flags):
    options = {"x264-params": flags, "qp": "5"}
    path = write_video(tmp_path / "a.ts", combed(6), options=options)
    frames = list(open_source(str(path)))
    assert [each.stamp_ns for each in frames] == [10**8 * number for number in range(6)]
    with av.open(str(path)) as file:
        live = lone_frame(next(file.decode(video=0)))
    worst = max(map(combing, [live, *(each.frame for each in frames)]))
    assert worst > 20 if flags == "interlaced=0" else worst < 4


def test_pixels_that_are_not_square_are_made_so(tmp_path):
    (only,) = open_source(str(write_video(tmp_path / "a.mp4", 1, aspect=Fraction(3, 2))))
    assert (only.frame.width, only.frame.height) == (96, HEIGHT)


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [
        ((0, 1, -1, 0), lambda image: np.rot90(image, -1)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, -1), lambda image: image[::-1, ::-1]),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda image: image[::-1, ::-1].swapaxes(0, 1)),
    ],
)
def test_a_video_is_turned_and_mirrored_as_its_matrix_says(tmp_path, matrix, shown):
    image = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    image[:16, :32] = 255
    data = bytearray(write_video(tmp_path / "a.mp4", [image] * 2).read_bytes())
    a, b, c, d = (value << 16 for value in matrix)
    start = data.index(b"tkhd") + 44
    data[start : start + 36] = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 30], ">i4").tobytes()
    (tmp_path / "a.mp4").write_bytes(data)
    _, second = open_source(str(tmp_path / "a.mp4"))
    assert np.array_equal(second.frame.to_bgr() > 127, shown(image) > 127)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "options"),
    [
        ("a.mkv", "ffv1", "gray16le", {}),
        ("a.mov", "png", "gray16be", {}),
        ("a.avi", "ffv1", "gray12le", {}),
        ("a.mp4", "libx264", "gray10le", {"qp": "0"}),
    ],
)
def test_deep_grey_video_is_stretched_as_a_still_is(tmp_path, name, codec, pix_fmt, options):
    scene = np.random.default_rng(0).integers(700, 760, (HEIGHT, WIDTH - 2)).astype(np.uint16)
    path = write_video(tmp_path / name, [scene], codec, pix_fmt, source=pix_fmt, options=options)
    (only,) = open_source(str(path))
    assert np.array_equal(only.frame.to_bgr(), Frame(scene, "mono").to_bgr())


def test_10_bit_colour_keeps_its_colours(tmp_path):
    image = np.full((HEIGHT, WIDTH, 3), (60, 120, 180), np.uint8)
    (only,) = open_source(str(write_video(tmp_path / "a.mp4", [image], pix_fmt="yuv420p10le")))
    assert np.abs(only.frame.to_bgr() - image.astype(int)).max() < 5


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_metadata_may_hold_any_bytes(tmp_path, name):
    path = write_video(tmp_path / name, 3, title="Vol d'essai")
    path.write_bytes(path.read_bytes().replace(b"d'essai", b"\xe9t\xe9\xff\xfe\x80\xc3"))
    assert read(open_source(str(path))) == evenly(3)


def test_a_damaged_frame_is_skipped_and_the_rest_keep_their_positions_and_times(tmp_path):
    path = write_video(tmp_path / "a.avi", 10, **KINDS["mjpeg.avi"])
    with av.open(str(path)) as file:
        fifth = [bytes(packet) for packet in file.demux(video=0)][4]
    path.write_bytes(path.read_bytes().replace(fifth, b"\1" * len(fifth)))
    said = []
    source = open_source(str(path), said.append)
    assert read(source) == evenly(4) + evenly(10)[5:]
    assert source.bad_frames == len(said) == 1 and "a.avi#4" in said[0]
    assert read(source.frames_from(5)) == evenly(10)[5:]
    assert read(source.frames_from(8)) == evenly(10)[8:]


@pytest.mark.parametrize("name", ["b-frames.mp4", "b-frames.mkv", "xvid.avi"])
@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_frames_that_damage_has_smeared_are_skipped_too(tmp_path, name, kept_share):
    path = write_video(tmp_path / name, noisy(40), **KINDS[name])
    whole = {each.name: each.frame.pixels for each in open_source(str(path))}
    with av.open(str(path)) as file:
        coded = list(file.demux(video=0))
        hit = bytes(coded[[n for n, each in enumerate(coded) if each.is_keyframe][1] + 1])
    kept = hit[: int(len(hit) * kept_share)]
    path.write_bytes(path.read_bytes().replace(hit, kept.ljust(len(hit), b"\0")))
    source = open_source(str(path), lambda _: None)
    frames = list(source)
    assert 25 <= len(frames) < 39 and len(frames) + source.bad_frames == 40
    assert all(np.array_equal(each.frame.pixels, whole[each.name]) for each in frames)


def noisy(count):
    noise = np.random.default_rng(0).integers(30, size=(count, HEIGHT, WIDTH, 3), dtype=np.uint8)
    return [numbered(number) + noise[number] for number in range(count)]


@pytest.mark.parametrize(
    ("name", "muxer"),
    [
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
        ("a.avi", {}),
        ("a.ts", {}),
        ("a.m2ts", {}),
    ],
)
def test_a_cut_off_file_gives_its_frames_and_says_so(tmp_path, name, muxer):
    path = write_video(tmp_path / name, noisy(40), options={"bf": "0", "qp": "10"}, muxer=muxer)
    said = []
    assert len(list(open_source(str(path), said.append))) == 40 and not said
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 | 1])
    frames = read(open_source(str(path), said.append))
    assert len(frames) > 10 and frames == evenly(len(frames))
    assert "cut off after" in said[-1]


@pytest.mark.parametrize("size", [0, 5000])
def test_a_recording_of_which_nothing_was_written_is_called_empty(tmp_path, size):
    (tmp_path / "a.mp4").write_bytes(bytes(size))
    with pytest.raises(UavdetError, match="empty or begins with zeros"):
        open_source(tmp_path / "a.mp4")


@pytest.mark.parametrize("keep", ["half", "no index", "half the index", "open-ended"])
def test_a_recording_with_no_index_is_called_that(tmp_path, keep):
    data = bytearray(write_video(tmp_path / "a.mp4", noisy(10)).read_bytes())
    index, media = data.rindex(b"moov") - 4, data.index(b"mdat") - 4
    if keep == "open-ended":
        data[media : media + 4] = bytes(4)
    length = {"half": index // 2, "half the index": index + 200}.get(keep, index)
    (tmp_path / "a.mp4").write_bytes(data[:length])
    with pytest.raises(UavdetError, match="has no index"):
        list(open_source(str(tmp_path / "a.mp4")))
