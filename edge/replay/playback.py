"""A recording through the real DSP, ZeroMQ and ONNX path, capture and serve taking turns in a thread."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import zmq

from edge.capture.pacing import in_real_time
from edge.counting import CountingModel
from edge.errors import RadarEdgeError
from edge.radar import FrameSource, FrontEnd
from edge.server.engine import Counted, Engine
from edge.server.intake import Intake
from edge.server.roster import Roster
from edge.server.sensor import Ranges
from edge.stream import RdiSender, sockets
from edge.stream.link import Link

_ADDRESS = "inproc://replay"


@dataclass(frozen=True)
class ReplayOptions:
    realtime: bool = False
    max_range_m: float | None = None
    excluded_ranges_m: Ranges = ()


def replay(
    source: FrameSource, model: CountingModel, options: ReplayOptions | None = None
) -> Iterator[Counted]:
    """Every frame's result, in order, and the same every time."""
    options = options or ReplayOptions()
    range_bins = source.profile.range_bins_within(options.max_range_m)
    model.check_covers(source.profile, range_bins, options.excluded_ranges_m)
    front_end = FrontEnd(source.profile, options.max_range_m)
    context = zmq.Context(io_threads=0)
    try:
        roster = Roster({"replay": options.excluded_ranges_m})
        intake = Intake(sockets.bind(context, zmq.ROUTER, _ADDRESS), roster)
        engine = Engine(intake, lambda _: model)
        sender = RdiSender(Link(context, _ADDRESS, "replay"), source.profile, live=False)

        def drain() -> Iterator[Counted]:
            results: list[Counted] = []
            while sender.unanswered:
                sender.exchange()
                results += engine.turn()
                if intake.rejected["malformed"]:
                    raise RadarEdgeError("A frame's values or times are out of range. Check the recording.")
            # Yielded only now: a slow reader must not look like a silent serve.
            yield from results

        for frame in in_real_time(source, threading.Event()) if options.realtime else source:
            sender.offer(front_end.process(frame))
            if sender.must_wait or options.realtime:
                yield from drain()
        yield from drain()
    finally:
        context.destroy(linger=0)
