import base64
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from ground_scenes import geodetic
from made_up_videos import write_video
from marked_ground import HFOV_DEG, MARKS, photograph, sideways_flight, view_from
from review_pages import data_of
from tagged_footage import write_subtitles

from uavdet_ros.objects.review import images
from uavdet_ros.perception.frame import decode_image
from uavdet_ros.survey import pictures
from uavdet_ros.survey.footage import Recording
from uavdet_ros.survey.run import Survey

FLIGHT = sideways_flight()
LENS_AND_TILT = "--hfov", HFOV_DEG, "--tilt", 70

KILLED_IN_FRAME_46 = """
import os, signal
from uavdet_ros.cli.main import main
from uavdet_ros.survey.run import Survey
take = Survey._take
Survey._take = lambda run, *rest: os.kill(os.getpid(), 9) if run.frames == 45 else take(run, *rest)
main()
"""


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    frames = [photograph(view_from(*each)) for each in FLIGHT]
    how = {"source": "rgb24", "options": {"g": "10", "preset": "veryfast", "crf": "18"}}
    return write_video(tmp_path_factory.mktemp("video") / "a.mp4", frames, **how)


@pytest.fixture
def video(filmed, tmp_path):
    os.link(filmed, tmp_path / "DJI_0001.MP4")
    return tmp_path / "DJI_0001.MP4"


def subtitle(video, gimbal, flight=FLIGHT):
    texts = [
        "[latitude: {:.6f}] [longitude: {:.6f}] [rel_alt: 40.0]".format(*geodetic((east, north, 0)))
        + f" [focal_len: 24.00] [gb_yaw: {heading} gb_pitch: {-tilt} gb_roll: 0.0]" * gimbal
        for east, north, heading, tilt in flight
    ]
    write_subtitles(video.with_name("dji_0001.srt"), texts, 0.1)
    return video


def test_a_video_is_placed_by_its_subtitles(survey, video):
    done = survey(subtitle(video, gimbal=True))
    assert done.has_each_mark_once(within_m=1.5)
    assert all(each["speed_mps"] < 1 for each in done.properties)
    assert "in 40 frames" in survey(video, "--rate-hz", 5).stdout


def test_the_heading_of_a_sideways_flight_is_measured_and_not_taken_from_its_track(survey, video):
    done = survey(subtitle(video, gimbal=False), *LENS_AND_TILT)
    assert done.has_each_mark_once(within_m=2)
    assert "no position" not in done.stderr


@pytest.mark.parametrize("stretch", [0, 3])
def test_a_track_that_does_not_match_the_images_gives_no_heading(survey, video, stretch):
    flight = [(stretch * east, *rest) for east, *rest in FLIGHT]
    done = survey(subtitle(video, False, flight), *LENS_AND_TILT)
    assert len(done.features) == len(MARKS) and not done.points
    assert done.stderr.count("it has no heading") == 1


def test_with_no_satellites_objects_have_speeds_and_no_place_on_earth(survey, video):
    done = survey(video, *LENS_AND_TILT, "--height", 40)
    assert len(done.features) == len(MARKS) and not done.points
    assert np.max([each["speed_mps"] for each in done.properties]) < 1
    assert done.stderr.count("no satellite position") == 1


def test_subtitles_of_another_length_are_doubted_and_place_nothing_past_their_end(survey, video):
    done = survey(subtitle(video, True, FLIGHT[:20]))
    assert "DJI_0001.MP4 lasts 8 s and dji_0001.srt 2 s" in done.stderr
    assert "no satellite position in its subtitles" in done.stderr


@pytest.mark.parametrize("words", [(), ("--height", 40, *LENS_AND_TILT)])
def test_a_video_that_was_cut_from_a_longer_one_gets_no_latitude(survey, video, words):
    done = survey(subtitle(video, True, FLIGHT[:40] + FLIGHT), "--rate-hz", 2, *words)
    assert done.features and not done.points
    assert "8 s and dji_0001.srt 12 s; give the uncut video" in done.collection["notes"][0]


def test_a_shells_list_of_a_cards_files_surveys_each_video_once(survey, video):
    os.link(subtitle(video, True), video.with_suffix(".LRF"))
    done = survey(*video.parent.iterdir(), "--rate-hz", 2)
    assert "in 16 frames" in done.stdout and not done.collection["notes"]


def test_of_two_copies_of_a_video_the_one_with_subtitles_is_surveyed(survey, video, tmp_path):
    (tmp_path / "copy").mkdir()
    os.link(subtitle(video, True), tmp_path / "copy" / video.name)
    done = survey(tmp_path / "copy", video, "--rate-hz", 5)
    assert done.has_each_mark_once(within_m=1) and "left out copies" in done.stderr


def test_subtitles_that_cannot_be_used_are_named_and_the_objects_still_counted(survey, video):
    write_subtitles(video.with_suffix(".SRT"), ["GPS (8.0000, 47.0000, 490.5)"])
    done = survey(video)
    assert "DJI_0001.SRT" in done.stderr and "which number" in done.stderr
    assert len(done.features) == len(MARKS) and not done.points


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_survey_is_partial_and_ends_as_an_unbroken_one(
    survey, video, monkeypatch, number
):
    if signal.getsignal(number) == signal.SIG_IGN:  # as under nohup
        monkeypatch.setattr(signal, "getsignal", lambda _: signal.SIG_DFL)
    if number != signal.SIGHUP:  # and once with no poses, when only tracks tell objects apart
        subtitle(video, gimbal=True)
    take = Survey._take

    def take_until_signalled(run, *rest):
        if run.frames == 44:
            signal.raise_signal(number)
        take(run, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Survey, "_take", take_until_signalled)
        stopped = survey(video, status=130)
    assert stopped.collection["partial"] and stopped.features
    assert "45 frames" in stopped.stdout and "(partial)" in stopped.stdout
    resumed = survey(video)
    assert "80 frames, 45 of them from an earlier run" in resumed.stdout
    assert resumed.collection == survey(video, out="unbroken").collection


@pytest.mark.slow
def test_a_killed_survey_loses_no_frame(survey, arguments, video, tmp_path):
    command = [sys.executable, "-c", KILLED_IN_FRAME_46, *arguments(subtitle(video, gimbal=True))]
    assert subprocess.run(command, check=False).returncode == -9
    assert '"partial": true' in (tmp_path / "out/objects.geojson").read_text()
    resumed = survey(video)
    assert "46 of them from an earlier run" in resumed.stdout
    assert resumed.has_each_mark_once(within_m=1.5)
    assert (resumed.out / "review.html").read_text().count("/9j/") > len(MARKS)


def test_a_video_is_read_once_however_few_frames_are_held(survey, video, monkeypatch):
    monkeypatch.setattr(pictures, "_HELD_FRAMES", 1)
    monkeypatch.setattr(Recording, "again", None)
    page = data_of(survey(subtitle(video, gimbal=True)).out / "review.html")
    assert len(page["objects"]) == len(MARKS) and all(each["crop"] for each in page["objects"])
    assert all(each["image"] for each in page["frames"])


def test_a_frame_that_was_reduced_for_a_fuller_page_is_made_again(survey, video, monkeypatch):
    monkeypatch.setattr(images, "_FRAMES_BYTES", 60_000)
    monkeypatch.setattr(pictures, "_HELD_FRAMES", 1)  # so the first frames stand for the rest
    frames = data_of(survey(subtitle(video, gimbal=True)).out / "review.html")["frames"]
    widths = [decode_image(base64.b64decode(each["image"])).width for each in frames]
    assert min(widths) > 0.7 * max(widths)
