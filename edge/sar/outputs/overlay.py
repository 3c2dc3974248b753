"""A scan as two pictures: the scene with its boxes beside its uncertainty, and a sheet of chips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge.sar.boxes import centres, overlaps, sizes
from edge.sar.outputs.results import ReportedTarget, SceneResult
from edge.sar.scanning.detector import Scan

Colour = tuple[int, int, int]


class Style(NamedTuple):
    name: str
    colour: Colour
    dashed: bool = False


DETECTED = Style("firm", (255, 214, 10))
HIT = Style("correct", (40, 230, 70))
FALSE_ALARM = Style("false alarm", (255, 45, 45))
MISSED = Style("missed", (0, 220, 255))

# Dark blue to pink, which leaves green, red and yellow to the boxes.
_HEAT_COLOURS = np.array([(10, 12, 40), (60, 60, 220), (170, 80, 255), (255, 190, 245)])
_HEAT_DECADES = 3
_UNSCANNED = (84, 66, 36)
_WHITE_AT_LEVELS = (3.0, 30.0)
_MAX_SIDE_PX = 4096
_GAP_PX, _LEGEND_PX, _MIN_WIDTH_PX = 8, 92, 560
_CHIP_PX, _CHIP_CAPTION_PX, _CHIPS_A_ROW, _MOST_CHIPS = 128, 32, 8, 96
_MIN_CHIP_SPAN_PX = 48
_DASH_PX = 4
_PAPER, _INK, _WARNING = (24, 24, 28), (235, 235, 235), (255, 150, 60)


def draw_overlay(scan: Scan, result: SceneResult, step_px: int, hottest: float) -> Image.Image:
    """The heat map is logarithmic, and ends at `hottest`. A box's number is its place in the results."""
    picture = _grey(scan.survey.overview, _white(scan))
    shrink = scan.survey.shrink / np.tile(scan.zoom, 2)
    marks = [(box, MISSED) for box in result.missed or ()]
    marks += [(found.box, _style(found)) for found in reversed(result.detections)]
    draw = ImageDraw.Draw(picture)
    for box, style in marks:
        _outline(draw, box / shrink, style)
    _number(draw, result.detections, shrink, picture.size)

    heat = Image.fromarray(_heat(scan.epistemic, hottest))
    width = min(picture.width, _MAX_SIDE_PX - _GAP_PX - picture.width)
    size = width, max(1, picture.height * width // picture.width)
    heat = heat.resize(
        size, Image.Resampling.BOX, (0, 0, scan.seen.width / step_px, scan.seen.height / step_px)
    )
    both_px = picture.width + _GAP_PX + heat.width
    canvas = Image.new("RGB", (max(both_px, _MIN_WIDTH_PX), picture.height + _LEGEND_PX), _PAPER)
    canvas.paste(picture)
    canvas.paste(heat, (picture.width + _GAP_PX, 0))
    _legend(canvas, picture.height, result, hottest)
    return canvas


def draw_chips(scan: Scan, result: SceneResult) -> Image.Image:
    """The undecided detections first, and then by rising score."""
    numbered = sorted(
        enumerate(result.detections, 1), key=lambda pair: (not pair[1].best_guess, pair[1].score)
    )
    shown, white = numbered[:_MOST_CHIPS], _white(scan)
    across, down = _CHIP_PX + _GAP_PX, _CHIP_PX + _CHIP_CAPTION_PX + _GAP_PX
    rows = -(-len(shown) // _CHIPS_A_ROW)
    sheet = Image.new(
        "RGB", (_GAP_PX + across * min(max(len(shown), 3), _CHIPS_A_ROW), 28 + down * rows), _PAPER
    )
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    draw.text((_GAP_PX, 6), f"{len(shown)} of {len(numbered)} detections, the least sure first", _INK, font)
    for place, (number, found) in enumerate(shown):
        box = np.tile(scan.zoom, 2) * found.box
        span = max(_MIN_CHIP_SPAN_PX, round(1.5 * sizes(box).max()))
        left, top = (centres(box) - span / 2).astype(int).tolist()
        chip = _grey(scan.seen.read_padded(top, left, span, span) / scan.survey.level, white)
        chip = chip.resize((_CHIP_PX, _CHIP_PX), Image.Resampling.BICUBIC)
        _outline(ImageDraw.Draw(chip), (box - [left, top] * 2) * _CHIP_PX / span, _style(found))
        x, y = _GAP_PX + place % _CHIPS_A_ROW * across, 28 + place // _CHIPS_A_ROW * down
        sheet.paste(chip, (x, y))
        name = " ".join((f"{found.best_guess}?" if found.best_guess else found.label).split())[:14]
        size = f", {found.length_m:.0f} m" if found.length_m else ""
        draw.text(
            (x, y + _CHIP_PX + 2), f"{number}  {name}\nscore {found.score:.2f}{size}", _INK, font, spacing=2
        )
    return sheet


def _style(found: ReportedTarget) -> Style:
    style = {None: DETECTED, True: HIT, False: FALSE_ALARM}[found.correct]
    return style._replace(dashed=found.best_guess is not None)


def _number(
    draw: ImageDraw.ImageDraw, detections: Sequence[ReportedTarget], shrink: np.ndarray, size: tuple[int, int]
) -> None:
    """Above or below its box, wherever it covers no other box or number."""
    font = ImageFont.load_default(11)
    taken = np.reshape([found.box for found in detections], (-1, 4)) / shrink
    for number, found in enumerate(detections[:999], 1):
        (x0, y0, _, y1), width = found.box / shrink, font.getlength(str(number))
        left = min(x0, size[0] - width)
        for top in (y0 - 16, y1 + 3):
            label = np.array([[left, top, left + width + 2, top + 13]])
            if 0 <= top <= size[1] - 13 and not overlaps(label, taken).any():
                colour = _style(found).colour
                draw.text((left, top), str(number), colour, font, stroke_width=1, stroke_fill="black")
                taken = np.r_[taken, label]
                break


def _white(scan: Scan) -> float:
    brightest = np.percentile(scan.survey.overview[::4, ::4].astype(np.float32), 99.9)
    return float(np.clip(brightest, *_WHITE_AT_LEVELS))


def _grey(relative_amplitude: np.ndarray, white: float) -> Image.Image:
    shades = np.divide(relative_amplitude, white, dtype=np.float32).clip(max=1)
    return Image.fromarray((255 * shades**0.7).astype(np.uint8)).convert("RGB")


def _heat(epistemic: np.ndarray, hottest: float) -> np.ndarray:
    warmth = 1 + np.log10(np.fmax(epistemic, 1e-30) / hottest) / _HEAT_DECADES
    colours = _ramp()[(warmth.clip(0, 1) * 255).astype(np.uint8)]
    colours[np.isnan(epistemic)] = _UNSCANNED
    return colours


def _ramp() -> np.ndarray:
    shares, knots = np.linspace(0, 1, 256), np.linspace(0, 1, len(_HEAT_COLOURS))
    return np.stack([np.interp(shares, knots, channel) for channel in _HEAT_COLOURS.T], 1).astype(np.uint8)


def _outline(draw: ImageDraw.ImageDraw, box: np.ndarray, style: Style) -> None:
    """Just outside the box, so that the line hides none of the target."""
    x0, y0, x1, y1 = np.add(box, (-2, -2, 1, 1)).round().astype(int).tolist()
    if not style.dashed:
        draw.rectangle((x0, y0, x1, y1), outline=style.colour, width=2)
        return
    for x in range(x0, x1, 2 * _DASH_PX):
        for y in (y0, y1 - 1):
            draw.rectangle((x, y, min(x + _DASH_PX, x1), y + 1), style.colour)
    for y in range(y0, y1, 2 * _DASH_PX):
        for x in (x0, x1 - 1):
            draw.rectangle((x, y, x + 1, min(y + _DASH_PX, y1)), style.colour)


def _legend(canvas: Image.Image, top: int, result: SceneResult, hottest: float) -> None:
    draw, font = ImageDraw.Draw(canvas), ImageFont.load_default(12)
    key = [DETECTED] if result.missed is None else [HIT, FALSE_ALARM, MISSED]
    left = 8
    for style in [*key, Style("undecided (dashed)", key[0].colour, dashed=True)]:
        _outline(draw, np.array([left + 2, top + 11, left + 19, top + 22]), style)
        draw.text((left + 26, top + 9), style.name, _INK, font)
        left += 44 + int(font.getlength(style.name))
    draw.text((8, top + 33), "Right: epistemic uncertainty", _INK, font)
    canvas.paste(Image.fromarray(_ramp()[None]).resize((180, 14)), (180, top + 34))
    draw.text((180, top + 50), f"{hottest / 10**_HEAT_DECADES:.1e}", _INK, font)
    draw.text((360, top + 50), f"{hottest:.1e}", _INK, font, anchor="ra")
    draw.rectangle((374, top + 34, 388, top + 47), _UNSCANNED)
    draw.text((394, top + 33), "not scanned", _INK, font)
    if result.unfamiliar:
        warning = "UNFAMILIAR SCENE: it is unlike the model's training scenes."
        draw.text((8, top + 70), warning, _WARNING, font)
