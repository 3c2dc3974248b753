"""How often the gate's interval lets a worse model through when the labels are wrong or few."""

import numpy as np

from benchmarks.harness import Report, Table, verdict
from trainer.counting.data.split import TEST_SHARE
from trainer.gate import Comparison, Unit

RUNS, STEPS, COUNTS = 400, 120, 5
SERVING_ACCURACY = 0.7
# Errors come in runs, so a model's accuracy differs widely from clip to clip. This is a beta's a + b.
CONCENTRATION = 3
LABELS = {"shuffled": 20, "off by one for a third of clips": 20, "right, but only ten": 10, "right": 20}
CANDIDATES = {"1 point worse": -0.01, "10 points worse": -0.1, "half the errors": 0.15}


def passes(labels: str, gain: float, random: np.random.Generator) -> bool:
    clips = round(LABELS[labels] * TEST_SHARE)
    truth = given = random.integers(COUNTS, size=(clips, 1))
    if labels == "shuffled":
        given = random.integers(COUNTS, size=(clips, 1))
    elif labels.startswith("off by one"):
        given = truth + (random.random((clips, 1)) < 1 / 3) * random.choice([-1, 1], (clips, 1))

    def agrees(accuracy: float) -> np.ndarray:
        own = random.beta(accuracy * CONCENTRATION, (1 - accuracy) * CONCENTRATION, (clips, 1))
        return truth + (random.random((clips, STEPS)) > own) * random.choice([-1, 1], (clips, 1)) == given

    units = list(map(Unit.of, agrees(SERVING_ACCURACY), agrees(SERVING_ACCURACY + gain)))
    return Comparison.of(units).least_gain > 0


def run() -> Report:
    random = np.random.default_rng(0)
    rates = {
        labels: [np.mean([passes(labels, gain, random) for _ in range(RUNS)]) for gain in CANDIDATES.values()]
        for labels in LABELS
    }
    worst = max(rate for own in rates.values() for rate in own[:2])
    return Report(
        "Feedback: how often the gate passes a candidate",
        [
            f"Each cell is {RUNS:,} runs of the gate's first check on drawn numbers, with 20 labels or ten, "
            f"against a model that is {SERVING_ACCURACY:.0%} right. A bias that all labels share is not "
            "modelled.",
            Table(
                ["Labels", *CANDIDATES], [(name, *(f"{r:.1%}" for r in own)) for name, own in rates.items()]
            ),
            f"{verdict('A worse one at most once in 20', worst <= 0.05)}.",
        ],
    )
