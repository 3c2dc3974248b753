"""Follows site.yaml while the service runs."""

import logging
from pathlib import Path

from edge.config.site import SiteSettings, load_site
from edge.errors import RadarEdgeError

log = logging.getLogger(__name__)

_LIVE_KEYS = ("sensors", "rooms", "max_sensors", "model")


class ConfigWatcher:
    """A file that does not load is refused, and `settings` stay as they were."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._loaded = self._seen = self._stamp()
        self.settings = load_site(path)
        self.refusal: str | None = None

    @property
    def refused(self) -> bool:
        return self.refusal is not None

    def poll(self) -> None:
        seen_before, self._seen = self._seen, self._stamp()
        # A file that is still changing may be half written.
        if self._seen == self._loaded or self._seen != seen_before:
            return
        self._loaded = self._seen
        try:
            new = load_site(self.path)
        except (RadarEdgeError, OSError) as error:
            log.warning("Keeping the old settings: %s", error)
            self.refusal = str(error)
            return
        self.refusal = None
        self.settings = self.settings.model_copy(update={key: getattr(new, key) for key in _LIVE_KEYS})
        waiting = [
            key for key in SiteSettings.model_fields if getattr(new, key) != getattr(self.settings, key)
        ]
        log.info("Read %s again.%s", self.path, f" Restart to apply {', '.join(waiting)}." if waiting else "")

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_ctime_ns, status.st_size
