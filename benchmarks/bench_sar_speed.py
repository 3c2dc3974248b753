"""A 1360 × 1074 scene with 20 draws, against the paper's way and against batched windows."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.harness import Report, Table, median_seconds, verdict
from benchmarks.sar_scenes import sea_with_ships
from edge.sar import Detector, Scene, load_sar_model
from edge.sar.model_input import level_of, model_input
from edge.sar.scanning.windows import grid_shape, run_by_windows
from trainer.sar.model.bayes import predictive_moments
from trainer.sar.settings import settings_for
from trainer.sar.training import Trained, new_network

HEIGHT, WIDTH, DRAWS = 1074, 1360, 20
PAPER_WINDOWS = ((HEIGHT - 60) // 20 + 1) * ((WIDTH - 60) // 20 + 1)
TIMED_PAPER_WINDOWS = 8
CLASSES = ("clutter", "target")


def run() -> Report:
    torch.set_num_threads(1)
    pixels, _ = sea_with_ships(HEIGHT, WIDTH, 20)
    scene = Scene.of(pixels.astype(np.float32))
    image = model_input(scene.whole(), level_of(scene.whole()))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Image.fromarray(pixels).save(folder / "scene.png")
        network = new_network(settings_for("compact").details(CLASSES))
        network.calibration[1] = -10  # untrained, so it would otherwise call half of all windows a target
        Trained(network, [], {}).export(folder / "compact")
        models = {"ships": None, "compact": folder / "compact"}
        cases: dict[str, Callable[[], object]] = {"paper": _paper_by_windows(image)}
        scale = {"paper": PAPER_WINDOWS / TIMED_PAPER_WINDOWS}
        for name, path in models.items():
            one, two = (Detector.of(load_sar_model(path, "cpu", threads)) for threads in (1, 2))
            window, step, side = one.details.window_px, one.details.step_px, 8 if path is None else 24
            patch = image[: window + (side - 1) * step, : window + (side - 1) * step]
            cases[f"{name} windows"] = partial(run_by_windows, one.run, patch, one.details)
            scale[f"{name} windows"] = float(np.prod(grid_shape(scene, one.details))) / side**2
            cases[f"{name} 1"], cases[f"{name} 2"] = partial(one.scan, scene), partial(two.scan, scene)
        command = [sys.executable, "-m", "edge", "sar", "scan", folder / "scene.png", "--out", folder / "out"]
        cases["command"] = partial(subprocess.run, [*command, "--force"], check=True, capture_output=True)
        seconds = {name: value * scale.get(name, 1) for name, value in median_seconds(cases, 1, 3).items()}

    titles = {"ships": "Shipped ship detector", "compact": "Compact network, window 60, step 20"}
    rows = [["The paper's network, window by window in torch", f"{seconds['paper']:.0f} s", "", "", "", ""]]
    for name, title in titles.items():
        windows, dense = seconds[f"{name} windows"], seconds[f"{name} 1"]
        times = [f"{windows:.1f} s", f"{dense:.2f} s", f"{seconds[f'{name} 2']:.2f} s"]
        rows.append([title, *times, f"{seconds['paper'] / dense:.0f}×", f"{windows / dense:.1f}×"])
    gains = [
        (seconds["paper"] / seconds[f"{n} 1"], seconds[f"{n} windows"] / seconds[f"{n} 1"]) for n in titles
    ]
    header = (
        "Network",
        "By windows",
        "Dense",
        "Dense, 2 cores",
        "Against the paper",
        "Against its own windows",
    )
    return Report(
        "SAR: speed of a scan",
        [
            f"A simulated {WIDTH} × {HEIGHT} scene is scanned with {DRAWS} draws, on one core unless "
            "stated. Times by windows are scaled up from a sample, and dense times are whole scans. Only "
            "the ship detector is trained.",
            Table(header, rows),
            *(
                f"{title}. {verdict('≥ 100× the paper', paper >= 100)}. "
                f"{verdict('≥ 4× its batched windows', own >= 4)}."
                for title, (paper, own) in zip(titles.values(), gains, strict=True)
            ),
            f"`radaredge sar scan` takes {seconds['command']:.2f} s on this scene with every core, from "
            "Python's start to the overlay on disk.",
        ],
    )


def _paper_by_windows(image: np.ndarray) -> Callable[[], None]:
    network = new_network(settings_for("paper").details(CLASSES)).cpu().eval()

    @torch.no_grad()
    def scan() -> None:
        for left in range(0, 20 * TIMED_PAPER_WINDOWS, 20):
            window = torch.from_numpy(image[None, None, :60, left : left + 60])
            predictive_moments(network(window.expand(DRAWS, -1, -1, -1)).softmax(1)[None])

    return scan
