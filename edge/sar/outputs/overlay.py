"""The scene as a picture, with its uncertainty, its boxes and a legend."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.sar.boxes import Boxes
from edge.sar.scanning.detector import Scan

Colour = tuple[int, int, int]


class Style(NamedTuple):
    name: str
    colour: Colour
    dashed: bool = False


DETECTED = Style("detection", (255, 214, 10))
HIT = Style("correct", (40, 230, 70))
FALSE_ALARM = Style("false alarm", (255, 45, 45))
MISSED = Style("missed", (0, 220, 255))
UNDECIDED = Style("undecided", (190, 190, 190), dashed=True)

# Blue to pink, which leaves green, red and yellow to the boxes.
_HEAT_COLOURS = np.array([(20, 60, 255), (150, 70, 255), (255, 110, 235)])
_HEAT_DECADES = 3
_HEAT_OPACITY = 0.55
_UNSCANNED = (110, 80, 30, 90)
_WHITE_AT_LEVELS = (3.0, 30.0)
_LEGEND_PX = 72
_MIN_WIDTH_PX = 440
_MOST_CAPTIONS = 150
_DASH_PX = 4
_PAPER, _INK = (24, 24, 28), (235, 235, 235)


@dataclass(frozen=True)
class Mark:
    box: Boxes
    style: Style
    caption: str = ""


def draw_overlay(
    scan: Scan, marks: Sequence[Mark], key: Sequence[Style], step_px: int, hottest: float
) -> Image.Image:
    """The heat map is logarithmic, and ends at `hottest`."""
    picture = _grey(scan).convert("RGB")
    cells = scan.survey.shrink / step_px
    heat = Image.fromarray(_heat(scan.epistemic, hottest))
    extent = (0, 0, min(picture.width * cells, heat.width), min(picture.height * cells, heat.height))
    heat = heat.resize(picture.size, Image.Resampling.BILINEAR, extent)
    picture.paste(heat, mask=heat)

    canvas = Image.new("RGB", (max(picture.width, _MIN_WIDTH_PX), picture.height + _LEGEND_PX), _PAPER)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(11)
    for mark in marks:
        # Just outside the target, so that the line hides none of it.
        x0, y0, x1, y1 = (mark.box / scan.survey.shrink + (-2, -2, 1, 1)).round().astype(int).tolist()
        _outline(draw, (x0, y0, x1, y1), mark.style)
        if len(marks) <= _MOST_CAPTIONS:
            left = min(x0, picture.width - font.getlength(mark.caption))
            place = (max(left, 0), y0 - 14 if y0 >= 14 else y1 + 2)
            draw.text(place, mark.caption, mark.style.colour, font, stroke_width=1, stroke_fill="black")
    canvas.paste(picture)
    _legend(canvas, picture.height, key, hottest)
    return canvas


def _grey(scan: Scan) -> Image.Image:
    overview = scan.survey.overview
    white = np.clip(np.percentile(overview[::4, ::4].astype(np.float32), 99.9), *_WHITE_AT_LEVELS)
    # A look-up table over the non-negative float16 values avoids scene-sized temporary arrays.
    values = (
        np.arange(np.float16(np.inf).view(np.uint16), dtype=np.uint16).view(np.float16).astype(np.float32)
    )
    shades = (255 * np.minimum(values / white, 1) ** 0.7).astype(np.uint8)
    return Image.fromarray(shades[overview.view(np.uint16)])


def _heat(epistemic: np.ndarray, hottest: float) -> np.ndarray:
    warmth = 1 + np.log10(np.fmax(epistemic, 1e-30) / hottest) / _HEAT_DECADES
    colours = _ramp()[(warmth.clip(0, 1) * 255).astype(np.uint8)]
    colours[np.isnan(epistemic)] = _UNSCANNED
    return colours


def _ramp() -> np.ndarray:
    shares = np.linspace(0, 1, 256)
    channels = [
        np.interp(shares, np.linspace(0, 1, len(_HEAT_COLOURS)), channel) for channel in _HEAT_COLOURS.T
    ]
    return np.stack([*channels, shares * _HEAT_OPACITY * 255], 1).astype(np.uint8)


def _outline(draw: ImageDraw.ImageDraw, box: tuple[int, int, int, int], style: Style) -> None:
    x0, y0, x1, y1 = box
    if not style.dashed:
        draw.rectangle(box, outline=style.colour, width=2)
        return
    for x in range(x0, x1, 2 * _DASH_PX):
        for y in (y0, y1 - 1):
            draw.rectangle((x, y, min(x + _DASH_PX, x1), y + 1), style.colour)
    for y in range(y0, y1, 2 * _DASH_PX):
        for x in (x0, x1 - 1):
            draw.rectangle((x, y, x + 1, min(y + _DASH_PX, y1)), style.colour)


def _legend(canvas: Image.Image, top: int, key: Sequence[Style], hottest: float) -> None:
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(12)
    left = 8
    for style in key:
        _outline(draw, (left, top + 9, left + 20, top + 23), style)
        draw.text((left + 26, top + 9), style.name, _INK, font)
        left += 44 + int(font.getlength(style.name))
    draw.text((8, top + 35), "epistemic uncertainty", _INK, font)
    bar = Image.fromarray(_ramp()[None]).resize((180, 14))
    canvas.paste(bar, (140, top + 36), bar)
    draw.text((140, top + 53), f"{hottest / 10**_HEAT_DECADES:.1e}", _INK, font)
    draw.text((320, top + 53), f"{hottest:.1e}", _INK, font, anchor="ra")
    draw.rectangle((334, top + 36, 348, top + 49), _UNSCANNED[:3])
    draw.text((354, top + 35), "not scanned", _INK, font)
