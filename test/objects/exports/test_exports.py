import csv
import json
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from lxml import etree

from uavdet_ros.objects.exports.geojson import geojson_format
from uavdet_ros.objects.exports.kml import kml_format
from uavdet_ros.objects.exports.table import csv_format
from uavdet_ros.objects.record import FoundObject, Sighting

UNPLACED = FoundObject(
    2, "person", 0.4, 1, 0, 0, Sighting("a.mp4", 45, 15 * 10**8, (1, 2, 3, 4), 1)
)
PLACED = replace(UNPLACED, id=1, latitude=-34.25, longitude=-58.5, sigma_m=1.234, speed_mps=0.0)
NAMES = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1", 'a,"b"\n=1', "<b>&]]>", "piéton"]


def write_geojson(path, objects, partial=False):
    geojson_format(partial).write(path, objects)


def write_csv(path, objects, partial=False):
    csv_format(objects, partial).write(path, objects)


def write_kml(path, objects, partial=False):
    kml_format(partial).write(path, objects)


def named(name):
    return replace(PLACED, class_name=name, best=replace(PLACED.best, source=name))


def rows_of(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_a_feature_is_a_point_with_longitude_first_or_has_no_geometry(tmp_path):
    write_geojson(tmp_path / "a", [PLACED, UNPLACED])
    placed, unplaced = json.loads((tmp_path / "a").read_bytes())["features"]
    assert placed["geometry"] == {"type": "Point", "coordinates": [-58.5, -34.25]}
    expected = {"id": 1, "class": "person", "score": 0.4, "sightings": 1, "sigma_m": 1.23}
    assert placed["properties"].items() >= {**expected, "speed_mps": 0, "time_s": 1.5}.items()
    assert unplaced["geometry"] is unplaced["properties"]["sigma_m"] is None


def test_the_table_keeps_negative_numbers_and_leaves_the_unknown_empty(tmp_path):
    write_csv(tmp_path / "a", [PLACED, UNPLACED])
    header, *rows = rows_of(tmp_path / "a")
    assert [row[header.index("latitude")] for row in rows] == ["-34.25", ""]
    assert (tmp_path / "a").read_bytes().startswith(b"id,class,")


def test_only_a_placed_placemark_has_a_point(tmp_path):
    write_kml(tmp_path / "a", [PLACED, UNPLACED])
    marks = etree.parse(tmp_path / "a").findall(".//{http://www.opengis.net/kml/2.2}Placemark")
    points = [mark.findtext("{*}Point/{*}coordinates") for mark in marks]
    assert points == ["-58.5000000,-34.2500000", None]


@pytest.mark.parametrize("delimiter", ",;")
def test_no_name_becomes_a_formula(tmp_path, delimiter):
    write_csv(tmp_path / "a", [named(name) for name in NAMES])
    rows = rows_of(tmp_path / "a", delimiter)
    cells = {cell for row in rows for cell in row} - {"-34.25", "-58.5"}
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert len(rows) == 1 + len(NAMES)
    assert "piéton" in rows[-1][delimiter == ","]


def test_no_name_becomes_markup_in_a_balloon(tmp_path):
    name = "<img src=x> & ]]> $[name]"
    write_kml(tmp_path / "a", [named(name)])
    mark = etree.parse(tmp_path / "a").find(".//{*}Placemark")
    assert mark.findtext("{*}name") == f"{name} 1"
    parser, tags, texts = HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed(mark.findtext("{*}description"))
    assert tags == {"br"}
    assert f"source: {name}" in texts


@pytest.mark.parametrize("write", [write_csv, write_geojson, write_kml])
def test_a_name_that_is_not_text_is_still_written(tmp_path, write):
    write(tmp_path / "a", [named("caf\udce9\x01.jpg")])
    assert (tmp_path / "a").read_text("utf-8").replace("\\ufffd", "\ufffd").count("caf\ufffd\ufffd")


@pytest.mark.parametrize("partial", [False, True])
def test_each_format_says_whether_it_is_partial(tmp_path, partial):
    for name, write in (("json", write_geojson), ("csv", write_csv), ("kml", write_kml)):
        write(tmp_path / name, [PLACED], partial)
    assert json.loads((tmp_path / "json").read_bytes())["partial"] is partial
    assert rows_of(tmp_path / "csv")[1][-1] == str(partial).lower()
    assert ("partial" in etree.parse(tmp_path / "kml").findtext(".//{*}name")) is partial
