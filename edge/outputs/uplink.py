"""A sensor that counts by itself reports to the site's server, within a small budget of bytes."""

import logging
import math
import time
import uuid
from collections import deque
from concurrent.futures import Future

import msgspec
import zmq

from edge.clips import ClipInfo
from edge.config.site import UplinkSettings
from edge.errors import RadarEdgeError
from edge.outputs.site_view import SensorState, SiteView
from edge.stream.keys import KeyFolder
from edge.stream.link import Link
from edge.stream.messages import (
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
_MAX_WAITING_CLIPS = 16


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
        self._clips: deque[Future[ClipInfo | None]] = deque()
        self._sending: tuple[str, bytes] | None = None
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
        frame_log = self._site.frame_log
        for message in self.link.receive():
            match message:
                case RequestMessage(want="maps"):
                    self._maps_wanted = True
                case RequestMessage(want="clip") if frame_log and len(self._clips) < _MAX_WAITING_CLIPS:
                    self._clips.append(frame_log.keep_recent(self._sensor))
                case ReceiptMessage() if self._sending and message.clip == self._sending[0]:
                    self._offset_bytes, self._chunk_sent_s = message.offset_bytes, -math.inf
                    if self._offset_bytes >= len(self._sending[1]):
                        self._sending = None
                case RefusalMessage() if message.detail != self._refusal:
                    self._refusal = message.detail
                    log.warning("The site's server says: %s", message.detail)

    def _report(self, sensor: SensorState, now_s: float) -> None:
        result, totals = sensor.result, sensor.totals
        state = result.count.count, result.count.reason
        if state == self._reported and now_s - self._reported_s < _HEARTBEAT_S:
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
        )
        if self._send([encode(report)]):
            self._reported, self._reported_s = state, now_s

    def _send_maps(self) -> None:
        if self._maps_wanted and (drawn := self._site.maps(self._sensor, _MAPS_SIDE)):
            header = msgspec.structs.replace(drawn[0], stream=self._stream)
            self._maps_wanted = not self._send([encode(header), drawn[1]])

    def _send_chunk(self, now_s: float) -> bool:
        if self._sending is None:
            self._take_next_clip()
        if self._sending is None or now_s - self._chunk_sent_s < _RESEND_S:
            return False
        clip, data = self._sending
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

    def _take_next_clip(self) -> None:
        frame_log = self._site.frame_log
        if frame_log and self._clips and self._clips[0].done() and (info := self._clips.popleft().result()):
            try:
                self._sending, self._offset_bytes = (info.id, frame_log.export_clip(info.id)), 0
            except (RadarEdgeError, OSError) as error:
                log.warning("A requested clip was not sent: %s", error)

    def _send(self, parts: list[Buffer]) -> bool:
        if sent := self.link.send(parts):
            self._allowance_bytes -= sum(map(len, parts)) + _OVERHEAD_BYTES
        return sent
