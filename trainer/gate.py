"""Decides whether a candidate model may replace the serving one, and writes the report. For any task."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.runtime import ModelStore, load_model, read_card
from trainer.export import MAX_EXPORT_ERROR, Graph, export_error

MAX_BASE_LOSS = 0.01
BASE_LOST = "base_lost"  # the card's score that hands `GateScores.base_lost` to the next run
FEWEST_UNITS = 3
_CONFIDENCE = 0.95
_TIMED_RUNS = 20


class Unit(NamedTuple):
    """Samples that are too alike to count apart, such as a group's, and how many each model got right."""

    samples: int
    serving: int
    candidate: int

    @classmethod
    def of(cls, serving_right: np.ndarray, candidate_right: np.ndarray) -> "Unit":
        return cls(len(serving_right), int(serving_right.sum()), int(candidate_right.sum()))


@dataclass(frozen=True)
class Comparison:
    """Two models' scores on the same `samples`. Scores run from 0 to 1, and higher is better.

    `margin` is how far the true gain may lie below the measured one, where that is known.
    """

    serving: float
    candidate: float
    samples: int
    margin: float | None = None

    @classmethod
    def of(cls, units: Sequence[Unit]) -> "Comparison":
        """The margin is a one-sided 95% t interval over the units. Too few support no gain at all."""
        from scipy.stats import t as student

        sizes, serving, candidate = np.reshape(units, (-1, 3)).T
        if not (samples := int(sizes.sum())):
            return cls(0.0, 0.0, 0)
        margin = 1.0
        if len(units) >= FEWEST_UNITS:
            residuals = candidate - serving - sizes * (candidate - serving).sum() / samples
            error = residuals.std(ddof=1) * math.sqrt(len(units)) / samples
            margin = min(1.0, float(student.ppf(_CONFIDENCE, len(units) - 1) * error))
        return cls(float(serving.sum() / samples), float(candidate.sum() / samples), samples, margin)

    @property
    def least_gain(self) -> float:
        return round(self.gain - (self.margin or 0), 9)

    @property
    def gain(self) -> float:
        # Rounded, so that a loss of exactly the allowance is not decided by the last bit.
        return round(self.candidate - self.serving, 9) if self.samples else math.nan

    def __str__(self) -> str:
        if not self.samples:
            return "no held-out data"
        interval = "" if self.margin is None else f"; at least {100 * self.least_gain:+.1f} points"
        return f"{self.serving:.1%} → {self.candidate:.1%} on {self.samples:,} samples{interval}"


@dataclass(frozen=True, kw_only=True)
class GateScores:
    """`held_out` is the site's data that neither model trained on; `sensors` splits it by sensor served.

    `base_lost_before` is the base-set score that earlier retrainings lost, which counts towards the limit.
    `base` is None only if no earlier model covers the profile, so that there is nothing to lose.
    """

    held_out: Comparison
    base: Comparison | None
    sensors: Mapping[str, Comparison] = field(default_factory=dict)
    base_lost_before: float = 0.0
    latency_budget_s: float

    @property
    def base_lost(self) -> float:
        return round(self.base_lost_before - (self.base.gain if self.base else 0), 9)


@dataclass(frozen=True)
class Check:
    rule: str
    found: str
    passed: bool


@dataclass(frozen=True)
class Decision:
    checks: Sequence[Check]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def __str__(self) -> str:
        return "\n".join(f"{'pass' if c.passed else 'FAIL'}  {c.rule}: {c.found}" for c in self.checks)

    def markdown(self) -> str:
        rows = [(check.rule, check.found, "pass" if check.passed else "**fail**") for check in self.checks]
        return markdown_table(("Check", "Found (serving → candidate)", "Result"), rows)


@dataclass(frozen=True)
class Release:
    """`version` is None when the gate refused the candidate."""

    decision: Decision
    version: str | None
    report: Path


def judge(candidate: Path, graph: Graph, evidence: GateScores) -> Decision:
    """`candidate` is the exported folder of `graph`. A score that is missing or NaN fails its check."""
    error = export_error(graph, candidate, read_card(candidate).task)
    seconds = latency_s(candidate)
    earlier = f", after {100 * evidence.base_lost_before:.1f} lost in earlier runs"
    return Decision(
        [
            Check("Better on held-out groups", str(evidence.held_out), evidence.held_out.least_gain > 0),
            *(
                Check(f"No worse for {sensor}", str(comparison), comparison.gain >= 0)
                for sensor, comparison in evidence.sensors.items()
            ),
            Check(
                f"Base set loses at most {MAX_BASE_LOSS * 100:g} point",
                f"{evidence.base or 'nothing to lose'}{earlier if evidence.base_lost_before else ''}",
                evidence.base_lost <= MAX_BASE_LOSS,
            ),
            Check(f"ONNX within {MAX_EXPORT_ERROR:.0e} of torch", f"{error:.1e}", error <= MAX_EXPORT_ERROR),
            Check(
                f"One input in {evidence.latency_budget_s * 1e3:.3g} ms",
                f"{seconds * 1e3:.3g} ms",
                seconds <= evidence.latency_budget_s,
            ),
        ]
    )


def release(
    store: ModelStore,
    candidate: Path,
    decision: Decision,
    notes: Sequence[str] = (),
    sensors: Sequence[str] = (),
    replacing: Mapping[str | None, Path | None] = {},
) -> Release:
    """Write the report, and deploy a candidate that passed. `notes` are the report's further paragraphs.

    `sensors` and `replacing` are those of `ModelStore.deploy`.
    """
    text = report_text(candidate, decision, notes, sensors)
    report = store.save_report(text)
    version = store.deploy(store.add(candidate, text), sensors, replacing) if decision.passed else None
    return Release(decision, version, report)


def report_text(candidate: Path, decision: Decision, notes: Sequence[str], sensors: Sequence[str]) -> str:
    target = ", ".join(map(plain_text, sensors)) or "the site"
    result = "passed the gate" if decision.passed else "was refused"
    title = f"# {plain_text(read_card(candidate).identity)} {result} for {target}"
    return "\n\n".join([title, decision.markdown(), *notes]) + "\n"


def latency_s(folder: Path) -> float:
    """One core's median time for one input. CPU time, so that a busy trainer does not fail a model."""
    model = load_model(folder, read_card(folder).task, "cpu")
    random = np.random.default_rng(0)
    inputs = {name: random.random(shape, np.float32) for name, shape in model.card.warm_up_shapes.items()}
    seconds = []
    for _ in range(_TIMED_RUNS):
        started_s = time.thread_time()
        model.run(inputs)
        seconds.append(time.thread_time() - started_s)
    return float(np.median(seconds))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A Markdown table. The first column is escaped, since it may hold users' text."""
    lines = [header, ["---"] * len(header), *([plain_text(str(first)), *rest] for first, *rest in rows)]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def plain_text(text: str) -> str:
    """Users' text, such as a sensor's name, escaped for Markdown."""
    return "".join(f"\\{letter}" if letter in "\\`*[]<>|&" else letter for letter in " ".join(text.split()))
