"""The incremental protocol on which the weightings are compared, whatever the data."""

import copy
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.harness import Table, verdict
from trainer.feedback import Examples, Plan, Weighting, retrain_in_rounds
from trainer.feedback.rounds import Indices
from trainer.loop import Schedule

SEEDS = (0, 1, 2, 3, 4)
MEAN_EXTRAS = (None, 1.0, 3.0)
TITLES = {
    "equal": "Equal",
    "probability": "Probability margin",
    "masked": "Masked difference",
    "localised": "Localised difference",
    "uniform": "Control: constant",
    "shuffled": "Control: shuffled",
}
PAPERS_GAIN = 3.0
METHOD = (
    "Each weighting gets the same batches, and the best of three trials on validation data. The controls "
    "give the errors the localised difference's mean weight, or its weights shuffled."
)


@dataclass(frozen=True)
class Problem:
    """`plan` is a round's, at the middle of the three learning rates."""

    examples: Examples
    base: Indices
    increments: Sequence[Indices]
    validation: Indices
    test: Indices
    new_model: Callable[[], torch.nn.Module]
    baseline: Schedule
    plan: Plan


@dataclass(frozen=True)
class Setting:
    weighting: Weighting
    learning_rate: float

    def __str__(self) -> str:
        if self.weighting.method == "equal":
            return f"rate {self.learning_rate:.1g}"
        return "as printed" if self.weighting.mean_extra is None else f"mean {self.weighting.mean_extra:g}"


@dataclass(frozen=True)
class Trial:
    """Accuracies are in percent. `test` has the baseline's, then each round's."""

    setting: Setting
    validation: float
    test: Sequence[float]
    mean_weight: float


def compare(problem_for: Callable[[int], Problem]) -> list[str | Table]:
    first = problem_for(SEEDS[0])
    trial = _trials_from_baseline(first, SEEDS[0])
    rates = [first.plan.schedule.learning_rate * factor for factor in (1 / 3, 1, 3)]
    tried = {"equal": [trial(Setting(Weighting("equal"), rate)) for rate in rates]}
    rate = _best(tried["equal"]).setting.learning_rate
    for method in list(TITLES)[1:]:
        tried[method] = [trial(Setting(Weighting(method, extra), rate)) for extra in MEAN_EXTRAS]
    kept = {method: [_best(trials)] for method, trials in tried.items()}
    for seed in SEEDS[1:]:
        trial = _trials_from_baseline(problem_for(seed), seed)
        for seeds in kept.values():
            seeds.append(trial(seeds[0].setting))
    return _tables(tried, kept)


def _trials_from_baseline(problem: Problem, seed: int) -> Callable[[Setting], Trial]:
    examples = problem.examples

    def accuracy(model: torch.nn.Module, indices: Indices) -> float:
        return 100 * examples.right(model, indices).float().mean().item()

    torch.manual_seed(seed)
    baseline = problem.new_model()
    first = replace(problem.plan, schedule=replace(problem.baseline, seed=seed))
    list(retrain_in_rounds(baseline, examples, problem.base, [problem.base[:0]], first))
    start = accuracy(baseline, problem.test)

    def trial(setting: Setting) -> Trial:
        schedule = replace(problem.plan.schedule, learning_rate=setting.learning_rate, seed=seed)
        plan = replace(problem.plan, schedule=schedule, weighting=replace(setting.weighting, seed=seed))
        model, scores, weights = copy.deepcopy(baseline), [start], []
        for finished in retrain_in_rounds(model, examples, problem.base, problem.increments, plan):
            scores.append(accuracy(model, problem.test))
            weights.append(finished.weights)
        validation = accuracy(model, problem.validation)
        print(f"Seed {seed}, {setting.weighting.method}, {setting}: {validation:.1f}", file=sys.stderr)
        return Trial(setting, validation, scores, torch.cat(weights).mean().item())

    return trial


def _tables(tried: Mapping[str, Sequence[Trial]], kept: Mapping[str, Sequence[Trial]]) -> list[str | Table]:
    tests = {method: np.array([trial.test for trial in seeds]) for method, seeds in kept.items()}
    gains = {method: scores[:, -1] - tests["equal"][:, -1] for method, scores in tests.items()}
    validation = {method: np.mean([trial.validation for trial in seeds]) for method, seeds in kept.items()}
    chosen = max(("masked", "localised"), key=validation.get)
    rows = [
        [
            f"Round {number}" if number else "Baseline",
            *(_spread(scores[:, number]) for scores in tests.values()),
        ]
        for number in range(tests["equal"].shape[1])
    ]
    rows += [
        ["Gain over equal", "", *(_spread(gain, "+") for gain in list(gains.values())[1:])],
        ["Mean weight of an error", *(f"{np.mean([t.mean_weight for t in b]):.2f}" for b in kept.values())],
        ["Validation, all seeds", *(f"{mean:.1f}" for mean in validation.values())],
        [
            "Validation of the trials",
            *("; ".join(f"{each.setting}: {each.validation:.1f}" for each in arm) for arm in tried.values()),
        ],
    ]
    gain = gains[chosen].mean()
    return [
        Table([f"Test accuracy, % (mean ± SD of {len(SEEDS)} seeds)", *TITLES.values()], rows),
        f"On validation data the better SHAP weighting is the {TITLES[chosen].lower()}. It gains "
        f"{gain:+.1f} points over equal weights, and {gain - gains['uniform'].mean():+.1f} over a constant. "
        f"{verdict('The paper’s 3 points', gain >= PAPERS_GAIN)}. "
        f"{verdict('Twice that', gain >= 2 * PAPERS_GAIN)}.",
    ]


def _best(trials: Sequence[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.validation)


def _spread(values: np.ndarray, sign: str = "") -> str:
    return f"{values.mean():{sign}.1f} ± {values.std(ddof=1):.1f}"
