"""Stills with a camera's tags, and subtitle files, as DJI's aircraft write them."""

import numpy as np
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

DJI = {
    "AbsoluteAltitude": "+490.00",
    "RelativeAltitude": "+40.00",
    "GimbalRollDegree": "+0.00",
    "GimbalYawDegree": "+30.00",
    "GimbalPitchDegree": "-90.00",
    "FlightYawDegree": "+33.00",
}


def write_still(path, rgb=None, place=(47.0, 8.0), dji=DJI, xmp=None, quality=95, **tags):
    """`tags` are EXIF's, by Pillow's names. None leaves a tag out."""
    exif, tags = Image.Exif(), {"FocalLengthIn35mmFilm": 24, **tags}
    for axis, letters, degrees in zip(
        ("Latitude", "Longitude"), ("NS", "EW"), place or (), strict=False
    ):
        minutes, seconds = divmod(abs(degrees) * 3600, 60)
        parts = (*divmod(minutes, 60), round(seconds, 4))
        tags = {f"GPS{axis}": parts, f"GPS{axis}Ref": letters[int(degrees < 0)], **tags}
    for name, value in tags.items():
        if value is not None and name.startswith("GPS"):
            exif.get_ifd(IFD.GPSInfo)[GPS[name]] = value
        elif value is not None:
            (exif if name == "Orientation" else exif.get_ifd(IFD.Exif))[Base[name]] = value
    said = " ".join(f'drone-dji:{k}="{v}"' for k, v in (dji or {}).items() if v is not None)
    xmp = f"<x:xmpmeta><rdf:RDF>{xmp or f'<rdf:Description {said}/>'}</rdf:RDF></x:xmpmeta>"
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.zeros((48, 64, 3), np.uint8) if rgb is None else rgb)
    image.save(path, "JPEG", exif=exif, xmp=xmp.encode(), quality=quality)
    return path


def write_subtitles(path, texts, step_s=1.0, **saving):
    def clock(index):
        seconds, milliseconds = divmod(round(index * step_s * 1000), 1000)
        return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02},{milliseconds:03}"

    cues = (f"{i + 1}\n{clock(i)} --> {clock(i + 1)}\n{text}\n\n" for i, text in enumerate(texts))
    path.write_text("".join(cues), **{"encoding": "utf-8", **saving})
    return path
