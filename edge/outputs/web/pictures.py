"""Maps as the page draws them."""

from collections.abc import Sequence

import msgspec

from edge.clips import Clip
from edge.outputs.maps import SPAN_DB, draw_maps
from edge.stream.messages import MapsMessage

_MAX_CLIP_PICTURES = 60
_CLIP_SIDE = 64


def pictures_of(drawn: Sequence[tuple[MapsMessage, bytes]]) -> dict[str, object]:
    """The axes of a `MapsMessage`, and `frames`: each uint8 (2, rows, columns), macro and then micro."""
    header = msgspec.structs.asdict(drawn[0][0])
    axes = {name: value for name, value in header.items() if name not in ("version", "sensor", "stream")}
    return axes | {"span_db": SPAN_DB, "frames": [pixels for _, pixels in drawn]}


def clip_pictures(clip: Clip) -> dict[str, object]:
    """The part that a label would cover, without the history before it."""
    info = clip.info
    frames = [frame for frame in clip.frames if frame.utc_s >= info.start_utc_s]
    frames = frames[:: 1 + (len(frames) - 1) // _MAX_CLIP_PICTURES]
    drawn = [
        draw_maps(info.sensor, info.profile, clip.step(frame), info.mount, _CLIP_SIDE) for frame in frames
    ]
    times_utc_s, counts = [frame.utc_s for frame in frames], [frame.count for frame in frames]
    return {"maps": pictures_of(drawn), "utc_s": times_utc_s, "counts": counts}
