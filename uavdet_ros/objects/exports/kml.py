"""Objects as KML 2.2."""

import html
from xml.etree.ElementTree import Element, SubElement, tostring

from uavdet_ros.objects.exports.fields import fields_of
from uavdet_ros.objects.exports.format import Format
from uavdet_ros.objects.record import FoundObject

# Viewers show a balloon as HTML, and their own would put the names into it as they are.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<name>uavdet objects{}</name>
<Style id="object"><BalloonStyle><text>$[description]</text></BalloonStyle></Style>
"""


def kml_format(partial: bool = False) -> Format:
    head = _HEAD.format(" (partial)" if partial else "")
    return Format("KML", ".kml", head, _placemark, "\n", "\n</Document></kml>\n")


def _placemark(found: FoundObject) -> str:
    fields = fields_of(found)
    known = {name: str(value) for name, value in fields.items() if value is not None}
    placemark = Element("Placemark")
    SubElement(placemark, "name").text = f"{known['class']} {known['id']}"
    lines = (f"{name}: {html.escape(value).replace('$', '&#36;')}" for name, value in known.items())
    SubElement(placemark, "description").text = "<br>".join(lines)
    SubElement(placemark, "styleUrl").text = "#object"
    data = SubElement(placemark, "ExtendedData")
    for name, value in known.items():
        SubElement(SubElement(data, "Data", name=name), "value").text = value
    if "latitude" in known:
        place = f"{fields['longitude']:.7f},{fields['latitude']:.7f}"
        SubElement(SubElement(placemark, "Point"), "coordinates").text = place
    return tostring(placemark, "unicode")
