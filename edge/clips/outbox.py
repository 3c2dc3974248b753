"""The clips that a sensor still owes the site's server. The list is on disk, so it survives a restart."""

import hashlib
import logging
from collections import deque
from concurrent.futures import Future

from edge.clips.log import FrameLog
from edge.errors import RadarEdgeError
from edge.files import write_file
from edge.stream.messages import ChunkMessage, ReceiptMessage
from edge.stream.outgoing import OutgoingStream

log = logging.getLogger(__name__)

_CHUNK_BYTES = 2400


class Outbox:
    """An empty file names each clip. The frames stay in the log alone, where `erase` finds them."""

    def __init__(self, frame_log: FrameLog, sensor: str, stream: OutgoingStream) -> None:
        self._frame_log, self._sensor, self._stream = frame_log, sensor, stream
        self._folder = frame_log.path / "outbox" / hashlib.sha256(sensor.encode()).hexdigest()[:16]
        owed = sorted(self._folder.glob("[0-9a-f]" * 16), key=lambda path: path.stat().st_mtime)
        self._ids = deque(path.name for path in owed)
        self._offset_bytes = 0  # of the first clip

    def add_recent(self, since_utc_s: float) -> Future[None]:
        """Save the sensor's last 30 s, and queue them for upload."""

        def add() -> None:
            clip_id = self._frame_log.save_recent(self._sensor, since_utc_s).id
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            write_file(self._folder / clip_id, b"")
            self._ids.append(clip_id)

        return self._frame_log.submit(add)

    def queue_next_chunk(self) -> None:
        """Queue part of the oldest clip, once the last part has its receipt. Erased clips are dropped."""
        if not self._ids:
            return
        try:
            path = self._frame_log.folder.path(self._ids[0])
        except RadarEdgeError:
            log.warning("Clip %s left the log before the site's server had it.", self._ids[0])
            self._drop_first()
            return
        if self._offset_bytes >= (size_bytes := path.stat().st_size):
            self._drop_first()
        elif not self._stream.unanswered:
            with path.open("rb") as file:
                place = {"size_bytes": size_bytes, "offset_bytes": file.seek(self._offset_bytes)}
                self._stream.queue(0, ChunkMessage, file.read(_CHUNK_BYTES), clip=path.stem, **place)

    def take_receipt(self, receipt: ReceiptMessage) -> None:
        """The server says where to go on. That is further back if it has restarted."""
        if self._ids and receipt.clip == self._ids[0] and receipt.offset_bytes != self._offset_bytes:
            self._offset_bytes = receipt.offset_bytes
            self._stream.settle()

    def _drop_first(self) -> None:
        self._stream.settle()
        self._offset_bytes = 0
        (self._folder / self._ids.popleft()).unlink(missing_ok=True)
