import subprocess
import sys
from collections import Counter

import pytest
import torch
from torch import nn

from trainer.feedback import Examples, Plan, Weighting, retrain_in_rounds
from trainer.loop import Schedule

# The base (0 to 3) needs only the first feature; 4 and 6 are wrong until the second is learnt.
POINTS = torch.tensor([[-1.0, 0], [1, 0], [-2, 0], [2, 0], [-1, 3], [1, 3], [-3, 9], [-1, 0]])
EXAMPLES = Examples(torch.tensor([0, 1, 0, 1, 1, 1, 1, 0]), POINTS.__getitem__)
BASE, INCREMENTS = torch.arange(4), [torch.tensor([4, 5]), torch.tensor([6, 7])]


@pytest.fixture
def model():
    model = nn.Linear(2, 2, bias=False)
    model.weight.data = torch.tensor([[-1.0, 0], [1, 0]])
    return model


def run(model, **options):
    """The rounds, and how often each example was drawn in the last."""
    drawn = Counter()

    def losses(model, batch):
        drawn.update(batch.tolist())
        return EXAMPLES.cross_entropy(model, batch)

    plan = Plan(Schedule(1, 30, 0.1), batch_size=12, losses=losses, **options)
    rounds = retrain_in_rounds(model, EXAMPLES, BASE, INCREMENTS, plan)
    first = next(rounds)
    drawn.clear()
    return [first, *rounds], drawn


@pytest.mark.parametrize("method", ["equal", "probability", "masked", "localised"])
def test_rounds_add_only_the_errors_and_keep_the_base(model, method):
    rounds, drawn = run(model, weighting=Weighting(method))
    assert [(each.number, each.examined, len(each.weights)) for each in rounds] == [(1, 2, 1), (2, 2, 1)]
    assert drawn == dict.fromkeys([0, 1, 2, 3, 4, 6], 60)
    assert EXAMPLES.right(model, torch.arange(8)).all()


def test_following_the_model_finds_only_the_errors_that_are_left(model):
    rounds, drawn = run(model, follow_model=True, keep_right=True, base_share=1 / 3)
    assert [len(each.weights) for each in rounds] == [1, 0]
    assert drawn == dict.fromkeys(range(4), 30) | dict.fromkeys(range(4, 8), 60)


def test_a_weight_counts_as_that_many_copies():
    """Two examples look alike and disagree, so the best answer is the error's share of the weight."""
    model = nn.Linear(1, 2, bias=False)
    model.weight.data = torch.tensor([[1.0], [0]])
    examples = Examples(torch.tensor([0, 1]), lambda indices: torch.ones(len(indices), 1))
    plan = Plan(Schedule(1, 150, 0.1, weight_decay=0), Weighting("probability", mean_extra=2), batch_size=2)
    list(retrain_in_rounds(model, examples, torch.tensor([0]), [torch.tensor([1])], plan))
    assert model(torch.ones(1)).softmax(0)[1].item() == pytest.approx(3 / 4, abs=0.01)


def test_feedback_knows_nothing_of_radar():
    code = "import sys, trainer.feedback; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"edge.counting", "trainer.counting", "edge.simulation"} & set(loaded)
