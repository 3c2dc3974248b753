"""What an installer recorded, as takes: unbroken RDIs of one count. No torch."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from edge.counting import MAX_COUNT, STEP_S, step_of
from edge.counting.evidence.grid import GRID_RANGE_M, RangeGates
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, RdiFrame
from edge.recordings.splits import split_by_group
from trainer.counting.data.recorded import LabelledRecording
from trainer.counting.data.runs import LabelledRdi, Run, runs_of

if TYPE_CHECKING:
    from trainer.counting.workflows.retrain_logs import LoggedGroup

log = logging.getLogger(__name__)

# Seconds of each count: below the first there is too little to learn from; the second bounds memory.
NEEDED_S = {0: 15.0, 1: 40.0}
MOST_S = 600.0
_HELD_OUT_SHARE = 0.2
_SHORTEST_HELD_OUT_S = 7.0
_LONGEST_GAP_S = 2.0
_SHORTEST_TAKE = 4

Stream = Iterable[tuple[RdiFrame, int | None, str]]


class TooLittleData(RadarEdgeError):
    pass


@dataclass(frozen=True, eq=False)
class Take:
    """Only the frames that counting reads."""

    group: str
    count: int
    rdis: Sequence[RdiFrame]


@dataclass(frozen=True)
class Session:
    """One sensor's takes. `sha256` names the files that they came from."""

    profile: ChirpProfile
    takes: Sequence[Take]
    sha256: Sequence[str] = ()
    excluded_ranges_m: RangeGates = ()

    @property
    def step_s(self) -> float:
        return max(STEP_S, self.profile.frame_period_s)

    def of_count(self, count: int) -> list[Take]:
        return [take for take in self.takes if take.count == count]

    def seconds(self, count: int) -> float:
        return self.step_s * sum(len(take.rdis) for take in self.of_count(count))

    def runs(self) -> Iterator[Run]:
        for take in self.takes:
            frames = (LabelledRdi(rdi, take.count) for rdi in take.rdis)
            yield from runs_of(self.profile, frames, take.group, self.excluded_ranges_m)

    def split(self, seed: int) -> tuple["Session", "Session", list[int]]:
        """The training and held-out parts, and the counts whose only group had to be cut in two."""
        training: list[Take] = []
        held_out: list[Take] = []
        cut: list[int] = []
        try:
            groups = {take.group for take in split_by_group(self.takes, _HELD_OUT_SHARE, seed)[1]}
        except RadarEdgeError:
            groups = set()
        counts = sorted({take.count for take in self.takes})
        for count in counts:  # a share of a few groups can miss a count
            own = {take.group for take in self.of_count(count)}
            for group in sorted(own, reverse=True):
                left = {take.count for take in self.takes if take.group not in {*groups, group}}
                if not own & groups and len(left) == len(counts):
                    groups.add(group)
        for count in counts:
            takes = self.of_count(count)
            if any(take.group in groups for take in takes):
                training += [take for take in takes if take.group not in groups]
                held_out += [take for take in takes if take.group in groups]
            else:
                early, late = self._cut(takes)
                training, held_out, cut = training + early, held_out + late, [*cut, count]
        return replace(self, takes=training), replace(self, takes=held_out), cut

    def _cut(self, takes: Sequence[Take]) -> tuple[list[Take], list[Take]]:
        """The start and the end, so far apart that no micro window spans both."""
        total = sum(len(take.rdis) for take in takes)
        held_out_from = total - round(max(total * _HELD_OUT_SHARE, _SHORTEST_HELD_OUT_S / self.step_s))
        gap = min(round(self.profile.micro_window_s / self.step_s), held_out_from // 2)
        early, late, start = [], [], 0
        for take in takes:
            early.append(replace(take, rdis=take.rdis[: max(0, held_out_from - gap - start)]))
            late.append(replace(take, rdis=take.rdis[max(0, held_out_from - start) :]))
            start += len(take.rdis)
        return [take for take in early if take.rdis], [take for take in late if take.rdis]


def session_of(recordings: Sequence[LabelledRecording], logged: Sequence["LoggedGroup"] = ()) -> Session:
    """Of a long log, the newest is kept."""
    profiles = list(
        {**{each.recording.profile: 0 for each in recordings}, **{each.profile: 0 for each in logged}}
    )
    if len(profiles) > 1:
        raise RadarEdgeError(
            f"A calibration is for one sensor, and this data has {len(profiles)} profiles: "
            f"{'; '.join(profile.describe() for profile in profiles)}. Calibrate each one by itself."
        )
    (profile,) = profiles
    session = Session(profile, [], excluded_ranges_m=logged[-1].excluded_ranges_m if logged else ())
    streams = [*map(_recorded, recordings), *map(_logged, reversed(logged))]
    room, faults = (
        Counter(dict.fromkeys(range(MAX_COUNT + 1), round(MOST_S / session.step_s))),
        Counter[str](),
    )
    takes = [take for stream in streams for take in _takes(profile, stream, room, faults)]
    bins = min((rdi.values.shape[-1] for take in takes for rdi in take.rdis), default=0)
    takes = [replace(take, rdis=[_cropped(rdi, bins) for rdi in take.rdis]) for take in takes]
    hashes = [digest for each in recordings for digest in each.sha256()]
    hashes += [digest for each in logged for digest in each.sha256()]
    session = replace(session, takes=takes, sha256=hashes)
    faulty = ", ".join(f"{frames} {fault}" for fault, frames in faults.most_common())
    for count, needed_s in NEEDED_S.items():
        if session.seconds(count) < needed_s:
            raise TooLittleData(
                f"There are {session.seconds(count):.0f} s with count {count}, "
                f"and calibration needs {needed_s:.0f} s"
                f"{f' (frames left out as faulty: {faulty})' if faulty else ''}. "
                "Record about a minute of the empty room and five of one person."
            )
    if faulty:
        log.warning("Frames left out as faulty: %s.", faulty)
    if full := [str(count) for count, steps in room.items() if steps < 0]:
        log.info("Using %.0f minutes of count %s; more adds little.", MOST_S / 60, " and ".join(full))
    return session


def _recorded(each: LabelledRecording) -> Stream:
    for rdi in each.step_rdis(each.labels, each.recording.profile.micro_window_s):
        label = each.label_at(rdi.time_s)
        yield (rdi, label.count, label.group) if label else (rdi, None, "")


def _logged(each: "LoggedGroup") -> Stream:
    return ((frame.rdi, frame.count, each.group) for frame in each.frames())


def _takes(profile: ChirpProfile, stream: Stream, room: Counter[int], faults: Counter[str]) -> list[Take]:
    """`room` is how many more frames each count may keep."""
    found: list[tuple[str, int, list[RdiFrame]]] = []
    for rdi, count, group in stream:
        if count is None:
            continue
        if rdi.fault:
            faults[rdi.fault] += 1
            continue
        count = min(count, MAX_COUNT)
        steps = -1
        if found and found[-1][:2] == (group, count):
            steps = step_of(profile, rdi.number) - step_of(profile, found[-1][2][-1].number)
        if steps == 0:
            continue
        room[count] -= 1
        if room[count] < 0:
            continue
        if not 0 < steps * STEP_S <= _LONGEST_GAP_S:
            found.append((group, count, []))
        found[-1][2].append(_cropped(rdi, profile.range_bins_within(GRID_RANGE_M)))
    return [Take(*take) for take in found if len(take[2]) >= _SHORTEST_TAKE]


def _cropped(rdi: RdiFrame, bins: int) -> RdiFrame:
    return replace(rdi, values=np.ascontiguousarray(rdi.values[..., :bins]))
