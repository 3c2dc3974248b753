"""What each frame of a recording shows, without a model: its health, its maps and its points."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edge.radar import Frame, PointFrame, PointProfile
from edge.radar.health import FrameHealth
from edge.radar.points import Points
from edge.recordings.recording import AnyRecording
from edge.replay.cfar import Cfar, Power
from edge.replay.maps import MapMaker, OneLoopMapMaker, power_of
from edge.replay.selection import Selection

log = logging.getLogger(__name__)


_NO_MAP = np.zeros((0, 0), np.float32)


class Content(NamedTuple):
    """The maps hold powers, and are empty for a point cloud."""

    points: Points
    macro: Power = _NO_MAP
    micro: Power = _NO_MAP


class View(NamedTuple):
    """A faulty frame keeps its `content` where it can, since that shows what is wrong."""

    frame: Frame | PointFrame
    fault: str | None
    content: Content | None = None


class PointViewer:
    has_angle = True

    def __init__(self, recording: AnyRecording, selection: Selection) -> None:
        self.span, self.selection = selection.span(recording), selection
        if not selection.mti:
            log.warning("note: --no-mti changes nothing for points. The board chose which echoes to keep.")

    def views(self, every: int = 1) -> Iterator[View]:
        """Points cost too little to skip any."""
        for frame in self.span:
            if np.isfinite(frame.points).all():
                yield View(frame, None, Content(self.selection.within_range(frame.points)))
            else:
                yield View(frame, "not_finite")


class ChirpViewer:
    """Gives the views of a recording of chirps. It can be played only once."""

    def __init__(self, recording: AnyRecording, selection: Selection) -> None:
        profile = recording.profile
        self.span, self.selection = selection.span(recording), selection
        self.maker = (MapMaker if profile.chirps > 1 else OneLoopMapMaker)(profile, selection)
        self._lead_in = selection.lead_in(recording, self.maker.lead_in_s)
        self._health, self._cfar = FrameHealth(profile), Cfar(profile, self.maker.range_m, selection.mti)
        self.has_angle = self._cfar.has_angle

    def views(self, every: int = 1) -> Iterator[View]:
        """Each frame's health, with maps and points for one frame in `every`."""
        for frame in self._lead_in:
            self._view(frame, with_maps=False)
        for index, frame in enumerate(self.span):
            yield self._view(frame, with_maps=index % every == 0)

    def _view(self, frame: Frame, with_maps: bool) -> View:
        fault = self._health.inspect(frame.samples)
        if fault == "not_finite":
            return View(frame, fault)
        repaired = replace(frame, samples=self._health.chirps)
        if not with_maps:
            self.maker.skip(repaired)
        elif maps := self.maker.maps(repaired):
            macro, micro = map(power_of, maps)
            return View(frame, fault, Content(self._cfar.points(maps[0], macro), macro, micro))
        return View(frame, fault)


Viewer = PointViewer | ChirpViewer


def viewer_of(recording: AnyRecording, selection: Selection) -> Viewer:
    return (PointViewer if isinstance(recording.profile, PointProfile) else ChirpViewer)(recording, selection)
