"""Maps as the page draws them."""

from collections.abc import Sequence

import msgspec

from edge.clips import Clip
from edge.outputs.maps import SPAN_DB, draw_maps
from edge.stream.messages import MapsMessage

_MAX_CLIP_PICTURES = 60
_CLIP_SIDE = 64


class Pictures(msgspec.Struct):
    """Each of `frames` is uint8 (2, rows, columns): macro, then micro. The rest is as in a `MapsMessage`."""

    view: str
    rows: int
    columns: int
    min_range_m: float
    max_range_m: float
    macro_speeds_m_s: tuple[float, float]
    micro_speeds_m_s: tuple[float, float]
    span_db: float
    frames: list[bytes]


class ClipPictures(msgspec.Struct):
    maps: Pictures
    utc_s: list[float]
    counts: list[int | None]


def pictures_of(drawn: Sequence[tuple[MapsMessage, bytes]]) -> Pictures:
    header = drawn[0][0]
    axes = header.min_range_m, header.max_range_m, header.macro_speeds_m_s, header.micro_speeds_m_s
    return Pictures(header.view, header.rows, header.columns, *axes, SPAN_DB, [pixels for _, pixels in drawn])


def clip_pictures(clip: Clip) -> ClipPictures:
    """The part that a label would cover, without the history before it."""
    info = clip.info
    frames = [frame for frame in clip.frames if frame.utc_s >= info.start_utc_s]
    frames = frames[:: 1 + (len(frames) - 1) // _MAX_CLIP_PICTURES]
    drawn = [
        draw_maps(info.sensor, info.profile, clip.step(frame), info.mount, _CLIP_SIDE) for frame in frames
    ]
    return ClipPictures(
        pictures_of(drawn), [frame.utc_s for frame in frames], [frame.count for frame in frames]
    )
