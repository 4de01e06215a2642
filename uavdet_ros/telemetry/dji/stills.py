"""A still's pose and lens, from DJI's XMP tags and from the EXIF that any maker writes."""

import math
import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

import pymap3d  # type: ignore[import-untyped]
from PIL import Image
from PIL.ExifTags import GPSTAGS, TAGS

from uavdet_ros.errors import one_line
from uavdet_ros.perception.stills.opening import open_still
from uavdet_ros.perception.stills.still import Still
from uavdet_ros.telemetry.dji.edits import was_edited
from uavdet_ros.telemetry.dji.reading import (
    BODY_HEADING_SIGMA_DEG,
    LIMITS,
    Optics,
    Place,
    Reading,
    place_problem,
)

# The camera writes attributes, and editors rewrite them as elements.
_DJI_TAG = re.compile(r"""drone-dji:(\w+)(?:\s*=\s*["']([^"']*)|>([^<]*)</)""")
_EXIF_IFD, _GPS_IFD = 0x8769, 0x8825
_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # clockwise, by EXIF orientation
_MIRRORED = (2, 4, 5, 7)
_MM_BY_UNIT = {2: 25.4, 3: 10.0, 4: 1.0}
_SAME_PLACE_M = 100.0
_MAGNETIC_SIGMA_DEG = 10.0  # the declination is not known
_PANORAMA_SHAPE = 1.95
_EDITED = "it was cropped, flipped or turned after it was taken; give the camera's own file"
_ZONE_STEP = timedelta(minutes=15)


def read_still(path: Path, check_edits: bool = True) -> Reading:
    """Read the header. What cannot be understood is left out, and named in `problems`.

    To check for edits, a JPEG that another program has saved is decoded at a small size.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of odd EXIF, and of a large image
            with path.open("rb") as file, Image.open(path) as image:
                tags = _Tags(image, open_still(file))
                is_edited = check_edits and was_edited(image, tags.tagged_size, tags.xmp)
    except Exception as error:  # Pillow's parsers raise many types for damaged headers
        return Reading(problems=(f"the tags cannot be read ({one_line(error)})",))
    reading = tags.reading()
    return reading._replace(refusal=_EDITED) if is_edited and not reading.refusal else reading


class _Tags:
    def __init__(self, image: Image.Image, still: Still) -> None:
        """The size and orientation are the decoder's, so that the lens suits its pixels."""
        self._size, self._orientation = still.stored_size, still.orientation or 1
        self._problems: list[str] = []
        # Pillow would decode a whole PNG to look for EXIF that its header does not announce.
        has_exif = "exif" in image.info or image.format == "TIFF"
        exif = image.getexif() if has_exif else Image.Exif()
        self._exif: dict[Any, Any] = {
            **{TAGS.get(key): value for key, value in {**exif, **exif.get_ifd(_EXIF_IFD)}.items()},
            **{GPSTAGS.get(key): value for key, value in exif.get_ifd(_GPS_IFD).items()},
        }
        # Ubuntu 22.04's Pillow does not single out a JPEG's or a TIFF's XMP.
        segments = b"".join(data for _, data in getattr(image, "applist", ()))
        xmp = self._exif.get("XMLPacket") or segments or image.info.get("xmp", b"")
        self.xmp = xmp if isinstance(xmp, str) else xmp.decode(errors="replace")
        self._dji = {name.lower(): (a or b).strip() for name, a, b in _DJI_TAG.findall(self.xmp)}
        width, height = (_as_float(self._exif.get(f"ExifImage{s}")) for s in ("Width", "Height"))
        self.tagged_size = width, height

    def reading(self) -> Reading:
        zoom = _as_float(self._exif.get("DigitalZoomRatio"))
        zoom = zoom if zoom > 1.01 else 1.0
        reading = self._aimed()._replace(
            place=self._place(),
            height_m=self._dji_number("RelativeAltitude", LIMITS["height"]),
            altitude_m=self._altitude_m(),
            zoom=zoom,
            time_ns=self._time_ns(),
        )
        reading = self._upright(reading)
        if zoom > 1:  # models differ in whether their focal length includes it
            self._problems.append("the camera zoomed digitally")
            reading = reading._replace(optics=None)
        return reading._replace(problems=tuple(self._problems))

    def _number(
        self, tags: Mapping[str, Any], key: str, name: str, limits: tuple[float, float]
    ) -> float | None:
        if key not in tags:
            return None
        if limits[0] <= (value := _as_float(tags[key])) <= limits[1]:
            return value
        self._problems.append(f"the tag {name} cannot be understood")
        return None

    def _dji_number(self, name: str, limits: tuple[float, float]) -> float | None:
        return self._number(self._dji, name.lower(), name, limits)

    def _exif_number(self, name: str, limits: tuple[float, float]) -> float | None:
        return self._number(self._exif, name, name, limits)

    def _letter(self, name: str) -> str:
        return str(self._exif.get(name, "")).strip("\0 ")[:1].upper()

    def _place(self) -> Place | None:
        if self._letter("GPSStatus") == "V" or self._dji.get("gpsstatus", "").lower() == "invalid":
            self._problems.append("the receiver had no fix")
            return None
        known = len(self._problems)
        exif = self._exif_degrees("GPSLatitude", "NS"), self._exif_degrees("GPSLongitude", "EW")
        spelling = "GpsLongtitude" if "gpslongtitude" in self._dji else "GpsLongitude"
        dji = self._dji_number("GpsLatitude", (-90, 90)), self._dji_number(spelling, (-180, 180))
        places = []
        for latitude, longitude in (exif, dji):  # tools that correct positions rewrite the EXIF
            if latitude is None or longitude is None:
                continue
            if problem := place_problem(latitude, longitude):
                self._problems.append(problem)
            else:
                places.append((latitude, longitude))
        if not places:
            return None
        del self._problems[known:]
        if math.hypot(*pymap3d.geodetic2enu(*places[0], 0, *places[-1], 0)) > _SAME_PLACE_M:
            self._problems.append("the positions in the EXIF and in DJI's tags disagree")
            return None
        return places[0]

    def _exif_degrees(self, name: str, letters: str) -> float | None:
        if name not in self._exif:
            return None
        parts, side = self._exif[name], self._letter(f"{name}Ref")
        parts = parts if isinstance(parts, tuple) else (parts,)
        degrees = sum(_as_float(part) / 60**index for index, part in enumerate(parts))
        if not degrees >= 0:
            self._problems.append(f"the tag {name} cannot be understood")
        elif side not in tuple(letters):
            self._problems.append(f"the tag {name}Ref is neither {' nor '.join(letters)}")
        else:
            return degrees if side == letters[0] else -degrees
        return None

    def _altitude_m(self) -> float | None:
        if "absolutealtitude" in self._dji:
            return self._dji_number("AbsoluteAltitude", LIMITS["altitude"])
        altitude_m = self._exif_number("GPSAltitude", LIMITS["altitude"])
        is_below = self._exif.get("GPSAltitudeRef") in (1, b"\1")
        return -altitude_m if altitude_m and is_below else altitude_m

    def _aimed(self) -> Reading:
        yaw, pitch, roll = (
            self._dji_number(f"Gimbal{axis}Degree", LIMITS[axis.lower()])
            for axis in ("Yaw", "Pitch", "Roll")
        )
        if yaw == pitch == roll == 0:  # as the Mini 2 writes, wherever it looks
            self._problems.append("the gimbal's angles are all 0, which stands for unknown")
            yaw = pitch = None
        if roll is None and "gimbalrolldegree" in self._dji:
            pitch = None
        sigma_deg = 0.0
        if yaw is None and (pitch is None or "gimbalyawdegree" not in self._dji):
            yaw = self._dji_number("FlightYawDegree", LIMITS["yaw"])
            yaw = self._exif_number("GPSImgDirection", (0, 360)) if yaw is None else yaw
            is_magnetic = self._letter("GPSImgDirectionRef") == "M"
            sigma_deg = _MAGNETIC_SIGMA_DEG if is_magnetic else BODY_HEADING_SIGMA_DEG
        return Reading(
            heading_deg=yaw,
            tilt_deg=None if pitch is None else -pitch,
            roll_deg=roll or 0.0,
            attitude_sigma_deg=sigma_deg,
        )

    def _upright(self, reading: Reading) -> Reading:
        """The angles and the calibration are the sensor's, whose long side lies across."""
        width, height = self._size
        orientation: Any = self._orientation
        turns = _QUARTER_TURNS.get(orientation, 0)
        if turns % 2 and height > width:  # turned by an editor, and turned back by the tag
            width, height, turns = height, width, 0
        elif height > width and (
            "dewarpdata" in self._dji or self.tagged_size[0] > self.tagged_size[1]
        ):
            orientation = None
        if orientation in (None, *_MIRRORED):
            return reading._replace(
                refusal="it was turned or mirrored after it was taken; give the camera's own file"
            )
        if max(width, height) > _PANORAMA_SHAPE * min(width, height):
            if "FocalLengthIn35mmFilm" in self._exif:
                return reading._replace(
                    refusal="it has the shape of a panorama; give the stills that it was made from"
                )
            return reading
        optics = self._optics((width, height))
        for _ in range(turns):
            optics = optics and optics.turned()
        # Without a gimbal's angles, it is the upright image that is level.
        roll_deg = 0.0 if reading.tilt_deg is None else reading.roll_deg - 90 * turns
        return reading._replace(optics=optics, roll_deg=roll_deg)

    def _optics(self, size: tuple[int, int]) -> Optics | None:
        if calibrated := self._calibrated(size):
            return calibrated
        if self._exif.get("FocalLengthIn35mmFilm"):  # 0 stands for unknown
            focal_mm = self._exif_number("FocalLengthIn35mmFilm", LIMITS["focal"])
            return Optics.of_film(focal_mm, size) if focal_mm else None
        focal_mm, per_unit, side = (
            _as_float(self._exif.get(name))
            for name in ("FocalLength", "FocalPlaneXResolution", "ExifImageWidth")
        )
        unit_mm = _MM_BY_UNIT.get(self._exif.get("FocalPlaneResolutionUnit", 2), math.nan)
        focal = focal_mm * per_unit / unit_mm / (side or math.nan)
        return Optics((focal, focal)) if 0.2 < focal < 150 else None

    def _calibrated(self, size: tuple[int, int]) -> Optics | None:
        """The factory's calibration is in pixels of the whole sensor, whatever the file's size."""
        middle = [_as_float(self._dji.get(f"calibratedopticalcenter{axis}")) for axis in "xy"]
        if not (middle[0] > 0 and middle[1] > 0):
            # Editors rewrite these when they resize, so the focal length must bear them out.
            middle = [side / 2 for side in self.tagged_size]
        # An image of another shape is cut from the sensor's middle.
        side_px = 2 * min(middle[0], middle[1] * size[0] / size[1])
        if "dewarpdata" not in self._dji or not side_px > 0:
            return None
        numbers = [_as_float(n) for n in self._dji["dewarpdata"].rpartition(";")[2].split(",")]
        if len(numbers) != 9 or not all(map(math.isfinite, numbers)) or min(numbers[:2]) <= 0:
            self._problems.append("the tag DewarpData cannot be understood")
            return None
        fx, fy, x, y = (each / side_px for each in numbers[:4])
        film_mm = _as_float(self._exif.get("FocalLengthIn35mmFilm"))
        if film_mm > 0 and not 0.8 < fx / Optics.of_film(film_mm, size).focal[0] < 1.25:
            self._problems.append("the tag DewarpData does not suit the focal length")
            return None
        if self._dji.get("dewarpflag") == "1":  # the camera has removed the distortion
            return Optics((fx, fy))
        return Optics((fx, fy), (x, y), tuple(numbers[4:]))

    def _time_ns(self) -> int | None:
        with suppress(ValueError):
            text = str(self._exif.get("DateTimeOriginal")).strip("\0 ")
            taken = datetime.strptime(text, "%Y:%m:%d %H:%M:%S").replace(tzinfo=timezone.utc)
            if 1970 < taken.year < 2200:
                return int((taken - self._zone(taken)).timestamp()) * 10**9
        return None

    def _zone(self, taken: datetime) -> timedelta:
        """How far the camera's clock is ahead of UTC, or 0 if the file does not say."""
        with suppress(ValueError):
            offset = str(self._exif.get("OffsetTimeOriginal")).strip("\0 ")
            return datetime.strptime(offset, "%z").utcoffset() or timedelta()
        with suppress(KeyError, OverflowError, TypeError, ValueError):
            hours, minutes, seconds = map(_as_float, self._exif["GPSTimeStamp"])
            day = datetime.strptime(str(self._exif["GPSDateStamp"]).strip("\0 "), "%Y:%m:%d")
            fixed = day + timedelta(hours=hours, minutes=minutes, seconds=seconds)
            # The fix is a little older than the image.
            zone = round((taken - fixed.replace(tzinfo=timezone.utc)) / _ZONE_STEP) * _ZONE_STEP
            if abs(zone) < timedelta(days=1):
                return zone
        return timedelta()


def _as_float(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
