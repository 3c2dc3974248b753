"""A sensor that counts by itself reports to the site's server, within a small budget of bytes."""

import math
import time
import uuid
from concurrent.futures import Future

import msgspec
import zmq

from edge.clips.outbox import Outbox
from edge.config.site import UplinkSettings
from edge.errors import RadarEdgeError
from edge.outputs.site_view import SensorState, SiteView
from edge.stream.keys import KeyFolder
from edge.stream.link import Link
from edge.stream.messages import (
    MAX_ANSWER_CHARACTERS,
    MapsMessage,
    ReceiptMessage,
    RefusalMessage,
    ReportMessage,
    RequestMessage,
)
from edge.stream.outgoing import OutgoingStream

TICK_S = 0.2
BUDGET_BYTES_S = 4500
_HEARTBEAT_S = 0.5
_BURST_BYTES = 1000
_MAPS_SIDE = 32
_RESEND_S = 3.0
_REMEMBERED_REQUESTS = 64


class Uplink:
    """Call `tick` every `TICK_S`, from one thread."""

    def __init__(self, context: zmq.Context, settings: UplinkSettings, site: SiteView) -> None:
        keys = KeyFolder(settings.keys) if settings.keys else None
        self._new_reporter = lambda name: _Reporter(Link(context, settings.address, name, keys), site)
        self._site = site
        self._reporters = {result.sensor: self._new_reporter(result.sensor) for result in site.results()}

    def tick(self) -> None:
        sensors = {sensor.result.sensor: sensor for sensor in self._site.sensors()}
        for name in self._reporters.keys() - sensors.keys():
            self._reporters.pop(name).close()
        for name, reporter in self._reporters.items():
            reporter.tick(sensors[name])
        for name in sensors.keys() - self._reporters.keys():
            self._reporters[name] = self._new_reporter(name)

    def close(self) -> None:
        for reporter in self._reporters.values():
            reporter.close()


class _Reporter:
    """Reports go first; maps and clips share what is left of the budget."""

    def __init__(self, link: Link, site: SiteView) -> None:
        self._stream = OutgoingStream(link, credits=1, patience_s=_RESEND_S)
        self._sensor, self._site = link.sensor, site
        self._allowed_bytes = 0.0  # what the stream may have sent by now
        self._ticked_s = time.monotonic()
        self._reported: object = None
        self._reported_s = -math.inf
        self._maps_wanted = self._chunk_went_last = False
        self._jobs: dict[str, Future] = {}  # by request id, so that a repeated request is done once
        self._unanswered: set[str] = set()
        self._outbox = Outbox(site.frame_log, link.sensor, self._stream) if site.frame_log else None

    def tick(self, sensor: SensorState) -> None:
        now_s, stream = time.monotonic(), self._stream
        earned_bytes = (now_s - self._ticked_s) * BUDGET_BYTES_S
        self._allowed_bytes = min(self._allowed_bytes + earned_bytes, stream.sent_bytes + _BURST_BYTES)
        self._ticked_s = now_s
        self._read_replies()
        self._report(sensor, now_s)
        if self._outbox:
            self._outbox.queue_next_chunk()
        if stream.sent_bytes < self._allowed_bytes:
            # They take turns, so that an open page does not hold a clip back.
            maps_turn = self._maps_wanted and self._chunk_went_last
            self._chunk_went_last = not maps_turn and stream.flush()
            if not self._chunk_went_last:
                self._send_maps()

    def close(self) -> None:
        self._stream.end()
        self._stream.link.close()

    def _read_replies(self) -> None:
        for message in self._stream.replies():
            match message:
                case RequestMessage(want="maps"):
                    self._maps_wanted = True
                case RequestMessage():
                    self._take_request(message)
                case ReceiptMessage() if self._outbox:
                    self._outbox.take_receipt(message)
                case RefusalMessage():
                    self._stream.warn_of(message)

    def _take_request(self, request: RequestMessage) -> None:
        key = request.id or uuid.uuid4().hex  # release 0.1.0 gives no id, and asks once
        if key not in self._jobs:
            self._jobs[key] = self._start(request)
        self._unanswered.add(key)
        if len(self._jobs) > _REMEMBERED_REQUESTS:
            self._unanswered.discard(oldest := next(iter(self._jobs)))
            del self._jobs[oldest]

    def _start(self, request: RequestMessage) -> Future:
        frame_log = self._site.frame_log
        if frame_log is None or self._outbox is None:
            failed: Future[None] = Future()
            failed.set_exception(RadarEdgeError("Its frame log is off."))
            return failed
        if request.want == "clip":
            return self._outbox.add_recent(request.start_utc_s)
        return frame_log.erase_once(self._sensor, request.start_utc_s, request.end_utc_s)

    def _report(self, sensor: SensorState, now_s: float) -> None:
        result, totals = sensor.result, sensor.totals
        state = result.count.count, result.count.reason
        answers = {key: _answer(self._jobs[key]) for key in self._unanswered if self._jobs[key].done()}
        if state == self._reported and not answers and now_s - self._reported_s < _HEARTBEAT_S:
            return
        sent = self._stream.send(
            ReportMessage,
            **result.message_fields(),
            model=sensor.model.identity,
            sent_utc_s=time.time(),
            connected=result.connected,
            provider=sensor.model.provider,
            model_refused=sensor.model.refused,
            frames_received=totals.received,
            frames_counted=totals.counted,
            frames_dropped=totals.dropped,
            damaged_packets=totals.damaged_packets,
            answers=answers,
            view=sensor.view,
        )
        if sent:
            self._reported, self._reported_s = state, now_s
            self._unanswered -= answers.keys()

    def _send_maps(self) -> None:
        if self._maps_wanted and (drawn := self._site.maps(self._sensor, _MAPS_SIDE)):
            header, pixels = drawn
            self._maps_wanted = not self._stream.send(MapsMessage, pixels, **msgspec.structs.asdict(header))


def _answer(job: Future) -> str:
    error = job.exception()
    return "" if error is None else (str(error) or repr(error))[:MAX_ANSWER_CHARACTERS]
