"""Frame numbers and times, from a board's counter that restarts and a host's clock that jitters."""

import numpy as np
from jaxtyping import Float64, Int64, Shaped

from edge.recordings.recording import SparseTimeline, Timeline

Counters = Int64[np.ndarray, " frame"]
Times = Float64[np.ndarray, " frame"]

# With no clock to confirm it, a longer jump of the counter is taken for a restart.
MAX_COUNTER_STEP = 100_000
# The clock overrules the counter where they differ by more than this.
CLOCK_TOLERANCE_S = 1.0
_MIN_INTERVAL_S = 1e-4
_REPAIR_FRAMES = 5


def count_steps(counters: Counters) -> Counters:
    """The frame periods from each frame to the next. Across a restart, that is one."""
    steps = np.diff(counters)
    steps[(steps < 1) | (steps > MAX_COUNTER_STEP)] = 1
    return steps


def counted_timeline(counters: Counters, frame_period_s: float) -> Timeline:
    """For frames that have no clock."""
    numbers = _numbers(count_steps(counters))
    return Timeline(numbers, numbers * frame_period_s)


def near_breaks(counters: Counters, first_index: int) -> Int64[np.ndarray, "2 frame"]:
    """The indices and counters of the frames at either end, and around each step that is not one."""
    breaks = np.r_[True, np.diff(counters) != 1, True]
    kept = np.flatnonzero(np.convolve(breaks, np.ones(_REPAIR_FRAMES + 1))[3:-3])
    return np.array([first_index + kept, counters[kept]])


def sparse_timeline(kept: Int64[np.ndarray, "2 frame"], frame_period_s: float) -> SparseTimeline:
    """From `near_breaks`. A damaged counter stands out from its neighbours. Gaps and restarts stay."""
    indices, counters = kept
    # Without the frames that were left out, the counters have only the steps that are in question.
    left_out = indices - np.arange(len(indices))
    repaired = running_median(counters - indices, _REPAIR_FRAMES) + indices - left_out
    return SparseTimeline(indices, _numbers(count_steps(repaired)) + left_out, frame_period_s)


def clocked_timeline(counters: Counters, clock_s: Times, frame_period_s: float) -> Timeline:
    """Times follow the clock from its first reading, without its jitter and short bursts."""
    clock_s = clock_s - clock_s[0]
    steps = count_steps(counters)
    restarts = steps != np.diff(counters)
    steps[restarts] = _periods_in(np.diff(clock_s)[restarts], frame_period_s)
    counted_s = _numbers(steps) * frame_period_s
    times_s = counted_s + running_median(clock_s - counted_s, 31)
    # Times must rise even where the host's clock was set back.
    intervals_s = np.diff(times_s)
    intervals_s[intervals_s < -CLOCK_TOLERANCE_S] = frame_period_s
    least_s = np.arange(len(times_s)) * _MIN_INTERVAL_S
    times_s = np.maximum.accumulate(np.r_[0, np.cumsum(intervals_s)] - least_s) + least_s
    intervals_s = np.diff(times_s)
    overruled = np.abs(intervals_s - steps * frame_period_s) > CLOCK_TOLERANCE_S + 0.05 * intervals_s
    steps[overruled] = _periods_in(intervals_s[overruled], frame_period_s)
    return Timeline(_numbers(steps), times_s.round(6))


def measure_period_s(counters: Counters, clock_s: Times) -> float | None:
    """The median over long spans, which jitter and restarts do not move. None if the clock barely moves."""
    if len(counters) < 2 or np.mean(np.diff(clock_s) > 0) < 0.25:
        return None
    span = int(np.clip(len(counters) // 8, 1, 500))
    numbers = _numbers(count_steps(counters))
    period_s = float(np.median((clock_s[span:] - clock_s[:-span]) / (numbers[span:] - numbers[:-span])))
    return round(period_s, 4) if 1e-3 <= period_s <= 3600 else None


def running_median(values: Shaped[np.ndarray, " frame"], size: int) -> Shaped[np.ndarray, " frame"]:
    """It removes brief excursions, and keeps steps and ramps as they are."""
    from scipy.ndimage import median_filter  # slow to import, and chirp recordings never need it

    return median_filter(values, size, mode="nearest")


def _periods_in(intervals_s: Times, frame_period_s: float) -> Counters:
    return np.rint(intervals_s / frame_period_s).clip(1, 2**40).astype(np.int64)


def _numbers(steps: Counters) -> Counters:
    return np.concatenate([[0], np.cumsum(steps)])
