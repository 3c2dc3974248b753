"""A recording through the real DSP, ZeroMQ and ONNX path, capture and serve taking turns in a thread."""

import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import zmq

from edge.capture.pacing import in_real_time
from edge.counting import Count, CountingModel
from edge.counting.evidence.grid import RangeGates
from edge.errors import RadarEdgeError
from edge.outputs.result import Result
from edge.radar import Source
from edge.radar.step import range_bins_of
from edge.rooms.geometry import RoomGeometry
from edge.rooms.settings import RoomSettings
from edge.server.engine import Engine
from edge.server.intake import Intake
from edge.server.roster import Roster
from edge.server.setup import SensorSetup
from edge.stream import StepSender, sockets
from edge.stream.link import Link

_ADDRESS = "inproc://replay"


@dataclass(frozen=True)
class ReplayOptions:
    """`mount` has fields of a `Mount`, which replace those that the recording states."""

    realtime: bool = False
    max_range_m: float | None = None
    excluded_ranges_m: RangeGates = ()
    mount: Mapping[str, float] = field(default_factory=dict)
    room: RoomSettings | None = None

    @property
    def setup(self) -> SensorSetup:
        geometry = RoomGeometry(self.room) if self.room else None
        return SensorSetup(self.excluded_ranges_m, self.mount, self.max_range_m).within(geometry)


def replay(source: Source, model: CountingModel, options: ReplayOptions | None = None) -> Iterator[Result]:
    """Every frame's result, in order, and the same every time.

    A frame between steps has the last step's count and data under its own number and times.
    """
    options = options or ReplayOptions()
    model.check_covers(
        source.profile, range_bins_of(source.profile, options.max_range_m), options.excluded_ranges_m
    )
    context = zmq.Context(io_threads=0)
    try:
        intake = Intake(sockets.bind(context, zmq.ROUTER, _ADDRESS), Roster({"replay": options.setup}))
        engine = Engine(intake, lambda _: model)
        sender = StepSender(Link(context, _ADDRESS, "replay"), source.profile, False, options.max_range_m)
        # For each frame since the last drain: None for a step, or else how it differs from the last step.
        pending: list[dict[str, Any] | None] = []
        last: Result  # the first frame is always a step

        def drain() -> Iterator[Result]:
            nonlocal last
            results: list[Result] = []
            while sender.unanswered:
                sender.exchange()
                results += engine.turn()
                if intake.rejected["malformed"]:
                    raise RadarEdgeError("A frame's values or times are out of range. Check the recording.")
            # Yielded only now: a slow reader must not look like a silent serve.
            steps = iter(results)
            for own in pending:
                if own is None:
                    yield (last := next(steps))
                else:
                    yield _between_steps(last, own)
            pending.clear()

        for frame in in_real_time(source, threading.Event()) if options.realtime else source:
            is_step = sender.feed(frame)
            own = {"number": frame.number, "time_s": frame.time_s, "utc_s": frame.utc_s}
            pending.append(None if is_step else own | {"fault": sender.stepper.fault})
            if sender.must_wait or options.realtime:
                yield from drain()
        yield from drain()
    finally:
        context.destroy(linger=0)


def _between_steps(last: Result, own: dict[str, Any]) -> Result:
    assert last.arrival is not None
    arrival = last.arrival._replace(step=replace(last.arrival.step, **own), packed=None)
    return replace(
        last, arrival=arrival, count=Count(None, 0.0, own["fault"]) if own["fault"] else last.count
    )
