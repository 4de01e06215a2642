"""Telling an image file's format by its first bytes."""

import re

HEAD_BYTES = 72
READ = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WebP", "AVIF", "JPEG 2000", "GIF")
RAW = "camera raw"

_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG",
    RAW: rb"II\*\0.{4}CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|.{4}ftypcrx |FOVb|II\x1a\0\0\0HEAPCCDR",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "PPM": rb"P[1-6f]\s+[#0-9]",
    "WebP": rb"RIFF.{4}WEBP",
    "AVIF": rb".{4}ftyp(avi[fs]|m(if|sf)1(.{4}){1,8}avi[fs])",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "GIF": rb"GIF8[79]a",
    "HEIC": rb".{4}ftyp(he[iv][cxms]|m(if|sf)1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG XR": rb"II\xbc",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "Photoshop": rb"8BPS",
    "PDF": rb"%PDF-",
    "FITS": rb"SIMPLE  =",
    "NITF": rb"N(ITF|SIF)0[12]",
    "ERDAS Imagine": rb"EHFA_HEADER_TAG",
    "GeoPackage": rb"SQLite format 3\0.{52}GP(KG|1[01])",
    "ENVI": rb"ENVI\s",  # its header; the pixels are in a file with no signature
    "FLIR FFF or SEQ": rb"FFF\0",
}
_PATTERNS = {name: re.compile(pattern, re.DOTALL) for name, pattern in _SIGNATURES.items()}


class Unreadable(Exception):
    """An image file is refused. The message names the cause and the remedy."""


def format_of(head: bytes) -> str | None:
    """Name the format of a file that begins with these bytes, whether or not it can be read."""
    return next((name for name, pattern in _PATTERNS.items() if pattern.match(head)), None)


def unsupported(name: str) -> Unreadable:
    verb = "develop" if name.endswith(RAW) else "convert"
    return Unreadable(f"{name} files are not supported; {verb} it to JPEG, PNG or TIFF")


def damaged(name: str) -> Unreadable:
    return Unreadable(f"the {name} image is damaged or cut short; check its source")
