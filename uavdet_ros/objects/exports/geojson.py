"""Objects as an RFC 7946 FeatureCollection."""

import json
from collections.abc import Iterable

from uavdet_ros.objects.exports.fields import as_text, fields_of
from uavdet_ros.objects.exports.format import Format
from uavdet_ros.objects.record import FoundObject


def geojson_format(partial: bool = False, notes: Iterable[str] = ()) -> Format:
    about = {"type": "FeatureCollection", "partial": partial, "notes": [*map(as_text, notes)]}
    head = json.dumps(about).removesuffix("}") + ', "features": [\n'
    return Format("GeoJSON", ".geojson", head, _feature, ",\n", "\n]}\n")


def _feature(found: FoundObject) -> str:
    """A point has no third number, since an aircraft's altitude is seldom the ellipsoid's."""
    fields = fields_of(found)
    place = [fields.pop("longitude"), fields.pop("latitude")]
    point = None if None in place else {"type": "Point", "coordinates": place}
    feature = {"type": "Feature", "id": found.id, "geometry": point, "properties": fields}
    return json.dumps(feature, allow_nan=False)
