"""Reads serve's socket: checks each message, and hands it to its sensor."""

import logging
import math
import time
from collections.abc import Callable
from typing import Any

import zmq

from edge.clips import FrameLog
from edge.server.roster import Roster
from edge.server.sensor import Sensor
from edge.stream import sockets
from edge.stream.first_senders import with_true_profile
from edge.stream.gatekeeper import Gatekeeper
from edge.stream.messages import (
    Buffer,
    ChunkMessage,
    DamageMessage,
    EndMessage,
    MapsMessage,
    Message,
    MessageError,
    ReceiptMessage,
    RefusalMessage,
    ReportMessage,
    RequestMessage,
    StepMessage,
    decode,
    encode,
)

log = logging.getLogger(__name__)

REJECTIONS = (
    "malformed",
    "version",
    "wrong_key",
    "unknown_sensor",
    "name_taken",
    "profile_changed",
    "repeated",
)
# Reading stops here and counting gets its turn, however fast a sensor floods.
_MESSAGES_PER_TURN = 96
_LOG_EVERY_S = 60.0


class Intake:
    def __init__(self, socket: zmq.Socket, roster: Roster, gatekeeper: Gatekeeper | None = None) -> None:
        self.socket = socket
        self.rejected = dict.fromkeys(REJECTIONS, 0)
        # Sensors with queued steps, longest waiting first.
        self.waiting: dict[Sensor, None] = {}
        self.on_report: Callable[[Sensor], None] = lambda sensor: None
        self.frame_log: FrameLog | None = None  # for the clips of sensors that count by themselves
        self._roster = roster
        self._gatekeeper = gatekeeper
        self._logged_s = dict.fromkeys(REJECTIONS, -math.inf)

    def read(self) -> None:
        for _ in range(_MESSAGES_PER_TURN):
            if (parts := sockets.receive(self.socket)) is None:
                return
            peer = parts[0].bytes
            try:
                message, payload = decode([part.buffer for part in parts[1:]])
                message = with_true_profile(message, parts[1].buffer)
                if self._gatekeeper and self._gatekeeper.sensor_of(parts[1]) != message.sensor:
                    detail = "This key may not use that name, or was revoked. Use the sensor's own."
                    self._reject(peer, message, "wrong_key", detail)
                else:
                    self._accept(peer, message, payload)
            except MessageError as error:
                self._note(error.reason, f"Dropped a message: {error}")

    def reply(self, peer: bytes, encoded: bytes) -> None:
        # A peer that has gone, or does not read, goes without: ROUTER drops the reply.
        sockets.send(self.socket, [peer, encoded])

    def refuse(self, peer: bytes, message: Message, reason: str, detail: str) -> None:
        self._reply_to(peer, message, RefusalMessage, reason=reason, detail=detail)

    def _reply_to(self, peer: bytes, message: Message, kind: type[Message], **fields: Any) -> None:
        self.reply(peer, encode(kind(sensor=message.sensor, stream=message.stream, **fields)))

    def _accept(self, peer: bytes, message: Message, payload: Buffer) -> None:
        if isinstance(message, StepMessage):
            self._accept_step(peer, message, payload)
        elif isinstance(message, ReportMessage):
            self._accept_report(peer, message)
        elif isinstance(message, DamageMessage):
            if sensor := self._claim(peer, message):
                sensor.add_damaged(message.damaged_packets)
        elif not isinstance(message, EndMessage | MapsMessage | ChunkMessage):
            raise MessageError("malformed", f"serve takes no {type(message).__name__}")
        elif (sensor := self._roster.get(message.sensor)) is None or sensor.stream != message.stream:
            return  # left over from a stream that is no longer current
        elif isinstance(message, EndMessage):
            sensor.end(message.frames)
        elif isinstance(message, MapsMessage):
            if len(payload) != 2 * message.rows * message.columns:
                raise MessageError("malformed", "the payload is not two maps of rows × columns")
            sensor.maps, sensor.maps_s = (message, bytes(payload)), time.monotonic()
        elif self.frame_log:
            offset_bytes = sensor.inbox.add(message, payload, self.frame_log, sensor.skew_s)
            if offset_bytes is not None:
                self._reply_to(peer, message, ReceiptMessage, clip=message.clip, offset_bytes=offset_bytes)

    def _accept_step(self, peer: bytes, header: StepMessage, payload: Buffer) -> None:
        step = header.unpack(payload)
        if (sensor := self._claim(peer, header)) is None:
            return
        if latest := sensor.latest:
            if (header.profile, header.range_bins) != (latest.header.profile, latest.header.range_bins):
                self._reject(
                    peer, header, "profile_changed", "Its profile changed. Start a new stream for that."
                )
                return
            if header.sequence <= latest.header.sequence:
                self.rejected["repeated"] += 1
                if sensor.last_reply:  # capture resends when a reply was lost
                    self.reply(peer, sensor.last_reply)
                return
        sensor.hear(peer, header.sent_utc_s)
        sensor.enqueue(header, step, payload)
        self.waiting.setdefault(sensor)

    def _accept_report(self, peer: bytes, report: ReportMessage) -> None:
        if (sensor := self._claim(peer, report)) is None:
            return
        sensor.hear(peer, report.sent_utc_s)
        sensor.take_report(report)
        for fields in sensor.requests.exchange(report):
            self._reply_to(peer, report, RequestMessage, **fields)
        self.on_report(sensor)

    def _claim(self, peer: bytes, message: Message) -> Sensor | None:
        sensor = self._roster.admit(message.sensor)
        if sensor is None:
            detail = (
                "serve does not list it, or is full. Add it under `sensors` there, or raise `max_sensors`."
            )
            self._reject(peer, message, "unknown_sensor", detail)
        elif sensor.stream == message.stream:
            return sensor
        elif sensor.is_fresh(sensor.heard_s):
            self._reject(peer, message, "name_taken", "Another stream is using that name. Give each its own.")
        else:
            sensor.begin(message.stream)
            return sensor
        return None

    def _reject(self, peer: bytes, message: Message, reason: str, detail: str) -> None:
        detail = f"Refused the sensor {message.sensor!r}: {detail}"
        self._note(reason, detail)
        self.refuse(peer, message, reason, detail)

    def _note(self, reason: str, detail: str) -> None:
        self.rejected[reason] += 1
        if time.monotonic() - self._logged_s[reason] > _LOG_EVERY_S:
            self._logged_s[reason] = time.monotonic()
            log.warning("%.400s", detail)
