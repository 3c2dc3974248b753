"""A sensor that counts by itself reports to the site's server, within a small budget of bytes."""

import logging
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
    VERSION,
    Buffer,
    ChunkMessage,
    ReceiptMessage,
    RefusalMessage,
    ReportMessage,
    RequestMessage,
    encode,
)

log = logging.getLogger(__name__)

TICK_S = 0.2
BUDGET_BYTES_S = 4500
_HEARTBEAT_S = 0.5
_OVERHEAD_BYTES = 200  # CURVE, TCP and IP, with the acknowledgement
_CHUNK_BYTES = 2400
_MAPS_SIDE = 32
_RESEND_S = 3.0
_REMEMBERED_REQUESTS = 64


class Uplink:
    """Call `tick` every `TICK_S`, from one thread."""

    def __init__(self, context: zmq.Context, settings: UplinkSettings, site: SiteView) -> None:
        keys = KeyFolder(settings.keys) if settings.keys else None
        self._new_reporter = lambda name: _Reporter(Link(context, settings.address, name, keys), name, site)
        self._site = site
        self._reporters = {result.sensor: self._new_reporter(result.sensor) for result in site.results()}

    def tick(self) -> None:
        sensors = {sensor.result.sensor: sensor for sensor in self._site.sensors()}
        for name in self._reporters.keys() - sensors.keys():
            self._reporters.pop(name).link.close()
        for name, reporter in self._reporters.items():
            reporter.tick(sensors[name])
        for name in sensors.keys() - self._reporters.keys():
            self._reporters[name] = self._new_reporter(name)

    def close(self) -> None:
        for reporter in self._reporters.values():
            reporter.link.close()


class _Reporter:
    """Reports go first; maps and clips share what is left of the budget."""

    def __init__(self, link: Link, sensor: str, site: SiteView) -> None:
        self.link = link
        self._sensor, self._site = sensor, site
        self._stream = uuid.uuid4().hex
        self._allowance_bytes = 0.0
        self._ticked_s = time.monotonic()
        self._reported: object = None
        self._reported_s = self._chunk_sent_s = -math.inf
        self._maps_wanted = self._chunk_went_last = False
        self._refusal = ""
        self._jobs: dict[str, Future] = {}  # by request id, so that a repeated request is done once
        self._unanswered: set[str] = set()
        self._outbox = Outbox(site.frame_log, sensor) if site.frame_log else None
        self._offset_bytes = 0

    def tick(self, sensor: SensorState) -> None:
        now_s = time.monotonic()
        self._allowance_bytes = min(1000, self._allowance_bytes + (now_s - self._ticked_s) * BUDGET_BYTES_S)
        self._ticked_s = now_s
        self._read_replies()
        self._report(sensor, now_s)
        if self._allowance_bytes > 0:
            # They take turns, so that an open page does not hold a clip back.
            maps_turn = self._maps_wanted and self._chunk_went_last
            self._chunk_went_last = not maps_turn and self._send_chunk(now_s)
            if not self._chunk_went_last:
                self._send_maps()

    def _read_replies(self) -> None:
        for message in self.link.receive():
            match message:
                case RequestMessage(want="maps"):
                    self._maps_wanted = True
                case RequestMessage():
                    self._take_request(message)
                case ReceiptMessage() if self._outbox:
                    self._take_receipt(self._outbox, message)
                case RefusalMessage() if message.detail != self._refusal:
                    self._refusal = message.detail
                    log.warning("The site's server says: %s", message.detail)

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

    def _take_receipt(self, outbox: Outbox, receipt: ReceiptMessage) -> None:
        if (clip := outbox.first()) and receipt.clip == clip[0]:
            self._offset_bytes, self._chunk_sent_s = receipt.offset_bytes, -math.inf
            if self._offset_bytes >= len(clip[1]):
                outbox.remove_first()
                self._offset_bytes = 0

    def _report(self, sensor: SensorState, now_s: float) -> None:
        result, totals = sensor.result, sensor.totals
        state = result.count.count, result.count.reason
        answers = {key: _answer(self._jobs[key]) for key in self._unanswered if self._jobs[key].done()}
        if state == self._reported and not answers and now_s - self._reported_s < _HEARTBEAT_S:
            return
        report = ReportMessage(
            **result.message_fields(),
            model=sensor.model.identity,
            stream=self._stream,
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
        if self._send([encode(report)]):
            self._reported, self._reported_s = state, now_s
            self._unanswered -= answers.keys()

    def _send_maps(self) -> None:
        if self._maps_wanted and (drawn := self._site.maps(self._sensor, _MAPS_SIDE)):
            header = msgspec.structs.replace(drawn[0], stream=self._stream)
            self._maps_wanted = not self._send([encode(header), drawn[1]])

    def _send_chunk(self, now_s: float) -> bool:
        if now_s - self._chunk_sent_s < _RESEND_S or not (first := self._outbox and self._outbox.first()):
            return False
        clip, data = first
        self._offset_bytes = min(self._offset_bytes, len(data))  # the last clip may have been erased midway
        header = ChunkMessage(
            version=VERSION,
            sensor=self._sensor,
            stream=self._stream,
            clip=clip,
            size_bytes=len(data),
            offset_bytes=self._offset_bytes,
        )
        self._chunk_sent_s = now_s
        return self._send([encode(header), data[self._offset_bytes : self._offset_bytes + _CHUNK_BYTES]])

    def _send(self, parts: list[Buffer]) -> bool:
        if sent := self.link.send(parts):
            self._allowance_bytes -= sum(map(len, parts)) + _OVERHEAD_BYTES
        return sent


def _answer(job: Future) -> str:
    error = job.exception()
    return "" if error is None else (str(error) or repr(error))[:MAX_ANSWER_CHARACTERS]
