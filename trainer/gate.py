"""Decides whether a candidate model may replace the serving one, and writes the report. For any task."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from edge.runtime import ModelStore, load_model, read_card
from trainer.export import MAX_EXPORT_ERROR, Graph, export_error

MAX_BASE_LOSS = 0.01
BASE_LOST = "base_lost"  # the card's score that hands `Evidence.base_lost` to the next run
_TIMED_RUNS = 20


@dataclass(frozen=True)
class Comparison:
    """Two models' scores on the same `samples`. Scores run from 0 to 1, and higher is better."""

    serving: float
    candidate: float
    samples: int

    @property
    def gain(self) -> float:
        # Rounded, so that a loss of exactly the allowance is not decided by the last bit.
        return round(self.candidate - self.serving, 9) if self.samples else math.nan

    def __str__(self) -> str:
        if not self.samples:
            return "no held-out data"
        return f"{self.serving:.1%} → {self.candidate:.1%} on {self.samples:,} samples"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """`held_out` is the site's data that neither model trained on; `sensors` splits it by sensor served.

    `base_lost_before` is the base-set score that earlier retrainings lost, which counts towards the limit.
    """

    held_out: Comparison
    base: Comparison
    sensors: Mapping[str, Comparison] = field(default_factory=dict)
    base_lost_before: float = 0.0
    latency_budget_s: float

    @property
    def base_lost(self) -> float:
        return round(self.base_lost_before - self.base.gain, 9)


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

    def markdown(self) -> str:
        rows = [(check.rule, check.found, "pass" if check.passed else "**fail**") for check in self.checks]
        return markdown_table(("Check", "Found (serving → candidate)", "Result"), rows)


@dataclass(frozen=True)
class Outcome:
    """`version` is None when the gate refused the candidate."""

    decision: Decision
    version: str | None
    report: Path


def judge(candidate: Path, graph: Graph, evidence: Evidence) -> Decision:
    """`candidate` is the exported folder of `graph`. A score that is missing or NaN fails its check."""
    error = export_error(graph, candidate, read_card(candidate).task)
    seconds = latency_s(candidate)
    earlier = f", after {100 * evidence.base_lost_before:.1f} lost in earlier runs"
    return Decision(
        [
            Check("Better on held-out groups", str(evidence.held_out), evidence.held_out.gain > 0),
            *(
                Check(f"No worse for {sensor}", str(comparison), comparison.gain >= 0)
                for sensor, comparison in evidence.sensors.items()
            ),
            Check(
                f"Base set loses at most {MAX_BASE_LOSS * 100:g} point",
                f"{evidence.base}{earlier if evidence.base_lost_before else ''}",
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
) -> Outcome:
    """Write the report, and deploy a candidate that passed. `notes` are the report's further paragraphs.

    `sensors` and `replacing` are those of `ModelStore.deploy`.
    """
    target = ", ".join(map(plain_text, sensors)) or "the site"
    result = "passed the gate" if decision.passed else "was refused"
    title = f"# {plain_text(read_card(candidate).identity)} {result} for {target}"
    text = "\n\n".join([title, decision.markdown(), *notes]) + "\n"
    report = store.save_report(text)
    version = store.deploy(store.add(candidate, text), sensors, replacing) if decision.passed else None
    return Outcome(decision, version, report)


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
