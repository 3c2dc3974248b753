"""What each part of the method is worth: both networks, trained alike on the same simulated rooms."""

import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from trainer.counting.data.batches import Mixing
from trainer.counting.data.pool import Pool
from trainer.counting.data.scenes import Scenes
from trainer.counting.model.fitting import Lesson, fit_network
from trainer.counting.model.losses import Losses
from trainer.counting.model.networks import CompactNetwork, CountingNetwork, Outputs, TwoBranchNetwork
from trainer.counting.model.tracking import opinions_on, track

from benchmarks.harness import Report, Table
from benchmarks.scene_files import read_scenes, write_scene
from edge.batch import Job, Workers, run_batch
from edge.counting import load_counting_model
from edge.counting.classifier.history import INPUT_SHAPE, PLANES, STEP_S
from edge.counting.classifier.tracker import MAX_SETTLE_S
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import MIXED, simulate_room
from trainer.loop import Schedule, training_device

TRAINING_SCENES, TEST_SCENES, TEST_S = 1200, 135, 15
STEPS, PAIRS = 500, 2
TWO_BRANCH_WIDTH = 8
PAPER = Losses("circular", stability=True)


@dataclass(frozen=True)
class Variant:
    name: str
    two_branch: bool = False
    losses: Losses = field(default_factory=Losses)
    mixing: Mixing = field(default_factory=lambda: Mixing(PAIRS, superposed_share=0.5))
    hidden: str = ""
    orthogonal: bool = True


VARIANTS = [
    Variant("The paper's method: LAR, stability, augmentation", True, PAPER),
    Variant("LAR with plain label distance", True, replace(PAPER, lar="plain")),
    Variant("without LAR", True, replace(PAPER, lar=None)),
    Variant("without stability training", True, replace(PAPER, stability=False)),
    Variant("without augmentation", True, PAPER, Mixing(PAIRS, augment=False)),
    Variant("without the micro map", True, PAPER, hidden="micro"),
    Variant("Ours: density target, augmentation, superposition"),
    Variant("with LAR (plain distance)", losses=Losses("plain")),
    Variant("with stability training", losses=Losses(stability=True)),
    Variant("with both", losses=Losses("plain", stability=True)),
    Variant("without superposition", mixing=Mixing(PAIRS)),
    Variant("without any augmentation", mixing=Mixing(PAIRS, augment=False)),
    Variant("without the micro map", hidden="micro"),
    Variant("without memory in the input", hidden="past"),
    Variant("with AdamW alone, without orthogonal steps", orthogonal=False),
]


def run() -> Report:
    training = Scenes([REFERENCE_PROFILE])
    rooms = {f"training-{index:05}": training.room(index) for index in range(TRAINING_SCENES)}
    for index in range(TEST_SCENES):
        rooms[f"test-{index:05}"] = simulate_room(
            REFERENCE_PROFILE, TEST_S, 300_000 + index, index % 9, habits=MIXED
        )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        jobs = [
            Job(name, write_scene, (room, folder / name, 3 if "training" in name else 1), [])
            for name, room in rooms.items()
        ]
        run_batch(jobs, int, Workers()).raise_failures()
        jobs = [Job(variant.name, _measure, (variant, folder), []) for variant in VARIANTS]
        outcome = run_batch(jobs, list[str], Workers())
        outcome.raise_failures()
    return Report(
        "Counting: ablation",
        [
            f"Simulated. Each row trains once, for {STEPS:,} batches of {18 * PAIRS}, on the same "
            f"{TRAINING_SCENES:,} scenes of the BGT60TR13C's 3 × 64 × 128 at 20 Hz: far less than the "
            f"shipped model gets. The two-branch network has width {TWO_BRANCH_WIDTH}, and trains on every "
            f"third step. The test is {TEST_SCENES} unseen scenes of {TEST_S} s with 0–8 people who walk, "
            "stand and sit, scored once start-up is over. “Per frame” is the network alone, without the "
            "tracker's memory; “reported” is with the shipped model's tracker. ± is the standard "
            "error over scenes, and leaves out the luck of training, so gaps of two or three points mean "
            "little.",
            Table(
                [
                    "Network",
                    "Method",
                    "Weights",
                    "Exact per frame",
                    "Exact, reported",
                    "Within one, reported",
                ],
                outcome.results,
            ),
        ],
    )


def _measure(variant: Variant, folder: Path) -> list[str]:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    device = training_device()
    network = _network(variant).to(device)

    def pool(part: str) -> Pool:
        return Pool(read_scenes(sorted(folder.glob(f"{part}-*.{network.recipe}.npz"))), device)

    lesson = Lesson([variant.mixing.of(pool("training"))], losses=variant.losses)
    fit_network(network, lesson, Schedule(1, STEPS, 6e-3, 0.1, orthogonal=variant.orthogonal))
    del lesson
    tracker, settled = load_counting_model().details.tracker, slice(round(MAX_SETTLE_S / STEP_S), None)
    test = opinions_on(network, pool("test"))
    reported = [track([scene], tracker) for scene in test]
    row = [
        "two-branch" if variant.two_branch else "compact",
        variant.name,
        f"{sum(weight.numel() for weight in network.parameters()):,}",
        _mean([(scene.logits.argmax(axis=1) == scene.truth)[settled] for scene in test]),
        _mean([(scene.counts == scene.truth)[settled] for scene in reported]),
        _mean([(abs(scene.counts - scene.truth) <= 1)[settled] for scene in reported]),
    ]
    print(*row, sep=" | ", file=sys.stderr, flush=True)
    return row


def _network(variant: Variant) -> CountingNetwork:
    """The variant's network, blind to the planes that it hides."""
    if variant.two_branch:
        profile = REFERENCE_PROFILE
        network = TwoBranchNetwork(
            (4 * profile.antennas, profile.chirps, profile.range_bins), TWO_BRANCH_WIDTH
        )
        names = ["macro"] * 2 * profile.antennas + ["micro"] * 2 * profile.antennas
    else:
        network, names = CompactNetwork(INPUT_SHAPE), PLANES
    shown = torch.ones((1, *network.input_shape))
    for plane, name in enumerate(names):
        if variant.hidden == "micro" and name.startswith(("micro", "elevation")):
            shown[0, plane, shown.shape[2] // 2 if name.startswith("elevation") else 0 :] = 0
        if variant.hidden == "past" and not name.endswith(f"_{STEP_S:g}s"):
            shown[0, plane] = 0
    if variant.hidden:
        sighted, shown = network.outputs, shown.to(training_device())

        def outputs(maps: torch.Tensor) -> Outputs:
            return sighted(maps * shown.to(maps))

        network.outputs = outputs
    return network


def _mean(hits: list[np.ndarray]) -> str:
    shares = [scene.mean() for scene in hits]
    return f"{np.mean(shares):.1%} ± {100 * np.std(shares) / len(shares) ** 0.5:.1f}"
