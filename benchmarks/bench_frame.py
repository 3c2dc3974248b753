"""The cost of one frame on one core: its maps, and its count."""

import itertools
import json
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.harness import Report, Table, Unavailable, median_seconds, verdict
from benchmarks.plain_rdi import plain_rdi, time_maps
from benchmarks.workloads import PROFILES, Looped, frames_of, model_covering, rdis_of
from edge.counting import CountingModel, SensorMemory, count_frames, load_counting_model
from edge.counting.coverage import envelope_of
from edge.radar import ChirpProfile, Frame, FrontEnd, RdiProcessor
from edge.radar.bgt60 import REFERENCE_PROFILE


def run() -> Report:
    rows = []
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        for name, profile in PROFILES.items():
            rows += [(name, *row) for row in _rows(profile, Path(scratch))]
        complex_profile = msgspec.structs.replace(REFERENCE_PROFILE, complex_samples=True, adc_range=None)
        rows.insert(2, ("Reference, complex", *_macro_row(complex_profile)))
    return Report(
        "One frame on one core",
        [
            "Simulated frames give the median of nine rounds. The reference profile is the BGT60TR13C's "
            "3 × 64 × 128 at 20 Hz. xwr runs on FFTW, and does not remove the mean chirp. The paper's "
            "pipeline is float64 NumPy and its full network on every frame; ours runs the model four times "
            "a second.",
            Table(["Profile", "Work", "Ours (ms)", "Baseline", "Baseline (ms)", "Ratio", "Target"], rows),
            "In a new process, plain NumPy spends most of its time on page faults.",
        ],
    )


def _rows(profile: ChirpProfile, scratch: Path) -> list[tuple]:
    model, paper = (
        load_counting_model(model_covering(profile, scratch), "cpu"),
        _paper_model(profile, scratch),
    )
    frames, means = iter(Looped(profile)), []
    front_end, memory, step_memory = FrontEnd(profile), SensorMemory(profile), SensorMemory(profile)
    # Five frames apart, each is one that the model reads.
    steps = (replace(rdi, number=5 * n) for n, rdi in enumerate(itertools.cycle(rdis_of(profile))))
    own_frames = iter(Looped(profile))

    def papers() -> object:
        rdi = plain_rdi(next(frames).samples, means)
        return paper.run(rdi.reshape(1, *paper.input_shape).astype(np.float32))

    for frame in itertools.islice(frames, profile.chirps):
        plain_rdi(frame.samples, means)
    reference = profile == REFERENCE_PROFILE
    fast = {
        "step": lambda: count_frames(model, [(step_memory, next(steps))]),
        "count": lambda: count_frames(model, [(memory, front_end.process(next(own_frames)))]),
    }
    seconds = median_seconds(fast, 100 if reference else 15) | median_seconds({"paper": papers}, 3)
    np.save(samples := scratch / "samples.npy", [frame.samples for frame in frames_of(profile)[:8]])
    command = [sys.executable, "-m", "benchmarks.plain_rdi", samples, msgspec.json.encode(profile)]
    starts = sorted((json.loads(subprocess.check_output(command)) for _ in range(9)), key=itemgetter("plain"))
    fresh, warm = starts[4], time_maps(np.load(samples), profile)
    spread = f"plain NumPy, new process ({starts[0]['plain'] * 1e3:.2f} to {starts[-1]['plain'] * 1e3:.2f})"
    limit = verdict("under 0.5 ms", seconds["step"] < 0.5e-3) if reference else ""
    return [
        _row("Both maps", fresh["ours"], spread, fresh["plain"], 8 if reference else None),
        _row("Both maps", warm["ours"], "plain NumPy, warm heap", warm["plain"], 8 if reference else None),
        _macro_row(profile),
        ("Model with its input, one run", f"{seconds['step'] * 1e3:.3f}", "", "", "", limit),
        _row("Frame to count", seconds["count"], "the paper's", seconds["paper"], 20 if reference else None),
    ]


def _macro_row(profile: ChirpProfile) -> tuple:
    try:
        from xwr.rsp.numpy import AWR1642Boost
    except ImportError as error:
        raise Unavailable("install the bench extra") from error
    samples = frames_of(profile)[0].samples.astype(np.complex64 if profile.complex_samples else np.float32)
    theirs = np.ascontiguousarray(
        samples.reshape(1, profile.tx, profile.rx, *samples.shape[1:]).transpose(0, 3, 1, 2, 4)
    )
    xwr = AWR1642Boost(window=True)
    xwr.SAMPLE_TYPE = "IQ" if profile.complex_samples else "I"
    cases = {
        "ours": partial(RdiProcessor(profile).macro, Frame(samples, 0, 0)),
        "xwr": partial(xwr.doppler_range, theirs),
    }
    small = profile.samples == REFERENCE_PROFILE.samples
    seconds = median_seconds(cases, 300 if small else 20)
    return _row("Macro map", seconds["ours"], "xwr", seconds["xwr"], 2 if small else None)


def _row(work: str, ours_s: float, baseline: str, baseline_s: float, target: int | None) -> tuple:
    ratio = baseline_s / ours_s
    judged = verdict(f"{target}×", ratio >= target) if target else ""
    return work, f"{ours_s * 1e3:.3f}", baseline, f"{baseline_s * 1e3:.3f}", f"{ratio:.1f}×", judged


def _paper_model(profile: ChirpProfile, scratch: Path) -> CountingModel:
    from trainer.counting.two_branch.network import TwoBranchNetwork, save_two_branch

    network = TwoBranchNetwork((4 * profile.antennas, profile.chirps, profile.range_bins), width=128)
    save_two_branch(network.eval(), [envelope_of([profile])], scratch / "paper")
    return load_counting_model(scratch / "paper", "cpu")
