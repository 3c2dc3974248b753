"""The incremental protocol on which the weightings are compared, whatever the data."""

import copy
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from benchmarks.harness import Table, verdict
from trainer.feedback import Examples, Plan, Weighting, retrain_in_rounds
from trainer.feedback.rounds import Indices
from trainer.loop import Schedule

SEEDS = (0, 1, 2)
MEAN_EXTRAS = (None, 1.0, 3.0)
TITLES = {
    "equal": "Equal",
    "probability": "Probability margin",
    "masked": "Masked difference",
    "localised": "Localised difference",
    "uniform": "Control",
}
PAPERS_GAIN = 3.0
METHOD = (
    "As in the paper's Algorithm 1, the baseline model finds and weights the errors in each increment. "
    "Every weighting starts from the same baseline and gets the same batches and steps. Each has three "
    "trials, and keeps the one with the best mean on validation data: equal weights try three learning "
    "rates; the others take the best of those and try the equation as printed, and the extra weight scaled "
    "to a mean of 1 and of 3. The control gives every error the mean weight of the localised difference."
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
class Trial:
    """Accuracies are in percent. `test` has the baseline's, then each round's."""

    method: str
    setting: str
    validation: float
    test: Sequence[float]
    mean_weight: float


def trials(problem: Problem, seed: int) -> Iterator[Trial]:
    examples = problem.examples

    def accuracy(model: torch.nn.Module, indices: Indices) -> float:
        return 100 * examples.right(model, indices).float().mean().item()

    torch.manual_seed(seed)
    baseline = problem.new_model()
    first = replace(problem.plan, schedule=replace(problem.baseline, seed=seed))
    list(retrain_in_rounds(baseline, examples, problem.base, [problem.base[:0]], first))
    start = accuracy(baseline, problem.test)

    def trial(weighting: Weighting, learning_rate: float, setting: str) -> Trial:
        schedule = replace(problem.plan.schedule, learning_rate=learning_rate, seed=seed)
        plan = replace(problem.plan, schedule=schedule, weighting=replace(weighting, seed=seed))
        model, scores, weights = copy.deepcopy(baseline), [start], []
        for finished in retrain_in_rounds(model, examples, problem.base, problem.increments, plan):
            scores.append(accuracy(model, problem.test))
            weights.append(finished.weights)
        mean_weight = torch.cat(weights).mean().item()
        print(f"Seed {seed}, {weighting.method}, {setting}: done", file=sys.stderr)
        return Trial(weighting.method, setting, accuracy(model, problem.validation), scores, mean_weight)

    rates = [problem.plan.schedule.learning_rate * factor for factor in (1 / 3, 1, 3)]
    equal = [trial(Weighting("equal"), rate, f"rate {rate:.1g}") for rate in rates]
    yield from equal
    rate = rates[int(np.argmax([each.validation for each in equal]))]
    for extra in MEAN_EXTRAS:
        for method in list(TITLES)[1:]:
            setting = "as printed" if extra is None else f"mean {extra:g}"
            yield trial(Weighting(method, extra), rate, setting)  # type: ignore[arg-type]


def tables(by_seed: Sequence[Sequence[Trial]]) -> list[str | Table]:
    arms: dict[str, list[tuple[Trial, ...]]] = {method: [] for method in TITLES}
    for seeds in zip(*by_seed, strict=True):
        arms[seeds[0].method].append(seeds)
    best = {method: max(tried, key=_validation) for method, tried in arms.items()}
    tests = {method: np.array([trial.test for trial in seeds]) for method, seeds in best.items()}
    gains = {method: scores[:, -1] - tests["equal"][:, -1] for method, scores in tests.items()}
    chosen = max(("masked", "localised"), key=lambda method: _validation(best[method]))
    rows = [
        [
            f"Round {number}" if number else "Baseline",
            *(_spread(scores[:, number]) for scores in tests.values()),
        ]
        for number in range(tests["equal"].shape[1])
    ]
    rows.append(["Gain over equal", "", *(_spread(gain, "+") for gain in list(gains.values())[1:])])
    rows.append(
        ["Mean weight of an error", *(f"{np.mean([t.mean_weight for t in b]):.2f}" for b in best.values())]
    )
    tried = [
        "; ".join(f"{seeds[0].setting}: {_validation(seeds):.1f}" for seeds in arm) for arm in arms.values()
    ]
    gain = gains[chosen].mean()
    return [
        Table(
            [f"Test accuracy, % (mean ± SD of {len(by_seed)} seeds)", *TITLES.values()],
            [*rows, ["Validation", *tried]],
        ),
        f"On validation data the better SHAP weighting is the {TITLES[chosen].lower()}. It gains "
        f"{gain:+.1f} points over equal weights. {verdict('The paper’s 3 points', gain >= PAPERS_GAIN)}. "
        f"{verdict('Twice that', gain >= 2 * PAPERS_GAIN)}.",
    ]


def _validation(seeds: Sequence[Trial]) -> float:
    return float(np.mean([trial.validation for trial in seeds]))


def _spread(values: np.ndarray, sign: str = "") -> str:
    return f"{values.mean():{sign}.1f} ± {values.std(ddof=1):.1f}"
