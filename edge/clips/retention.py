"""Expires clips in the logs that a site no longer writes to: after `log: off`, or a change of folder."""

import logging
import os
from pathlib import Path
from typing import Annotated

import msgspec

from edge.clips.folder import ClipFolder
from edge.clips.labels import CLIPS_FOLDER
from edge.clips.settings import FrameLogSettings
from edge.errors import RadarEdgeError
from edge.files import write_file

log = logging.getLogger(__name__)

KEEP_DAYS_FILE = "keep_days"
_DEFAULT = FrameLogSettings.model_validate({})


class FormerLogs:
    """Notes each log's folder and keep_days on disk, since with `log: off` the site file names neither.

    The folders are listed beside the site file or, if that is read-only, in the working folder.
    Each log holds its own keep_days, since several sites may share it.
    """

    def __init__(self, site_file: Path, settings: FrameLogSettings | None) -> None:
        home = site_file.parent if os.access(site_file.parent, os.W_OK) else Path.cwd()
        self._list = home / f".{site_file.name}.logs"
        # Release 0.1.0 listed nothing, so with the log off the usual places are looked at too.
        self._usual = (
            set() if settings else {(f / _DEFAULT.folder).resolve() for f in (site_file.parent, home)}
        )
        self._current = settings.folder.resolve() if settings else None
        if settings:
            try:
                self._note(settings.folder.resolve(), settings.keep_days)
            except (OSError, ValueError) as error:
                log.warning("If this log is turned off, its clips may not expire: %s", error)

    def expire(self) -> None:
        for path in (self._listed() | self._usual) - {self._current}:
            if not (path / CLIPS_FOLDER).is_dir():
                continue
            try:
                ClipFolder(path, keep_s=86400 * _keep_days(path)).tidy()
            except (OSError, ValueError, RadarEdgeError) as error:
                log.warning("No clips expire in %s: %s", path, error)

    def _listed(self) -> set[Path]:
        names = msgspec.json.decode(self._list.read_bytes(), type=list[str]) if self._list.exists() else []
        return set(map(Path, names))

    def _note(self, folder: Path, keep_days: float) -> None:
        ClipFolder(folder).create()
        write_file(folder / KEEP_DAYS_FILE, msgspec.json.encode(keep_days) + b"\n")
        if folder not in (listed := self._listed()):
            write_file(self._list, msgspec.json.encode(sorted(map(str, {*listed, folder}))) + b"\n")


def _keep_days(folder: Path) -> float:
    if not (path := folder / KEEP_DAYS_FILE).exists():
        return _DEFAULT.keep_days  # release 0.1.0 did not write it
    return msgspec.json.decode(path.read_bytes(), type=Annotated[float, msgspec.Meta(gt=0)])
