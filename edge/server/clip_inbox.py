"""Puts together the clips that sensors send in chunks."""

import logging
from collections import deque
from dataclasses import dataclass, field

from edge.clips import MAX_CLIP_BYTES, FrameLog
from edge.errors import RadarEdgeError
from edge.server.sensor import Sensor
from edge.stream.messages import Buffer, ChunkMessage, MessageError

log = logging.getLogger(__name__)

_MAX_WHOLE_CLIPS = 8


@dataclass
class _Transfer:
    clip: str
    received_bytes: int = 0
    data: bytearray = field(default_factory=bytearray)


class ClipInbox:
    """Each sensor sends one clip at a time."""

    def __init__(self, frame_log: FrameLog) -> None:
        self._frame_log = frame_log
        self._transfers: dict[str, _Transfer] = {}
        self._whole: deque[tuple[Sensor, bytearray]] = deque()

    def add(self, sensor: Sensor, chunk: ChunkMessage, payload: Buffer) -> int:
        """Returns where the next chunk must start."""
        if not chunk.offset_bytes + len(payload) <= chunk.size_bytes <= MAX_CLIP_BYTES:
            raise MessageError(
                "malformed", f"a chunk overruns its clip, or the limit of {MAX_CLIP_BYTES} bytes"
            )
        transfer = self._transfers.get(sensor.name)
        if transfer is None or transfer.clip != chunk.clip:
            transfer = self._transfers[sensor.name] = _Transfer(chunk.clip)
        if payload and chunk.offset_bytes == transfer.received_bytes and len(self._whole) < _MAX_WHOLE_CLIPS:
            transfer.data += payload
            transfer.received_bytes += len(payload)
            if transfer.received_bytes == chunk.size_bytes:
                self._whole.append((sensor, transfer.data))
                transfer.data = bytearray()
        return transfer.received_bytes

    def store_whole_clips(self) -> None:
        """It checks and writes them, so call it off the counting thread."""
        for _ in range(len(self._whole)):
            sensor, data = self._whole.popleft()
            try:
                self._frame_log.import_clip(bytes(data), sensor.name, sensor.skew_s)
            except RadarEdgeError as error:
                log.warning("%s", error)

    def forget(self, sensor: str) -> None:
        self._transfers.pop(sensor, None)
