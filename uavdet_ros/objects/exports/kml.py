"""Objects as KML 2.2."""

import html
from functools import lru_cache

from uavdet_ros.objects.exports.fields import Fields
from uavdet_ros.objects.exports.format import Format

# Viewers show a balloon as HTML, and their own would put the names into it as they are.
_HEAD = """<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2"><Document>
<name>uavdet objects{}</name>
<Style id="object"><BalloonStyle><text>$[description]</text></BalloonStyle></Style>
"""


def kml_format(partial: bool = False) -> Format:
    head = _HEAD.format(" (partial)" if partial else "")
    return Format("KML", ".kml", head, _placemark, "\n", "\n</Document></kml>\n")


def _placemark(fields: Fields) -> str:
    """Formatted by hand: ElementTree takes longer for an object than the detector does."""
    lines, data, point = [], [], ""
    for name, value in fields.items():
        if value is not None:
            text, shown = _escaped(value) if isinstance(value, str) else (str(value),) * 2
            lines.append(f"{name}: {shown}")
            data.append(f'<Data name="{name}"><value>{text}</value></Data>')
    if fields["latitude"] is not None:
        place = f"{fields['longitude']:.7f},{fields['latitude']:.7f}"
        point = f"<Point><coordinates>{place}</coordinates></Point>"
    return (
        f"<Placemark><name>{_escaped(str(fields['class']))[0]} {fields['id']}</name>"
        f"<description>{'&lt;br&gt;'.join(lines)}</description><styleUrl>#object</styleUrl>"
        f"<ExtendedData>{''.join(data)}</ExtendedData>{point}</Placemark>"
    )


@lru_cache(256)
def _escaped(text: str) -> tuple[str, str]:
    """Return it as XML, and as the XML of a balloon's HTML."""
    in_balloon = html.escape(text).replace("$", "&#36;")
    return html.escape(text, quote=False), html.escape(in_balloon, quote=False)
