import re
import sys

import av
import cv2
import pytest

pytestmark = pytest.mark.slow

DEMO = (sys.executable, "-m", "uavdet_ros.nodes.playback.demo")


def test_the_demo_ends_by_itself_with_a_video_of_every_frame(ros, flight_images):
    demo = ros.start(*DEMO, "my frames")
    assert demo.finish() == 0
    (video,) = ros.folder.glob("*.mp4")
    assert demo.saying(f"Saved the annotated video: {video}")
    assert "frames/s, median latency" in demo.saying("Done: 6 of 6 frames")[0]
    with av.open(str(video)) as container:
        images = [image.to_ndarray(format="bgr24") for image in container.decode(video=0)]
    assert len(images) == 6
    drawn_on = cv2.absdiff(images[-1], cv2.imread(str(flight_images[-1]))).max(axis=2) > 60
    assert 500 < drawn_on[100:].sum() < 0.1 * drawn_on.size


@pytest.mark.humble
@pytest.mark.cyclone
def test_without_a_source_the_demo_plays_the_bundled_flight_and_scores_it(ros):
    ros.env["UAVDET_GAZEBO"] = str(ros.folder / "no Gazebo here")
    demo = ros.start(*DEMO)
    assert demo.finish() == 0
    assert "median latency" in demo.saying("Done: ")[0]
    scores = re.search(r"truth: [\d.]+ \((\w+) ([\d.]+), (\w+) ([\d.]+)\)", demo.output).groups()
    ap50 = dict(zip(scores[::2], map(float, scores[1::2]), strict=True))
    # A slow machine answers only a few frames, and any few must do.
    assert ap50["vehicles"] >= 70
    assert ap50["people"] >= 20
    (video,) = ros.folder.glob("*.mp4")
    assert demo.saying(f"Saved the annotated video: {video}")


def test_the_demo_names_a_source_that_is_missing(ros):
    demo = ros.start(*DEMO, "gone.mp4")
    assert demo.finish() != 0
    assert demo.saying("'gone.mp4' does not exist")
    assert not demo.saying("Traceback")
