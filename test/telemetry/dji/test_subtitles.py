import numpy as np
import pytest
from tagged_footage import write_subtitles

from uavdet_ros.errors import UavdetError
from uavdet_ros.telemetry.dji.subtitles import Subtitles, subtitles_beside

SIZE = (1920, 1080)
NAMED = "[latitude: 47.500000] [longitude: 8.250000] [rel_alt: 40.000 abs_alt: 490.000]"
GIMBAL = "[gb_yaw: 30.0 gb_pitch: -60.0 gb_roll: 1.0]"


@pytest.fixture
def read(tmp_path):
    return lambda *texts, **how: Subtitles(write_subtitles(tmp_path / "a.srt", texts, **how))


@pytest.mark.parametrize(
    ("text", "height_m"),
    [
        (f'<font size="28">FrameCnt: 1\n[iso: 100] {NAMED} </font>', 40),
        ("[latitude : 47.500000] [longtitude : 8.250000] [altitude: 490.000000]", None),
        ("F/2.8, ISO 100, GPS (8.2500, 47.5000, 17), D 21.00m, H 40.00m, H.S n/a, V.S n/a", 40),
        ("F/2.8, ISO 100, GPS (8.2500, 47.5000, 17), D 21.00ft, H 100.00ft, H.S 3.0mph", 30.48),
        ("F/2.8,\xa0GPS\xa0(8.2500,\xa047.5000, 17),\xa0H\xa040.00m, H.S n/a", 40),
        ("HOME(8.2510,47.5010) 2017.08.05\nGPS(8.2500,47.5000,16) BAROMETER:40.0\nISO:100", 40),
        ("2022.06.21 16:06:17\nGPS(47.5000,8.2500,0.0M) BAROMETER:40.0M", 40),
    ],
)
def test_each_dialect_gives_the_same_place_and_only_a_height_above_take_off(read, text, height_m):
    subtitles = read(text)
    found = subtitles.at(0, SIZE)
    assert (found.place, subtitles.problems) == ((47.5, 8.25), ())
    assert found.height_m == pytest.approx(height_m)
    assert found.heading_deg is found.tilt_deg is None


@pytest.mark.parametrize("angles", [GIMBAL, "F.PRY (2°, 3°, 25°), G.PRY (-60.0°, 1.0°, 30.0°)"])
@pytest.mark.parametrize(
    "saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "cp1252"}]
)
def test_the_gimbals_angles_are_read_however_the_file_was_saved(read, angles, saving):
    found = read(f"{NAMED} {angles}", **saving).at(0, SIZE)
    assert (found.heading_deg, found.tilt_deg, found.roll_deg) == pytest.approx((30, 60, 1))


def test_focal_lengths_and_zooms_come_in_two_units(read):
    old = read(f"[focal_len : 240] [dzoom_ratio: 10000, delta:0],{NAMED}").at(0, SIZE)
    new = read(f"[focal_len: 24.00] [dzoom_ratio: 1.00], {NAMED}").at(0, SIZE)
    assert old == new
    assert new.optics.focal[0] == pytest.approx(24 / 34.6, rel=1e-3)
    zoomed = read(f"[focal_len: 24.00] [dzoom_ratio: 2.00], {NAMED}").at(0, SIZE)
    assert (zoomed.optics, zoomed.zoom) == (None, 2)


def test_readings_are_interpolated_the_short_way_round(read):
    before = "[latitude: 10.000000] [longitude: 179.999900] [gb_yaw: 170 gb_pitch: -60]"
    after = "[latitude: 10.000400] [longitude: -179.999700] [gb_yaw: -170 gb_pitch: -40]"
    found = read(before, after).at(0.5, SIZE)
    assert found.place == pytest.approx((10.0002, -179.9999), abs=1e-7)
    assert (found.heading_deg % 360, found.tilt_deg) == pytest.approx((180, 50))
    assert found.attitude_sigma_deg > 5


def test_a_rounded_track_is_smoothed_and_says_how_coarse_it_is(read):
    subtitles = read(*(f"GPS (8.2500, {47.5 + 3e-5 * i:.4f}, 17)" for i in range(30)))
    found = [subtitles.at(time_s, SIZE) for time_s in range(3, 26)]
    steps = np.diff([each.place[0] for each in found])
    assert np.abs(steps - 3e-5).max() < 1.5e-5
    assert 3 < found[0].place_sigma_m < 4


def test_no_place_is_made_up_for_a_gap_or_past_the_end(read):
    lost = "[latitude: 0.000000] [longitude: 0.000000] [rel_alt: 40.0]"
    subtitles = read(NAMED, *[lost] * 8, NAMED)
    placed = [subtitles.at(time_s, SIZE).place is not None for time_s in (0, 1, 4, 9, 12)]
    assert placed == [True, True, False, True, False]
    assert subtitles.problems == ("a.srt, line 6: the position has a 0, which stands for no fix",)


def test_take_off_is_the_home_point_or_where_the_video_starts_on_the_ground(read):
    assert read("GPS (8.25, 47.5, 9), HOME (8.3, 47.6, 5.0m)").at(0, SIZE).take_off == (47.6, 8.3)
    assert read(NAMED.replace("40.000", "0.300")).at(0, SIZE).take_off == (47.5, 8.25)
    assert read(NAMED).at(0, SIZE).take_off is None


def test_a_number_that_the_files_end_cuts_short_is_not_read(read):
    path = read(NAMED, NAMED).path
    path.write_text(path.read_text().rpartition("250000")[0] + "2")
    assert Subtitles(path).at(1, SIZE).place == (47.5, 8.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GPS (8.2500, 47.5000, 490.5)", "which number"),
        ("GPS (8,2500, 47,5000, 17)", "which number"),
        ("[latitude: 47,5] [longitude: 8,25]", "position cannot be understood"),
        ("[latitude: 120.5] [longitude: 24.5]", "out of range"),
        ("[latitude: 0.829031] [longitude: 0.143990]", "radians"),
        ("[rel_alt: 40yd]", "'rel_alt' cannot be understood"),
        ("Good morning.", "no position, height or angles"),
    ],
)
def test_what_cannot_be_understood_is_named(read, text, cause):
    with pytest.raises(UavdetError, match=f"a.srt.*{cause}"):
        read(text)


def test_two_files_in_one_and_utf_16_are_refused(read):
    path = read(NAMED, NAMED).path
    path.write_text(path.read_text() * 2)
    with pytest.raises(UavdetError, match="go back at line 10"):
        Subtitles(path)
    with pytest.raises(UavdetError, match="UTF-8"):
        read(NAMED, encoding="utf-16")


def test_the_file_is_found_in_any_letter_case(tmp_path):
    assert subtitles_beside(tmp_path / "DJI_[1].MP4") is None
    (tmp_path / "dji_[1].Srt").touch()
    assert subtitles_beside(tmp_path / "DJI_[1].MP4") == tmp_path / "dji_[1].Srt"


@pytest.mark.parametrize(
    ("name", "place", "height_m", "tilt_deg"),
    [
        ("air2s.srt", (41.4247, 2.2342), None, None),
        ("matrice_300.srt", (36.6146, -6.1120), 0.3, None),
        ("mavic_air2.srt", (41.4207, 2.1622), None, None),
        ("mavic_mini.SRT", (48.0771, -121.7458), 200.7, None),
        ("p4_rtk.SRT", (-34.2379, -58.8517), 85.8, 24.4),
        ("p4p_sample.SRT", (47.4692, 8.2090), 45.6, None),
    ],
)
def test_the_files_of_six_aircraft_are_read(shared_data, name, place, height_m, tilt_deg):
    subtitles = Subtitles(shared_data / "flights/srt" / name)
    found = subtitles.at(0, SIZE)
    assert found.place == pytest.approx(place, abs=1e-4)
    assert (found.height_m, found.tilt_deg, subtitles.problems) == (height_m, tilt_deg, ())
