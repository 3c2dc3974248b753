"""The paper's Table I: four rounds of retraining on CIFAR-10, for each weighting.

RADAREDGE_RESNET=18 trains a ResNet-18 in place of the small network.
"""

import os
from functools import partial

import numpy as np
import torch

from benchmarks.cifar import TRAINING_IMAGES, ResNet, load_cifar
from benchmarks.feedback_protocol import METHOD, Problem, compare
from benchmarks.harness import Report
from trainer.feedback import Examples, Plan
from trainer.loop import Schedule, training_device

DEPTH = os.environ.get("RADAREDGE_RESNET", "6")
SHAPE = {"6": ((32, 64, 96), 2), "18": ((64, 64, 64, 128, 128, 256, 256, 512, 512), 1)}[DEPTH]
BASE, VALIDATION, ROUNDS = 20_000, 2_000, 4
BATCH_SIZE, BASELINE_STEPS, ROUND_STEPS = 256, 640, 140


def problem_for(examples: Examples, seed: int) -> Problem:
    device = examples.labels.device
    order = torch.as_tensor(np.random.default_rng(seed).permutation(TRAINING_IMAGES), device=device)
    return Problem(
        examples,
        order[:BASE],
        order[BASE:-VALIDATION].chunk(ROUNDS),
        order[-VALIDATION:],
        torch.arange(TRAINING_IMAGES, len(examples.labels), device=device),
        lambda: ResNet(*SHAPE).to(device, memory_format=torch.channels_last),
        Schedule(1, BASELINE_STEPS, 1e-2, 0.05, orthogonal=True),
        Plan(Schedule(1, ROUND_STEPS, 1e-2, 0.05, orthogonal=True), batch_size=BATCH_SIZE),
    )


def run() -> Report:
    examples = load_cifar(training_device())
    weights = sum(each.numel() for each in ResNet(*SHAPE).parameters())
    return Report(
        "Feedback: SHAP weights on CIFAR-10",
        [
            f"Real images (CIFAR-10, by Krizhevsky, Nair and Hinton; as JPEG) train a ResNet-{DEPTH} of "
            f"{weights:,} weights, first on {BASE:,} images and then on {ROUNDS} increments, without "
            "augmentation. The paper's ResNet-18 goes from 73.3% to 79.0% with equal weights, and to 81.9% "
            "with SHAP.",
            METHOD,
            *compare(partial(problem_for, examples)),
        ],
    )
