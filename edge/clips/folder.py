"""The clips on disk: owner-only, within a budget, and never evicted while a label covers them."""

import logging
import math
import os
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edge.clips.clip import (
    MAX_CLIP_S,
    Clip,
    ClipInfo,
    CutOffClip,
    NewerClip,
    decode_info,
    read_clip,
    read_info,
)
from edge.clips.labels import CLIPS_FOLDER, LABELS_FILE, LabelStore
from edge.errors import RadarEdgeError
from edge.files import scratch_in, write_file

log = logging.getLogger(__name__)

_ABANDONED_AFTER_S = 3600
_RECHECK_LABELS_S = 3600


class ClipRefused(RadarEdgeError):
    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class StoredClip:
    """`info` is None when the file is `damaged`, from a newer release, or cannot be opened."""

    path: Path
    size: int
    written_utc_s: float
    info: ClipInfo | None
    damaged: bool = False
    cut_off: ClipInfo | None = None  # the header of a damaged file that still has one


@dataclass(frozen=True)
class Usage:
    labelled_bytes: int = 0
    unlabelled_bytes: int = 0
    largest_bytes: int = 0


def is_log(folder: Path) -> bool:
    return (folder / CLIPS_FOLDER).is_dir() or (folder / LABELS_FILE).is_file()


class ClipFolder:
    """A log's clips. There is no index, so a log can be copied, merged or pruned with ordinary tools."""

    def __init__(self, folder: Path, budget_bytes: float = math.inf, keep_s: float = math.inf) -> None:
        self.labels = LabelStore(folder)
        self.budget_bytes = budget_bytes
        self.usage = Usage()
        self.keep_s = keep_s
        self._clips = folder / CLIPS_FOLDER
        self._known: dict[str, StoredClip] = {}
        self._lock = threading.Lock()
        # By clip id. It holds until the labels change, so that saving a clip need not read them all.
        self._labelled: dict[str, bool] = {}
        self._labels_stamp: object = None
        self._orphans: set[str] = set()

    def create(self) -> None:
        self._clips.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._clips.mkdir(mode=0o700, exist_ok=True)

    def files(self) -> list[StoredClip]:
        names = os.listdir(self._clips) if self._clips.is_dir() else []  # noqa: PTH208 (a tenth of the time)
        known = {}
        for name in names:
            if name.endswith(".clip") and not name.startswith("."):
                cached = self._known.get(name)
                with suppress(FileNotFoundError):  # evicted or erased meanwhile
                    known[name] = cached if cached and cached.info else _describe(self._clips / name)
        self._known = known
        return list(known.values())

    def clips(self, sensor: str | None = None) -> list[ClipInfo]:
        """The header of each readable clip, oldest first."""
        infos = [file.info for file in self.files() if file.info and sensor in (None, file.info.sensor)]
        return sorted(infos, key=lambda info: (info.start_utc_s, info.id))

    def labelled(self, infos: Sequence[ClipInfo]) -> list[bool]:
        return self.labels.covers(infos)

    def path(self, clip_id: str) -> Path:
        path = self._clips / f"{clip_id}.clip"
        if not re.fullmatch("[0-9a-f]{16}", clip_id) or not path.is_file():
            raise RadarEdgeError("The log has no such clip. It may have expired or been erased.")
        return path

    def read(self, clip_id: str) -> Clip:
        return read_clip(self.path(clip_id))

    def save(self, data: bytes) -> ClipInfo:
        """Store an encoded clip, evicting unlabelled ones to make room."""
        info, _ = decode_info(data, "The clip")
        path = self._clips / f"{info.id}.clip"
        self.create()
        # Labels are locked meanwhile, so that none arrives for a clip between its check and its eviction.
        with self._lock, self.labels.transaction():
            if self.labels.erased(info.sensor, info.history_utc_s, info.end_utc_s):
                raise ClipRefused("erased", "The clip overlaps a period that was erased, so it is not kept.")
            if not path.exists():
                self._make_room(len(data))
                write_file(path, data)
                self._make_room(0)
        return info

    def tidy(self) -> None:
        """Expire old unlabelled clips, and remove what a killed writer left."""
        with self._lock, self.labels.transaction():
            for leftover in scratch_in(self._clips):
                if time.time() - leftover.stat().st_mtime > _ABANDONED_AFTER_S:
                    leftover.unlink()
            self._make_room(0)

    def erase(self, sensor: str | None, start_utc_s: float, end_utc_s: float) -> tuple[int, int]:
        """Delete every clip with a frame in the period, and the period's labels. Returns both numbers."""
        period = sensor, start_utc_s, end_utc_s
        # Clips go first, since on a full disk the labels need the room, and again if one came meanwhile.
        clips = self._delete(*period)
        labels = self.labels.erase(*period)
        return clips + self._delete(*period), labels

    def within(self, sensor: str | None, start_utc_s: float, end_utc_s: float) -> list[StoredClip]:
        return [
            file
            for file in self.files()
            if (info := file.info or file.cut_off)
            and sensor in (None, info.sensor)
            and info.history_utc_s < end_utc_s
            and info.end_utc_s >= start_utc_s
        ]

    def _delete(self, sensor: str | None, start_utc_s: float, end_utc_s: float) -> int:
        with self.labels.transaction():
            erased = self.within(sensor, start_utc_s, end_utc_s)
            for path in [*scratch_in(self._clips), *(file.path for file in erased)]:
                path.unlink(missing_ok=True)
        return len(erased)

    def _make_room(self, wanted_bytes: int) -> None:
        files = self.files()
        self._check_labels(files)
        files = [file for file in files if file.path.stem in self._orphans or not self._expire_damaged(file)]
        spare = [
            (file, file.info)
            for file in files
            if file.info and not self._labelled[file.info.id] and file.path.stem not in self._orphans
        ]
        held: Counter[str] = Counter()
        queues: dict[str, list[StoredClip]] = {}
        for file, info in sorted(spare, key=lambda pair: -pair[0].written_utc_s):
            if time.time() - file.written_utc_s > self.keep_s:
                file.path.unlink(missing_ok=True)
            else:
                held[info.sensor] += file.size
                queues.setdefault(info.sensor, []).append(file)
        kept_bytes = sum(file.size for file in files) - sum(file.size for file, _ in spare)
        fits = kept_bytes + wanted_bytes <= self.budget_bytes
        room_bytes = max(0, self.budget_bytes - kept_bytes - (wanted_bytes if fits else 0))
        while held.total() > room_bytes:
            [(sensor, _)] = held.most_common(1)  # so that one busy sensor cannot push out the others
            oldest = queues[sensor].pop()
            oldest.path.unlink(missing_ok=True)
            held[sensor] -= oldest.size
        largest_bytes = max([wanted_bytes, *(file.size for file in files)])
        self.usage = Usage(kept_bytes, held.total(), largest_bytes)
        if wanted_bytes and not fits:
            raise ClipRefused(
                "budget", "Labelled clips fill the log's budget. Raise budget_mb, or run `radaredge erase`."
            )

    def _check_labels(self, files: Sequence[StoredClip]) -> None:
        """Find which clips are labelled or orphans. Raises, so that none is deleted, if that is unknown."""
        stat, hour = self.labels.path.stat(), time.time() // _RECHECK_LABELS_S
        stamp = stat.st_ino, stat.st_size, stat.st_ctime_ns, self.labels.revision(), hour
        known = self._labelled if stamp == self._labels_stamp else {}
        new = [file.info for file in files if file.info and file.info.id not in known]
        # Undoing is how a label is corrected, so an undone label's clips are kept for a while.
        labelled = self.labels.covers(new, grace_s=self.keep_s)
        if stamp != self._labels_stamp:
            self.labels.check_whole()
            orphans = self.labels.orphans() & {file.path.stem for file in files}
            if orphans - self._orphans:
                log.warning("%s", describe_orphans(self.labels.path, len(orphans)))
            self._orphans = orphans
        known |= {info.id: flag for info, flag in zip(new, labelled, strict=True)}
        self._labelled = {file.info.id: known[file.info.id] for file in files if file.info}
        self._labels_stamp = stamp

    def _expire_damaged(self, file: StoredClip) -> bool:
        """Its sensor and times are unreadable, so any label just before it was written protects it."""
        if not file.damaged or time.time() - file.written_utc_s <= self.keep_s:
            return False
        if self.labels.active(None, file.written_utc_s - MAX_CLIP_S, file.written_utc_s):
            return False
        file.path.unlink(missing_ok=True)
        return True


def describe_orphans(labels_file: Path, clips: int) -> str:
    return (
        f"{labels_file} was missing or empty, so {clips:,} older clips may have lost their labels, and do "
        "not expire. Restore that file from a copy, or delete them with `radaredge erase`."
    )


def _describe(path: Path) -> StoredClip:
    stat = path.stat()
    try:
        return StoredClip(path, stat.st_size, stat.st_mtime, read_info(path))
    except (NewerClip, OSError):
        return StoredClip(path, stat.st_size, stat.st_mtime, None)
    except CutOffClip as error:
        return StoredClip(path, stat.st_size, stat.st_mtime, None, damaged=True, cut_off=error.info)
    except RadarEdgeError:
        return StoredClip(path, stat.st_size, stat.st_mtime, None, damaged=True)
