import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from edge.runtime import ModelStore
from tests.runtime.toy import toy_model
from trainer.export import Graph
from trainer.gate import Comparison, GateScores, Unit, judge, release

GOOD = GateScores(
    held_out=Comparison(0.5, 0.6, 100),
    base=Comparison(0.8, 0.79, 100),
    sensors={"hall": Comparison(0.4, 0.6, 50), "a|<b>": Comparison(0.6, 0.6, 50)},
    latency_budget_s=10,
)


class Times(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor


def attempt(tmp_path, factor=2, **changes):
    store, candidate = ModelStore(tmp_path / "store"), toy_model(tmp_path / "candidate", 2)
    graph = Graph(Times(factor), {"x": torch.ones(2, 3)}, ["y"])
    return store, release(
        store, candidate, judge(candidate, graph, replace(GOOD, **changes)), ["A note."], ["hall"]
    )


def test_a_better_candidate_is_deployed_with_its_report(tmp_path):
    store, outcome = attempt(tmp_path)
    assert (store.current(), store.current("hall").name) == (None, outcome.version)
    report = outcome.report.read_text(encoding="utf-8")
    assert report == (store.current("hall") / "report.md").read_text(encoding="utf-8")
    assert "50.0% → 60.0% on 100 samples" in report and "A note." in report and r"a\|\<b\>" in report


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"held_out": Comparison(0.5, 0.5, 100)}, "Better on held-out"),
        ({"held_out": Comparison(0.5, math.nan, 100)}, "Better on held-out"),
        ({"held_out": Comparison.of([Unit(100, 0, 100)] * 2)}, "Better on held-out"),
        ({"held_out": Comparison.of([Unit(100, 0, 90), *[Unit(100, 50, 45)] * 5])}, "Better on held-out"),
        ({"sensors": {"hall": Comparison(0.6, 0.59, 50)}}, "No worse for hall"),
        ({"sensors": {"hall": Comparison(0, 0, 0)}}, "No worse for hall"),
        ({"base": Comparison(0.8, 0.789, 100)}, "Base set"),
        ({"base": Comparison(0.8, 0.794, 100), "base_lost_before": 0.006}, "Base set"),
        ({"factor": 2.01}, "ONNX"),
        ({"latency_budget_s": -1}, "One input"),
    ],
)
def test_each_rule_alone_refuses_and_leaves_a_report(tmp_path, changes, rule):
    store, outcome = attempt(tmp_path, **changes)
    (failed,) = (check for check in outcome.decision.checks if not check.passed)
    assert failed.rule.startswith(rule)
    assert (outcome.version, store.versions()) == (None, [])
    assert "was refused" in outcome.report.read_text(encoding="utf-8")


@pytest.mark.parametrize("groups", [3, 6, 20])
def test_the_interval_supports_a_gain_that_is_not_there_once_in_twenty(groups):
    random = np.random.default_rng(groups)

    def supported(gain):
        right = random.normal([50, 50 + gain], 10, (500, groups, 2)).round()
        return np.mean([Comparison.of([Unit(100, *pair) for pair in each]).least_gain > 0 for each in right])

    assert 0.02 < supported(0) < 0.08
    assert supported(50) > 0.9
