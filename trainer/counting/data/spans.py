"""The one data set: spans of a sensor's time, each with a count. No torch: workers import this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

from edge.clips import ClipInfo
from edge.counting import HISTORY_S, SensorMemory
from edge.counting.evidence.grid import RangeGates
from edge.radar import Bounds, Mount, Profile, Step

_ROUNDING_S = 1e-6


class Setup(NamedTuple):
    """All that serve knows of a sensor before its first step."""

    profile: Profile
    excluded_ranges_m: RangeGates = ()
    mount: Mount | None = None
    bounds: Bounds | None = None
    area: Any = None

    @classmethod
    def of_clip(cls, info: ClipInfo) -> "Setup":
        return cls(info.profile, info.excluded_ranges_m, info.mount, info.bounds, info.area)

    def new_memory(self) -> SensorMemory:
        return SensorMemory(*self)


class StepSource(Protocol):
    """A recording, or a sensor's logged clips. `sensor` is None for a recording."""

    @property
    def sensor(self) -> str | None: ...
    @property
    def setup(self) -> Setup: ...

    def steps(self, start_s: float, end_s: float) -> Iterator[tuple[float, Step]]:
        """The period's steps as serve received them, each with its time on the spans' clock."""

    def sha256(self, start_s: float, end_s: float) -> list[str]:
        """The checksums of the files that hold this period."""


@dataclass(frozen=True, eq=False)
class Span:
    """`count` people are there from `start_s` up to `end_s`."""

    source: StepSource
    start_s: float
    end_s: float
    count: int
    group: str

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    def sha256(self) -> list[str]:
        return self.source.sha256(self.start_s, self.end_s)


# A step without a span is only history.
LabelledStep = tuple[Step, Span | None]


def stretches(spans: Iterable[Span]) -> Iterator[tuple[StepSource, Iterator[LabelledStep]]]:
    """Spans that follow each other closely play as one stretch, which begins with their history."""
    by_source: dict[StepSource, list[list[Span]]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start_s):
        runs = by_source[span.source]
        if not runs or span.start_s - runs[-1][-1].end_s > HISTORY_S:
            runs.append([])
        runs[-1].append(span)
    return ((source, _labelled(run)) for source, runs in by_source.items() for run in runs)


def seconds_by_count(spans: Iterable[Span]) -> dict[int, float]:
    seconds: dict[int, float] = defaultdict(float)
    for span in spans:
        seconds[span.count] += span.seconds
    return seconds


def hashes_of(spans: Iterable[Span]) -> list[str]:
    return sorted({digest for span in spans for digest in span.sha256()})


def newest(spans: Sequence[Span], most_s: float) -> list[Span]:
    """The last `most_s` of each count at each sensor, which bounds memory and time."""
    used_s: dict[object, float] = defaultdict(float)
    kept = []
    for span in reversed(spans):
        key = span.source.sensor, span.count
        if (left_s := most_s - used_s[key]) > 0:
            kept.append(replace(span, start_s=max(span.start_s, span.end_s - left_s)))
            used_s[key] += span.seconds
    return kept[::-1]


def _labelled(run: Sequence[Span]) -> Iterator[LabelledStep]:
    index = 0
    for time_s, step in run[0].source.steps(run[0].start_s - HISTORY_S, run[-1].end_s):
        while index + 1 < len(run) and time_s + _ROUNDING_S >= run[index].end_s:
            index += 1
        yield step, run[index] if time_s + _ROUNDING_S >= run[index].start_s else None
