"""Messages in Foxglove's own types, as JSON, which it decodes and draws."""

from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from mcap.writer import Writer

Message = dict[str, Any]

SENSOR_AXES, FLOOR_AXES = "sensor", "floor"

_FLOAT32 = 7
_POINT_FIELDS = [
    {"name": name, "offset": 4 * column, "type": _FLOAT32}
    for column, name in enumerate(("x", "y", "z", "doppler", "intensity"))
]
_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}


def point_cloud(time_ns: int, points: bytes) -> Message:
    """A foxglove.PointCloud."""
    return {
        "timestamp": timestamp(time_ns),
        "frame_id": SENSOR_AXES,
        "pose": pose(0.0, 0.0, 0.0),
        "point_stride": 4 * len(_POINT_FIELDS),
        "fields": _POINT_FIELDS,
        "data": points,
    }


def timestamp(time_ns: int) -> Message:
    return {"sec": time_ns // 10**9, "nsec": time_ns % 10**9}


def vector(*values: float) -> Message:
    """Three values, or a quaternion's four."""
    return dict(zip("xyzw", map(float, values), strict=False))


def pose(x_m: float, y_m: float, z_m: float) -> Message:
    return {"position": vector(x_m, y_m, z_m), "orientation": vector(0, 0, 0, 1)}


def add_topic(
    writer: "Writer", topic: str, type_name: str, example: Message, metadata: dict[str, str] | None = None
) -> int:
    """Returns the channel's id. `example` has every field of the topic's messages."""
    schema = writer.register_schema(type_name, "jsonschema", msgspec.json.encode(_schema_of(example)))
    return writer.register_channel(topic, "json", schema, metadata or {})


def _schema_of(example: Any) -> Message:
    """Foxglove's reader of JSON Schema takes neither references nor nullable types, so this has none."""
    if isinstance(example, dict):
        return {"type": "object", "properties": {name: _schema_of(each) for name, each in example.items()}}
    if isinstance(example, list):
        return {"type": "array", "items": _schema_of(example[0] if example else {})}
    if isinstance(example, bytes):
        return {"type": "string", "contentEncoding": "base64"}
    return {"type": _JSON_TYPES[type(example)]}
