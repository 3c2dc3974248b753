"""The capture loop: one sensor's frames, as steps, to serve."""

import logging
import threading

import zmq

from edge.boards.live import LiveBoard
from edge.capture.sources import open_source
from edge.capture.watchdog import Watchdog
from edge.config.site import RecordingSource, SiteSettings
from edge.radar import Source
from edge.stream import StepSender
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
                    sender = StepSender(link, source.profile, recording is None, sensor.max_range_m)
                    try:
                        _send_stream(source, sender, stop, watchdog)
                    finally:
                        sender.end()
                    if recording and not recording.loop:
                        log.info("%s: the recording has ended", name)
                        return
        finally:
            link.close()


def _send_stream(source: Source, sender: StepSender, stop: threading.Event, watchdog: Watchdog) -> None:
    def wait_for_serve() -> None:
        sender.exchange(_WAIT_S)
        watchdog.beat()

    sender.damaged_packets = getattr(source, "damaged_packets", {})
    if isinstance(source, LiveBoard):
        source.on_idle = sender.report_damage
    for frame in source:
        sender.feed(frame)
        sender.exchange()
        watchdog.beat()
        while sender.must_wait and not stop.is_set():
            wait_for_serve()
        if stop.is_set():
            return
    while sender.unanswered and not stop.is_set():
        wait_for_serve()
