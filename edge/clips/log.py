"""The frame log of a running service. Counting only hands frames over; one thread does the rest."""

import errno
import logging
import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from prometheus_client.core import Metric

from edge.clips.clip import Clip, ClipInfo, decode_clip, encode_clip
from edge.clips.folder import ClipFolder, ClipRefused
from edge.clips.labels import SensorLabel, StoredLabel
from edge.clips.look_back import LOOK_BACK_S, CountedStep, LookBack, Surroundings
from edge.clips.metrics import log_metrics
from edge.clips.settings import FrameLogSettings
from edge.counting import Count
from edge.errors import RadarEdgeError
from edge.radar import Profile, Step
from edge.stream.packing import pack

log = logging.getLogger(__name__)

Value = TypeVar("Value")

CORRECTION_S = 10.0
_MAX_WAITING_BYTES = 2_500_000
_MAX_WAITING_STEPS = 4096
_MAX_REQUESTS = 256
_KEEP_WAIT_S = 10.0
_TICK_S = 0.2
_SILENT_S = 3.0
_TIDY_S = 60.0
_WARN_S = 300.0


class _Stream:
    def __init__(self, look_back: LookBack) -> None:
        self.look_back = look_back
        self.waiting: deque[CountedStep] = deque()
        self.heard_s = time.monotonic()


class FrameLog:
    """Keeps clips and gives metrics on them. Any thread may call any method but `save_recent`."""

    def __init__(self, settings: FrameLogSettings) -> None:
        self.folder = ClipFolder(settings.folder, settings.budget_mb * 1e6, settings.keep_days * 86400)
        self.labels = self.folder.labels
        self.path = settings.folder
        self._settings = settings
        self._streams: dict[str, _Stream] = {}
        self._requests: deque[tuple[Callable[[], Any], Future]] = deque()
        self._fresh_labels: dict[str, list[StoredLabel]] = {}
        self._revision = -1
        self._tidied_s = self._warned_s = -math.inf
        self._written: Counter[str] = Counter()
        self._skipped: Counter[str] = Counter()
        self._frames_shed = 0
        self._failing = False
        self._wake = threading.Event()
        self._closing = False
        with self._surviving():
            self.folder.create()
        self._worker = threading.Thread(target=self._work, name="frame-log", daemon=True)
        self._worker.start()

    def observe(
        self,
        sensor: str,
        profile: Profile,
        step: Step,
        count: Count,
        model: str,
        skew_s: float = 0.0,
        surroundings: Surroundings = Surroundings(),  # noqa: B008 (it is immutable)
        packed: bytes | None = None,
    ) -> None:
        """Hand the log a counted step, with its bytes from the wire if known. It never blocks."""
        if step.fault:
            return
        if (stream := self._streams.get(sensor)) is None:
            stream = self._streams[sensor] = _Stream(LookBack(sensor, self._settings))
        utc_s = time.time() if step.utc_s is None else step.utc_s
        said = count.count, count.confidence, model
        counted = CountedStep(profile, step, packed or pack(step), utc_s, *said, skew_s, surroundings)
        if (
            len(stream.waiting) * counted.unpacked_bytes > _MAX_WAITING_BYTES
            or len(stream.waiting) > _MAX_WAITING_STEPS
        ):
            self._frames_shed += 1
            return
        if stream.waiting:  # steps come faster than the worker's tick
            self._wake.set()
        stream.waiting.append(counted)

    def keep_recent(self, sensor: str, since_utc_s: float = -math.inf) -> Future[ClipInfo]:
        """Save the sensor's last 30 s. It fails on a full disk, or with no step after `since_utc_s`."""
        return self.submit(lambda: self.save_recent(sensor, since_utc_s))

    def save_recent(self, sensor: str, since_utc_s: float) -> ClipInfo:
        """`keep_recent` for a job that is already on the log's thread."""
        stream = self._streams.get(sensor)
        clip = stream.look_back.recent() if stream else None
        if clip is None or clip.info.end_utc_s < since_utc_s:
            raise ClipRefused(
                "empty", f"{sensor} has no valid recent frames to label. Check its health and its clock."
            )
        return self._save(clip)

    def erase_once(self, sensor: str, start_utc_s: float, end_utc_s: float) -> Future[None]:
        """Erase a period, unless that was done before."""

        def erase() -> None:
            if (start_utc_s, end_utc_s) not in self.labels.erasures(sensor):
                self.folder.erase(sensor, start_utc_s, end_utc_s)

        return self.submit(erase)

    def correct(self, sensor: str, count: int, keep: Callable[[float], Future] | None = None) -> StoredLabel:
        """The count is wrong: keep the last 30 s, and only then label the last 10 s. It waits for the disk.

        `keep` stands in for `keep_recent` when the frames are on another machine.
        """
        now_utc_s = time.time()
        span = SensorLabel(sensor, count, now_utc_s - CORRECTION_S, now_utc_s)
        span.check()
        kept = keep(span.start_utc_s) if keep else self.keep_recent(sensor, span.start_utc_s)
        try:
            kept.result(_KEEP_WAIT_S)
        except TimeoutError as error:
            kept.cancel()
            raise RadarEdgeError(f"The frames of {sensor} were not stored in time. Try again.") from error
        # Two counts for the same seconds would cancel each other in retraining, so the later one stands.
        return self.labels.add([span], "correction", overrule=True)[0]

    def review_queue(self, sensor: str | None = None) -> list[ClipInfo]:
        """Unlabelled clips, newest first."""
        infos = self.folder.clips(sensor)[::-1]
        return [info for info, done in zip(infos, self.folder.labelled(infos), strict=True) if not done]

    def label_clip(self, clip_id: str, count: int) -> StoredLabel:
        info = self.folder.read(clip_id).info
        span = SensorLabel(info.sensor, count, info.start_utc_s, math.nextafter(info.end_utc_s, math.inf))
        return self.labels.add([span], "review")[0]

    def import_clip(self, data: bytes, sensor: str, skew_s: float = 0.0) -> ClipInfo:
        """Check and store a clip from the authenticated `sensor`, whose clock is `skew_s` from ours."""
        try:
            clip = decode_clip(data, f"The clip from {sensor}")
            if clip.info.sensor != sensor:
                raise RadarEdgeError(f"{sensor} sent another sensor's clip, which is refused.")
        except RadarEdgeError as error:
            self._skipped["invalid"] += 1
            raise ClipRefused("invalid", str(error)) from error
        # The sensor measured no skew against itself; ours is the clock that labels follow.
        info = msgspec.structs.replace(clip.info, skew_s=max(clip.info.skew_s, skew_s, key=abs))
        return self._save(Clip(info, clip.frames))

    def forget(self, sensor: str) -> None:
        """Free a removed sensor's memory."""
        if stream := self._streams.pop(sensor, None):
            self._skipped["duplicate"] += stream.look_back.duplicates

    def flush(self, timeout_s: float = 60.0) -> None:
        """Wait until every frame observed so far has been dealt with."""
        self.submit(lambda: None).result(timeout_s)

    def close(self, timeout_s: float = 10.0) -> None:
        self._closing = True
        self._wake.set()
        self._worker.join(timeout_s)

    def collect(self) -> Iterator[Metric]:
        duplicates = sum(stream.look_back.duplicates for stream in list(self._streams.values()))
        skipped = {**self._skipped, "duplicate": duplicates + self._skipped["duplicate"]}
        return log_metrics(self.folder, self._written, skipped, self._frames_shed, self._failing)

    def submit(self, job: Callable[[], Value]) -> Future[Value]:
        """Run `job` on the log's thread, after the steps observed so far."""
        future: Future[Value] = Future()
        if self._closing or len(self._requests) >= _MAX_REQUESTS:
            future.set_exception(OSError(errno.EBUSY, "the frame log is closing or too far behind"))
        else:
            self._requests.append((job, future))
            self._wake.set()
        return future

    def _work(self) -> None:
        while True:
            self._wake.wait(_TICK_S)
            self._wake.clear()
            closing = self._closing
            requests = [self._requests.popleft() for _ in range(len(self._requests))]
            with self._surviving():
                self._follow_labels()
            for sensor, stream in list(self._streams.items()):
                with self._surviving():
                    self._drain(sensor, stream, closing)
            for job, future in requests:
                if future.set_running_or_notify_cancel():
                    with self._surviving(future.set_exception):
                        future.set_result(job())
            if closing:
                return

    def _follow_labels(self) -> None:
        revision = self.labels.revision()
        if revision != self._revision or time.monotonic() - self._tidied_s > _TIDY_S:
            self._revision, self._tidied_s, self._fresh_labels = revision, time.monotonic(), {}
            for label in self.labels.active(start_utc_s=self._oldest_utc_s()):
                self._fresh_labels.setdefault(label.sensor, []).append(label)
            self.folder.tidy()

    def _oldest_utc_s(self) -> float:
        streams = list(self._streams.values())
        waiting = [stream.waiting[0].utc_s for stream in streams if stream.waiting]
        return min([time.time(), *waiting, *(s.look_back.newest_utc_s for s in streams)]) - LOOK_BACK_S - 1

    def _drain(self, sensor: str, stream: _Stream, closing: bool) -> None:
        look_back, labels = stream.look_back, self._fresh_labels.get(sensor, [])
        for _ in range(len(stream.waiting)):
            seen, stream.heard_s = stream.waiting.popleft(), time.monotonic()
            if not look_back.continues(seen):
                self._write_all(look_back.due(labels, ended=True))
                look_back.restart()
            look_back.add(seen)
            self._write_all(look_back.due(labels))
        silent_s = time.monotonic() - stream.heard_s
        if closing or silent_s > _SILENT_S:
            self._write_all(look_back.due(labels, ended=True))
        if silent_s > LOOK_BACK_S:  # what it saw then is not its "last 30 s" any more
            look_back.restart()

    def _write_all(self, clips: Sequence[Clip]) -> None:
        for clip in clips:
            with self._surviving():
                self._save(clip)

    def _save(self, clip: Clip) -> ClipInfo:
        try:
            info = self.folder.save(encode_clip(clip))
        except (OSError, RadarEdgeError) as error:
            cause = error.cause if isinstance(error, ClipRefused) else "disk"
            self._skipped[cause] += 1
            self._failing = cause == "disk"
            raise
        self._written[info.reason] += 1
        self._failing = False
        return info

    @contextmanager
    def _surviving(self, tell: Callable[[Exception], object] = lambda error: None) -> Iterator[None]:
        """Counting goes on whatever happens to the log, and the log resumes when the disk does."""
        try:
            yield
        except Exception as error:
            expected = isinstance(error, OSError | RadarEdgeError)
            self._failing |= not isinstance(error, ClipRefused)
            if time.monotonic() - self._warned_s > _WARN_S:
                self._warned_s = time.monotonic()
                log.warning("The frame log kept nothing: %s", error, exc_info=not expected)
            tell(error)
