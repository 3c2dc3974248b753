"""The clips that a sensor still owes the site's server. The list is on disk, so it survives a restart."""

import hashlib
import logging
from collections import deque
from concurrent.futures import Future

from edge.clips.log import FrameLog
from edge.errors import RadarEdgeError
from edge.files import atomic_file

log = logging.getLogger(__name__)


class Outbox:
    """An empty file names each clip. The frames stay in the log alone, where `erase` finds them."""

    def __init__(self, frame_log: FrameLog, sensor: str) -> None:
        self._frame_log, self._sensor = frame_log, sensor
        self._folder = frame_log.path / "outbox" / hashlib.sha256(sensor.encode()).hexdigest()[:16]
        owed = sorted(self._folder.glob("[0-9a-f]" * 16), key=lambda path: path.stat().st_mtime)
        self._ids = deque(path.name for path in owed)
        self._loaded: tuple[str, bytes] | None = None

    def add_recent(self, since_utc_s: float) -> Future[None]:
        """Save the sensor's last 30 s, and queue them for upload."""

        def add() -> None:
            clip_id = self._frame_log.save_recent(self._sensor, since_utc_s).id
            for folder in (self._folder.parent, self._folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            with atomic_file(self._folder / clip_id) as scratch:
                scratch.touch(mode=0o600)
            self._ids.append(clip_id)

        return self._frame_log.submit(add)

    def first(self) -> tuple[str, bytes] | None:
        """The id and bytes of the oldest clip owed. One that has been erased or has expired is dropped."""
        while self._ids:
            try:
                path = self._frame_log.folder.path(self._ids[0])
            except RadarEdgeError:
                log.warning("Clip %s left the log before the site's server had it.", self._ids[0])
                self.remove_first()
            else:
                self._loaded = self._loaded or (self._ids[0], path.read_bytes())
                return self._loaded
        return None

    def remove_first(self) -> None:
        self._loaded = None
        (self._folder / self._ids.popleft()).unlink(missing_ok=True)
