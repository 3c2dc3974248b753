"""The cost of one frame's maps on one core, against xwr and plain NumPy."""

import itertools
import math
import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from benchmarks.harness import Report, Table, Unavailable, median_seconds, verdict
from benchmarks.plain_rdi import plain_rdi
from benchmarks.workloads import NAMES, TI_PROFILE, TI_ROOM_PROFILE
from edge.radar import ChirpProfile, Frame, RdiProcessor
from edge.radar.bgt60 import REFERENCE_PROFILE

PROFILES = {
    "1 × 32 × 64": replace(REFERENCE_PROFILE, rx=1, chirps=32, samples=64, antenna_positions_m=None),
    **{NAMES[profile]: profile for profile in (REFERENCE_PROFILE, TI_ROOM_PROFILE, TI_PROFILE)},
}
_SAMPLES_A_ROUND = 2**22

Cases = dict[str, Callable[[], object]]


def run() -> Report:
    rows = [
        (name, *_cells(_macro(profile), profile, 2), *_cells(_both_maps(profile), profile, 5))
        for name, profile in PROFILES.items()
    ]
    return Report(
        "One frame on one core",
        [
            "CPU time on noise, as the median of nine rounds. The reference profile is the BGT60TR13C's "
            "3 × 64 × 128. xwr runs on FFTW with its type checks, and does not remove the mean chirp. Plain "
            "NumPy is float64, on a warm heap.",
            Table(
                ["Profile", "Macro map (ms)", "Against xwr", "Both RDIs (ms)", "Against plain NumPy"], rows
            ),
        ],
    )


def _macro(profile: ChirpProfile) -> Cases:
    try:
        from xwr.rsp.numpy import AWR1642Boost
    except ImportError as error:
        raise Unavailable("install the bench extra") from error
    samples, processor, xwr = _noise(profile), RdiProcessor(profile), AWR1642Boost(window=True)
    xwr.SAMPLE_TYPE = "IQ" if profile.complex_samples else "I"
    cube = samples.reshape(1, profile.tx, profile.rx, *samples.shape[1:]).transpose(0, 3, 1, 2, 4).copy()
    return {
        "ours": lambda: processor.macro(Frame(samples, 0, 0)),
        "baseline": lambda: xwr.doppler_range(cube),
    }


def _both_maps(profile: ChirpProfile) -> Cases:
    """With full micro windows."""
    samples, processor, numbers = _noise(profile), RdiProcessor(profile), itertools.count()
    for _ in range(profile.chirps):
        processor.skip(Frame(samples, next(numbers), 0))
    means = [samples.mean(axis=1, dtype=np.result_type(samples, np.float64))] * profile.chirps
    return {
        "ours": lambda: processor.process(Frame(samples, next(numbers), 0)),
        "baseline": lambda: plain_rdi(samples, means),
    }


def _noise(profile: ChirpProfile) -> np.ndarray:
    real, imaginary = np.random.default_rng(0).normal(0, 100, (2, *profile.frame_shape)).astype(np.float32)
    return real + 1j * imaginary if profile.complex_samples else real


def _cells(cases: Cases, profile: ChirpProfile, target: int) -> tuple[str, str]:
    np.empty(30_000_000, np.uint8)  # freeing a large block stops glibc from returning memory between calls
    calls = min(200, _SAMPLES_A_ROUND // math.prod(profile.frame_shape))
    seconds = median_seconds(cases, calls, clock=time.process_time)
    ratio = seconds["baseline"] / seconds["ours"]
    return f"{seconds['ours'] * 1e3:.3f}", f"{ratio:.1f}× ({verdict(f'{target}×', ratio >= target)})"
