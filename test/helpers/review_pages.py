"""Made-up surveys, as objects and as review pages."""

import json
import re
from dataclasses import replace

import cv2
import numpy as np
import pymap3d

from uavdet_ros.objects.crops import Cutter
from uavdet_ros.objects.exports.format import exports_of
from uavdet_ros.objects.exports.geojson import geojson_format
from uavdet_ros.objects.exports.kml import kml_format
from uavdet_ros.objects.exports.table import csv_format
from uavdet_ros.objects.record import FoundObject, Sighting
from uavdet_ros.objects.review.chart import Coverage
from uavdet_ros.objects.review.images import Reduced, reduced
from uavdet_ros.objects.review.page import Notes, write_review
from uavdet_ros.perception.frame import Frame

ORIGIN = (46.8, -92.0)
BOX = (400.0, 100.0, 440.0, 130.0)
# A blue frame with a red object.
FRAME = Frame(
    cv2.rectangle(
        np.full((360, 640, 3), (200, 0, 0), np.uint8), (400, 100), (440, 130), (0, 0, 255), -1
    )
)
REDUCED = Reduced(reduced(FRAME.pixels, 10**6), (640, 360))
SIGHTING = Sighting("clip.mp4", 0, 0, BOX, 0.5, *Cutter(FRAME).cut(BOX))


def on_earth(*east_north):
    return np.column_stack(pymap3d.enu2geodetic(*np.transpose(east_north), 0, *ORIGIN, 0)[:2])


def found(number, score=0.5, at=None, name="car", local=False, **sighting):
    """An object `at` so many metres east and north, whose ellipse is longest to the north-east."""
    made = FoundObject(number, name, score, 1, 0, 0, replace(SIGHTING, **sighting))
    if at is None:
        return made
    latitude, longitude = (None, None) if local else on_earth(at)[0].tolist()
    place = {"position": (*at, 0.0), "latitude": latitude, "longitude": longitude}
    return replace(made, **place, east_north_covariance=((2.5, 1.5), (1.5, 2.5)), sigma_m=2.0)


def eastward_flight():
    """100 m east from the origin, with 20 m to each side in view."""
    corners = np.array([(-20, -20), (20, -20), (20, 20), (-20, 20)])
    path = [(east, 0) for east in range(0, 101, 10)]
    return Coverage(on_earth(*path), [on_earth(*(corners + place)) for place in path])


def formats(objects):
    return [geojson_format(), csv_format(objects), kml_format()]


def write_page(path, objects, flights=(), frame_of=lambda _: REDUCED, **notes):
    notes = Notes(**{"identity": "one", "sources": ["clip.mp4"], "model": "uavdet-n", **notes})
    write_review(path, objects, flights, frame_of, notes, exports_of(formats(objects), objects))
    return path


def data_of(path):
    return json.loads(re.search(r'id="survey">(.*?)</script>', path.read_text("utf-8"))[1])
