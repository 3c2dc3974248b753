"""Which pictures suit a recording, and their axes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from edge.radar import ChirpProfile, Mount
from edge.radar.points import DOPPLER_M_S, Points
from edge.replay.plots.panels import EchoFloorMap, FloorMap, Panel, PointMap, PowerMap, RangeProfile
from edge.replay.plots.scales import RANGE, SPEED, PlotAxis, in_room, range_of, range_scale, sample_points
from edge.replay.views import ChirpViewer, Content, PointViewer, Viewer

_FLOOR_CELLS = 100


class StripLayout(NamedTuple):
    """What a picture against time shows of each frame."""

    title: str
    scale: PlotAxis
    values: Callable[[Content], np.ndarray]


class Layout(NamedTuple):
    rows: tuple[StripLayout, StripLayout]
    panels: list[Panel]


def layout_of(viewer: Viewer) -> Layout:
    return _for_points(viewer) if isinstance(viewer, PointViewer) else _for_chirps(viewer)


def _for_chirps(viewer: ChirpViewer) -> Layout:
    profile: ChirpProfile = viewer.span.profile
    ranges = PlotAxis.of_bins(RANGE, viewer.maker.range_m, profile.range_resolution_m)
    speeds = PlotAxis.of_bins(SPEED, profile.velocity_axis_m_s, 2 * profile.max_velocity_m_s / profile.chirps)
    micro_m_s = viewer.maker.micro_speeds_m_s
    micro_window_s = len(micro_m_s) * profile.frame_period_s
    micro_speeds = PlotAxis.of_bins(SPEED, micro_m_s, profile.wavelength_m / (2 * micro_window_s))
    echoes = "moving echoes" if viewer.selection.mti else "all echoes, no MTI"
    by_range = StripLayout(f"Range against time: {echoes}", ranges, lambda seen: seen.macro.max(axis=0))
    panels: list[Panel] = [
        PowerMap(f"Micro map: {micro_window_s:.3g} s of frames", "micro", ranges, micro_speeds)
    ]
    if profile.chirps > 1:
        by_speed = StripLayout("Micro-Doppler spectrogram", speeds, lambda seen: seen.macro.max(axis=1))
        panels.insert(0, PowerMap("Macro map: within a frame", "macro", ranges, speeds))
    else:
        title = "Spectrogram across frames: with one loop a frame, faster speeds alias"
        by_speed = StripLayout(title, micro_speeds, lambda seen: seen.micro.max(axis=1))
        panels.insert(0, RangeProfile("Range profile (one loop: no macro map)", ranges))
    if viewer.has_angle:
        far_m = ranges.high
        across = PlotAxis("x, to the right (m)", -far_m, far_m, 2 * _FLOOR_CELLS)
        ahead = PlotAxis("y, ahead (m)", 0, far_m, _FLOOR_CELLS)
        panels.append(EchoFloorMap(Mount(), across, ahead))
    elif profile.chirps > 1:
        is_unknown = profile.antennas > 1 and not profile.antenna_positions_m
        why = "give --board for angles" if is_unknown else "the antennas give no azimuth"
        panels.append(RangeProfile(f"Range profile ({why})", ranges))
    return Layout((by_range, by_speed), panels)


def _for_points(viewer: PointViewer) -> Layout:
    sample, mount = sample_points(viewer.span, viewer.selection), viewer.span.profile.mount or Mount()
    ranges = range_scale(sample, viewer.selection)
    speeds_m_s = sample[:, DOPPLER_M_S]
    speeds = PlotAxis.around(SPEED, np.append(speeds_m_s, -speeds_m_s), _speed_step_m_s(sample), -1, 1)
    x_m, y_m, z_m = in_room(sample, mount).T
    across = PlotAxis.around("x, to the right (m)", x_m, 0.1, mount.x_m - 1.5, mount.x_m + 1.5)
    ahead = PlotAxis.around("y, ahead (m)", y_m, 0.1, mount.y_m, mount.y_m + 2)
    height = "Above the sensor (m)" if mount.height_m is None else "Above the floor (m)"
    up = PlotAxis.around(height, z_m, 0.1, 0, mount.height_m or 1)
    rows = (
        StripLayout("Range against time", ranges, lambda seen: ranges.histogram(range_of(seen.points))),
        StripLayout("Speed against time", speeds, lambda seen: speeds.histogram(seen.points[:, DOPPLER_M_S])),
    )
    panels: list[Panel] = [
        PointMap("Range and speed", ranges, speeds, _range_and_speed),
        PointMap("From the side", ahead, up, lambda points: in_room(points, mount)[:, 1:]),
        FloorMap(mount, across, ahead),
    ]
    return Layout(rows, panels)


def _range_and_speed(points: Points) -> np.ndarray:
    return np.column_stack([range_of(points), points[:, DOPPLER_M_S]])


def _speed_step_m_s(sample: Points) -> float:
    """The board's Doppler bin. Cells of any other width would give a picture stripes."""
    steps_m_s = np.diff(np.unique(sample[:, DOPPLER_M_S].round(3)))
    return float(np.clip(np.median(steps_m_s), 0.03, 0.5)) if len(steps_m_s) else 0.1
