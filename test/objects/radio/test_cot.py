from xml.etree.ElementTree import fromstring

import pytest
from hypothesis import given
from hypothesis import strategies as st
from radio_bench import found, parsed

from uavdet_ros.objects.radio.cot import Events

EVENTS, NOW = Events("uid-{}".format), 1_800_000_000
UNKNOWN = 9_999_999


def test_a_marker_has_the_place_its_errors_and_its_times():
    covariance = ((4, 0, 0), (0, 1, 0), (0, 0, 0.25))
    person = found(7, "pedestrian", longitude=-151.25, altitude=-12.34, covariance=covariance)
    event = parsed(EVENTS.marker(person, NOW - 65, NOW))
    assert (event.uid, event.type, event.how) == ("uid-7", "a-u-G", "m-i")
    assert (event.lat, event.lon, event.hae) == (47.0007, -151.25, -12.3)
    assert (event.ce, event.le) == (1.5, 0.5)
    times = event.sendTime, event.startTime, event.staleTime
    assert [each / 1000 - NOW for each in times] == [0, -65, 3600]
    assert event.detail.contact.callsign == "pedestrian 7"
    assert event.detail.xmlDetail == "<remarks>80%, seen 07:58:55Z</remarks>"
    assert not event.detail.HasField("track")


def test_the_errors_include_the_satellite_fixs_own():
    person = found(7, altitude=5.0, covariance=((4, 0, 0), (0, 1, 0), (0, 0, 9)))
    event = parsed(EVENTS._replace(fix_error=lambda: (2.0, 4.0)).marker(person, NOW, NOW))
    assert (event.ce, event.le) == (2.5, 5)


def test_an_unknown_height_is_not_sent_as_sea_level():
    event = parsed(EVENTS.marker(found(1, covariance=((1, 0, 0),) * 3), NOW, NOW))
    assert (event.hae, event.le) == (UNKNOWN, UNKNOWN)


@pytest.mark.parametrize(
    ("name", "kind", "stale_s"),
    [
        ("Car", "a-u-G-E-V", 50),
        ("boat", "a-u-S", 50),
        ("cow", "a-u-G", 50),
        ("Person", "a-u-G", 3600),
    ],
)
def test_what_moves_has_a_course_and_unless_a_person_soon_goes_stale(name, kind, stale_s):
    event = parsed(EVENTS.marker(found(1, name, speed_mps=4.0, course_deg=359.7), NOW - 10, NOW))
    assert (event.type, event.staleTime / 1000 - NOW) == (kind, stale_s)
    assert (event.detail.track.speed, event.detail.track.course) == (4, 0)


def test_a_rehearsal_is_marked():
    event = parsed(EVENTS._replace(is_rehearsal=True).marker(found(1), NOW, NOW))
    assert (event.how, event.detail.contact.callsign) == ("m-s", "TEST car 1")


@pytest.mark.parametrize(
    "name", ['"/></detail></event><event>', "a&amp;b ]]> <!--", "Fußgänger 人"]
)
def test_a_class_name_stays_text(name):
    xml = EVENTS.marker(found(1, name), NOW, NOW)
    assert parsed(xml).detail.contact.callsign == f"{name} 1"
    assert xml.count(b"</event>") == 1


@given(st.text(st.characters(codec=None), max_size=200))
def test_any_class_name_gives_a_short_valid_event(name):
    xml = EVENTS.marker(found(1, name), NOW, NOW)
    assert parsed(xml).uid == "uid-1" and len(xml) < 600


def test_a_withdrawal_names_the_marker_as_atak_requires():
    xml = EVENTS.withdrawal(7, NOW)
    assert parsed(xml).type == "t-x-d-d"
    link, force = fromstring(xml).find("detail")
    assert link.attrib == {"uid": "uid-7", "relation": "none", "type": "none"}
    assert force.tag == "__forcedelete"
