import json
import re
import sys

import av
import cv2
import numpy as np
import pytest
from review_pages import data_of

from uavdet_ros.simulation.earth import LATITUDE, LONGITUDE

pytestmark = pytest.mark.slow

DEMO = (sys.executable, "-m", "uavdet_ros.nodes.playback.demo")


def review_of(ros, demo):
    (page,) = ros.folder.glob("uavdet-demo-*/review.html")
    assert str(page) in demo.output.splitlines()[-1]
    return data_of(page), json.loads(page.with_name("objects.geojson").read_text())["features"]


def test_the_demo_ends_by_itself_with_a_video_of_every_frame_and_a_page(ros, flight_images):
    not_played = flight_images[0].parent / "other/a.png"
    not_played.parent.mkdir()
    cv2.imwrite(str(not_played), cv2.imread(str(flight_images[0])))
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
    page, _ = review_of(ros, demo)
    assert set() < {each["name"] for each in page["frames"]} <= {f.name for f in flight_images}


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
    page, features = review_of(ros, demo)
    assert page["paths"] and page["footprints"] and len(page["objects"]) >= 10
    assert all(each["crop"] and each["xy"] for each in page["objects"])
    places = np.array([each["geometry"]["coordinates"] for each in features])
    assert np.abs(places - (LONGITUDE, LATITUDE)).max() < 0.01


def test_the_demo_names_a_source_that_is_missing(ros):
    demo = ros.start(*DEMO, "gone.mp4")
    assert demo.finish() != 0
    assert demo.saying("'gone.mp4' does not exist")
    assert not demo.saying("Traceback")
