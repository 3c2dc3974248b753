"""The protocol of the CIFAR-10 comparison, repeated on simulated radar."""

from functools import partial

import numpy as np
import torch
from trainer.counting.data.batches import augmented
from trainer.counting.data.pool import Pool
from trainer.counting.data.scenes import Scenes, simulate_scenes
from trainer.counting.model.losses import Losses, sample_losses
from trainer.counting.model.networks import CompactNetwork
from trainer.counting.workflows.retrain_tuning import examples_of

from benchmarks.feedback_protocol import METHOD, Problem, compare
from benchmarks.harness import Report
from edge.counting.classifier.history import INPUT_SHAPE
from edge.radar.bgt60 import REFERENCE_PROFILE
from trainer.feedback import Plan
from trainer.loop import Schedule, training_device

# Rooms for the baseline, the four increments, validation and test.
ROOMS = (500, 190, 190, 190, 190, 240, 500)
FRAMES_A_ROOM = 3
BATCH_SIZE, BASELINE_STEPS, ROUND_STEPS = 64, 240, 40


def problem_for(pool: Pool, seed: int) -> Problem:
    spread = np.linspace(0.4, 1, FRAMES_A_ROOM)
    frames = torch.tensor([np.quantile(span, spread).astype(int).tolist() for _, span in pool.spans])
    frames = frames.to(pool.device)
    shuffled = frames[np.random.default_rng(seed).permutation(sum(ROOMS[:-1]))]
    base, *increments, validation = (rooms.flatten() for rooms in shuffled.split(ROOMS[:-1]))

    def losses(network: CompactNetwork, batch: torch.Tensor) -> torch.Tensor:
        steps = batch.cpu().numpy()
        # Training seeds torch, so every weighting sees the same augmentation.
        random = np.random.default_rng(int(torch.randint(2**62, ())))
        inputs, counts, density = augmented(pool, steps, steps[:0], random)
        return sample_losses(network, inputs, counts, Losses(), density)

    return Problem(
        examples_of(pool),
        base,
        increments,
        validation,
        frames[-ROOMS[-1] :].flatten(),
        lambda: CompactNetwork(INPUT_SHAPE).to(pool.device),
        Schedule(1, BASELINE_STEPS, 8e-3, 0.05, orthogonal=True),
        Plan(Schedule(1, ROUND_STEPS, 3e-3, 0.05, orthogonal=True), batch_size=BATCH_SIZE, losses=losses),
    )


def run() -> Report:
    scenes = simulate_scenes(Scenes([REFERENCE_PROFILE], seed=7), range(sum(ROOMS)))
    pool = Pool((max(runs, key=len) for runs in scenes), training_device())
    return Report(
        "Feedback: SHAP weights on radar",
        [
            f"Simulated rooms with 0 to 8 people, {FRAMES_A_ROOM} frames of each, split by room: {ROOMS[0]} "
            f"for the baseline, {ROOMS[1]} in each of four increments, {ROOMS[-2]} for validation and "
            f"{ROOMS[-1]} for the test. The compact network trains from scratch, with augmentation, for "
            f"{BASELINE_STEPS} steps of {BATCH_SIZE}, then {ROUND_STEPS} a round, so it is far weaker than "
            "the shipped one. Accuracy is per frame.",
            METHOD,
            *compare(partial(problem_for, pool)),
        ],
    )
