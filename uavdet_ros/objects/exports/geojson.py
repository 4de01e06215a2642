"""Objects as an RFC 7946 FeatureCollection."""

import json
from collections.abc import Iterable

from uavdet_ros.objects.exports.fields import Fields, as_text
from uavdet_ros.objects.exports.format import Format

_ENCODER = json.JSONEncoder(allow_nan=False)


def geojson_format(partial: bool = False, notes: Iterable[str] = ()) -> Format:
    about = {"type": "FeatureCollection", "partial": partial, "notes": [*map(as_text, notes)]}
    head = json.dumps(about).removesuffix("}") + ', "features": [\n'
    return Format("GeoJSON", ".geojson", head, _feature, ",\n", "\n]}\n")


def _feature(fields: Fields) -> str:
    """A point has no third number, since an aircraft's altitude is seldom the ellipsoid's."""
    rest = {**fields}
    place = [rest.pop("longitude"), rest.pop("latitude")]
    point = None if None in place else {"type": "Point", "coordinates": place}
    feature = {"type": "Feature", "id": fields["id"], "geometry": point, "properties": rest}
    return _ENCODER.encode(feature)
