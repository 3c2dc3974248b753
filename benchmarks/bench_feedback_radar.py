"""The protocol of the CIFAR-10 comparison, repeated on simulated radar."""

import numpy as np
import torch

from benchmarks.feedback_protocol import METHOD, SEEDS, Problem, Trial, tables, trials
from benchmarks.harness import Report
from edge.counting.history import INPUT_SHAPE
from edge.radar.bgt60 import REFERENCE_PROFILE
from trainer.counting.networks import CompactNetwork
from trainer.counting.pool import Pool
from trainer.counting.scenes import Scenes, simulate_scenes
from trainer.feedback import Examples, Plan
from trainer.loop import Schedule, training_device

# Rooms for the baseline, the four increments, validation and test.
ROOMS = (280, 105, 105, 105, 105, 100, 200)
FRAMES_A_ROOM = 16
BATCH_SIZE, BASELINE_STEPS, ROUND_STEPS = 256, 400, 60


def simulated_examples(device: torch.device) -> Examples:
    maps, counts = [], []
    for runs in simulate_scenes(Scenes([REFERENCE_PROFILE], seed=7), range(sum(ROOMS)), processes=2):
        pool = Pool(runs)
        steps = pool.labelled[np.linspace(0, len(pool.labelled) - 1, FRAMES_A_ROOM + 1)[1:].astype(int)]
        maps.append(pool.inputs(steps).half())
        counts.append(torch.from_numpy(pool.counts[steps]))
    inputs = torch.cat(maps).to(device)
    return Examples(torch.cat(counts).to(device), lambda indices: inputs[indices].float())


def one_seed(examples: Examples, seed: int) -> list[Trial]:
    device = examples.labels.device
    frames = torch.arange(len(examples.labels), device=device).view(-1, FRAMES_A_ROOM)
    shuffled = frames[np.random.default_rng(seed).permutation(sum(ROOMS[:-1]))]
    base, *increments, validation = (rooms.flatten() for rooms in shuffled.split(ROOMS[:-1]))
    problem = Problem(
        examples,
        base,
        increments,
        validation,
        frames[-ROOMS[-1] :].flatten(),
        lambda: CompactNetwork(INPUT_SHAPE).to(device),
        Schedule(1, BASELINE_STEPS, 3e-3),
        Plan(Schedule(1, ROUND_STEPS, 2e-3), batch_size=BATCH_SIZE),
    )
    return list(trials(problem, seed))


def run() -> Report:
    examples = simulated_examples(training_device())
    by_seed = [one_seed(examples, seed) for seed in SEEDS]
    return Report(
        "Feedback: SHAP weights on radar",
        [
            f"Simulated rooms with 0 to 8 people, {FRAMES_A_ROOM} frames of each, split by room: {ROOMS[0]} "
            f"for the baseline, {ROOMS[1]} in each of four increments, {ROOMS[-2]} for validation and "
            f"{ROOMS[-1]} for the test. The compact network trains from scratch for {BASELINE_STEPS} steps "
            f"of {BATCH_SIZE}, then {ROUND_STEPS} a round, so it is far weaker than the shipped one. "
            "Accuracy is per frame.",
            METHOD,
            *tables(by_seed),
        ],
    )
