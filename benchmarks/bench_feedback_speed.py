"""What the SHAP weights and the frame log cost."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import shap
import torch

from benchmarks.harness import Report, Table, verdict
from edge.clips import FrameLog, FrameLogSettings
from edge.counting import SHIPPED_MODEL, Count
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import MIXED, simulate_room
from edge.stream.packing import pack
from trainer.counting.detector.examples import plain_batch
from trainer.counting.detector.folders import load_detector
from trainer.counting.detector.scenes import SceneSeries
from trainer.counting.learning.weighting import CountScores
from trainer.feedback import Weighting, error_weights

FRAMES = 15_024
SLICE = BACKGROUND = 48
SHAP_DEFAULT_SAMPLES = 200
SENSORS, LOGGED_S, MEMORY_SENSORS = 64, 80, 4


def cpu_seconds(work: Callable[[], object]) -> float:
    started_s = time.process_time()
    work()
    return time.process_time() - started_s


def weighting_table() -> Table:
    torch.set_num_threads(1)
    detector = load_detector(SHIPPED_MODEL).network
    network, series = CountScores(detector, 11), SceneSeries("chirps", profiles=[REFERENCE_PROFILE])
    scenes = [series.scene(index) for index in range(BACKGROUND)]
    background = plain_batch(scenes).inputs.float()
    counts = torch.tensor([len(scene.places[-1]) for scene in scenes])
    explainer = shap.GradientExplainer(network, background)

    def ours(method: str, frames: int) -> float:
        batches = [(background, counts)] * (frames // BACKGROUND)
        weighting = Weighting(method)  # type: ignore[arg-type]
        return cpu_seconds(lambda: error_weights(network, batches, background, weighting)) * FRAMES / frames

    def theirs(samples: int, frames: int) -> float:
        inputs = background[:frames]
        return cpu_seconds(lambda: explainer.shap_values(inputs, samples, ranked_outputs=2)) * FRAMES / frames

    samples = Weighting().samples
    ours("masked", SLICE), theirs(2, 2)
    fast, masked = ours("localised", FRAMES), ours("masked", 4 * SLICE)
    default, equal = theirs(SHAP_DEFAULT_SAMPLES, SLICE // 4), theirs(samples, SLICE)
    return Table(
        ["Weights for 15,024 frames", "CPU seconds", "shap's time over ours", "Target"],
        [
            [
                f"shap, its default {SHAP_DEFAULT_SAMPLES} samples (timed on {SLICE // 4} frames)",
                f"{default:,.0f}",
                "",
                "",
            ],
            [f"shap, {samples} samples (timed on {SLICE})", f"{equal:,.0f}", "", ""],
            [
                "Localised difference, fast path (timed on all)",
                f"{fast:,.1f}",
                f"{default / fast:,.0f}× and {equal / fast:,.0f}×",
                verdict("10×", equal / fast >= 10),
            ],
            [
                f"Masked difference, {samples} samples (timed on {4 * SLICE})",
                f"{masked:,.0f}",
                f"{equal / masked:.1f}×",
                "",
            ],
        ],
    )


def log_table(folder: Path) -> Table:
    profile = REFERENCE_PROFILE
    rdis = list(map(FrontEnd(profile).process, simulate_room(profile, 10, 1, 3, habits=MIXED)))
    frames, start_utc_s = round(LOGGED_S / profile.frame_period_s), time.time() - LOGGED_S
    stream = [
        replace(
            rdis[n % len(rdis)],
            number=n,
            time_s=(time_s := n * profile.frame_period_s),
            utc_s=start_utc_s + time_s,
        )
        for n in range(frames)
    ]

    def feed(log: FrameLog, sensors: int) -> float:
        """Every sensor is uncertain throughout, so each writes clips as fast as it may."""
        names, count, observing_s = [f"room-{index}" for index in range(sensors)], Count(3, 0.5), 0.0
        for start in range(0, frames, 5):
            packed = pack(stream[start])
            started_s = time.thread_time()
            for name in names:
                log.observe(name, profile, stream[start], count, "model", packed=packed)
            observing_s += time.thread_time() - started_s
            log.flush()
        return observing_s

    log, started_s = FrameLog(FrameLogSettings(folder=folder / "many")), time.process_time()
    observing_s = feed(log, SENSORS)
    total_s = time.process_time() - started_s
    log.close()
    tracemalloc.start()
    log = FrameLog(FrameLogSettings(folder=folder / "few"))
    feed(log, MEMORY_SENSORS)
    held_mb = tracemalloc.get_traced_memory()[0] / MEMORY_SENSORS / 1e6
    tracemalloc.stop()
    correction = log.keep_recent("room-0").result()
    log.close()
    return Table(
        ["Frame log", "Measured", "Target"],
        [
            ["On the counting thread, a frame", f"{observing_s / frames / SENSORS * 1e6:.1f} µs", ""],
            [f"All of it, {SENSORS} sensors at 20 Hz", f"{total_s / LOGGED_S:.1%} of one core", ""],
            ["Memory, a sensor", f"{held_mb:.1f} MB", verdict("under 15 MB", held_mb < 15)],
            [
                "A 30 s clip with its history",
                f"{log.folder.path(correction.id).stat().st_size / 1e6:.1f} MB",
                "",
            ],
        ],
    )


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        logging_cost = log_table(Path(folder))
    return Report(
        "Feedback: cost of the weights and the log",
        [
            "The shipped network on simulated frames of the reference profile, on one thread. The peer is "
            "shap's `GradientExplainer` on two outputs a frame, with the same 48 background frames. Its "
            "time is scaled up from a slice.",
            weighting_table(),
            logging_cost,
        ],
    )
