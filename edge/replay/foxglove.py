"""A recording of points with their tracks and counts, in topics that Foxglove can draw."""

import uuid
from collections.abc import Iterable
from pathlib import Path

import msgspec
from mcap.writer import Writer
from scipy.spatial.transform import Rotation

from edge.counting import Count, Person
from edge.files import atomic_file
from edge.progress import progress_bar
from edge.radar import Mount, PointFrame, PointProfile
from edge.recordings.mcap.format import END_NAME, StoredPoints, add_frames_topic, log_time_ns
from edge.recordings.mcap.foxglove import FLOOR_AXES, SENSOR_AXES, Message, add_topic, pose, timestamp, vector
from edge.replay.views import Viewer

_PERSON_WIDTH_M, _PERSON_HEIGHT_M = 0.5, 1.7
_NOT_DRAWN = ("metadata", "arrows", "cubes", "spheres", "lines", "triangles", "models")
_SOMEONE = Count(1, 1.0, people=(Person(0, 0.0, 0.0, 0.0, 0.0),))


def write_foxglove(viewer: Viewer, counts: Iterable[Count | None], path: Path) -> str:
    span, profile = viewer.span, viewer.span.profile
    if not isinstance(profile, PointProfile):
        profile = PointProfile(frame_period_s=profile.frame_period_s)
    mount, written, channels = profile.mount or Mount(), 0, {}
    with atomic_file(path) as scratch, scratch.open("wb") as file, progress_bar() as bar:
        writer = Writer(file)
        writer.start()
        points_channel = add_frames_topic(writer, profile, uuid.uuid4().hex, part=0)

        def write(topic: str, time_ns: int, message: Message) -> None:
            if topic not in channels:
                channels[topic] = add_topic(writer, topic, *_TYPES[topic])
            writer.add_message(channels[topic], time_ns, msgspec.json.encode(message), time_ns)

        start_ns = log_time_ns(span[0])
        write("/tf", start_ns, _transform(start_ns, mount))
        views = bar.track(viewer.views(), len(span), description="Exporting")
        for view, count in zip(views, counts, strict=True):
            frame, time_ns = view.frame, log_time_ns(view.frame)
            if view.content is not None and not view.fault:
                tracks_m = frame.board_tracks_m if isinstance(frame, PointFrame) else None
                points = PointFrame(view.content.points, frame.number, frame.time_s, frame.utc_s, tracks_m)
                writer.add_message(points_channel, time_ns, StoredPoints.of(points).encode(), time_ns)
                written += len(view.content.points)
            if count:
                write("/count", time_ns, _count(count))
                write("/tracks", time_ns, _tracks(time_ns, count.people or (), mount))
        writer.add_metadata(END_NAME, {"last": "true"})
        writer.finish()
    counted = ", with tracks and counts" if "/count" in channels else ""
    return f"{path}: {written} points in {len(span)} frames{counted}"


def _transform(time_ns: int, mount: Mount) -> Message:
    return {
        "timestamp": timestamp(time_ns),
        "parent_frame_id": FLOOR_AXES,
        "child_frame_id": SENSOR_AXES,
        "translation": vector(mount.x_m, mount.y_m, mount.height_m or 0),
        "rotation": vector(*Rotation.from_matrix(mount.axes.T).as_quat()),
    }


def _count(count: Count) -> Message:
    """Foxglove has no null, so what is unknown is left out."""
    if count.count is None:
        return {"state": f"unknown ({count.reason})"}
    people = [
        {name: value for name, value in msgspec.structs.asdict(person).items() if value is not None}
        for person in count.people or ()
    ]
    return {
        "state": "occupied" if count.occupied else "empty",
        "count": count.count,
        "at_least": count.at_least,
        "confidence": count.confidence,
        "people": people,
    }


def _tracks(time_ns: int, people: tuple[Person, ...], mount: Mount) -> Message:
    """One entity, which replaces the one before it. Without an angle, people stand straight ahead."""
    middle_m = 0.0 if mount.height_m is None else _PERSON_HEIGHT_M / 2
    cylinders, texts = [], []
    for person in people:
        x_m, y_m = person.x_m or 0.0, person.range_m if person.y_m is None else person.y_m
        cylinders.append(
            {
                "pose": pose(x_m, y_m, middle_m),
                "size": vector(_PERSON_WIDTH_M, _PERSON_WIDTH_M, _PERSON_HEIGHT_M),
                "bottom_scale": 1.0,
                "top_scale": 1.0,
                "color": {"r": 0.0, "g": 0.8, "b": 1.0, "a": 0.4},
            }
        )
        texts.append(
            {
                "pose": pose(x_m, y_m, middle_m + 0.6 * _PERSON_HEIGHT_M),
                "billboard": True,
                "font_size": 0.25,
                "scale_invariant": False,
                "color": {"r": 1.0, "g": 1.0, "b": 1.0, "a": 1.0},
                "text": str(person.id),
            }
        )
    entity = {
        "timestamp": timestamp(time_ns),
        "frame_id": FLOOR_AXES,
        "id": "people",
        "lifetime": timestamp(10**9),  # they vanish during an outage
        "frame_locked": False,
        "cylinders": cylinders,
        "texts": texts,
        **{kind: [] for kind in _NOT_DRAWN},
    }
    return {"deletions": [], "entities": [entity]}


_TYPES = {
    "/tf": ("foxglove.FrameTransform", _transform(0, Mount())),
    "/count": ("radaredge.Count", _count(_SOMEONE)),
    "/tracks": ("foxglove.SceneUpdate", _tracks(0, _SOMEONE.people or (), Mount())),
}
