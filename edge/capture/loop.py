"""The capture loop: one sensor's frames, as RDIs, to serve."""

import logging
import threading
import time

import zmq

from edge.capture.sources import open_source
from edge.capture.watchdog import Watchdog
from edge.config.site import RecordingSource, SiteSettings
from edge.radar import FrameSource, FrontEnd
from edge.stream import RdiSender
from edge.stream.link import Link

log = logging.getLogger(__name__)

_WAIT_S = 0.05


def capture(site: SiteSettings, name: str, stop: threading.Event) -> None:
    """Runs until `stop`, or until a recording that does not loop has been counted to its end."""
    sensor = site.sensors[name]
    assert sensor.source is not None
    recording = sensor.source if isinstance(sensor.source, RecordingSource) else None
    watchdog = Watchdog()
    with zmq.Context() as context:
        link = Link(context, site.stream, name, site.key_folder)
        try:
            with open_source(sensor.source, stop) as source:
                log.info("%s: %s, to %s", name, source.profile.describe(), site.stream)
                while not stop.is_set():
                    watchdog.beat()
                    sender = RdiSender(link, source.profile, live=recording is None)
                    try:
                        _send_stream(source, sender, sensor.max_range_m, stop, watchdog)
                    finally:
                        sender.end()
                    if recording and not recording.loop:
                        log.info("%s: the recording has ended", name)
                        return
        finally:
            link.close()


def _send_stream(
    source: FrameSource,
    sender: RdiSender,
    max_range_m: float | None,
    stop: threading.Event,
    watchdog: Watchdog,
) -> None:
    def wait_for_serve() -> None:
        sender.exchange(_WAIT_S)
        watchdog.beat()

    front_end = FrontEnd(source.profile, max_range_m)
    for frame in source:
        started_s = time.perf_counter()
        rdi = front_end.process(frame)
        sender.offer(rdi, dsp_s=time.perf_counter() - started_s)
        sender.exchange()
        watchdog.beat()
        while sender.must_wait and not stop.is_set():
            wait_for_serve()
        if stop.is_set():
            return
    while sender.unanswered and not stop.is_set():
        wait_for_serve()
