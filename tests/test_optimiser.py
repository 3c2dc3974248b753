import pytest
import torch

from trainer.loop import Objective, Schedule, fit
from trainer.optimiser import orthogonalised


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_an_orthogonal_step_levels_the_singular_values_and_keeps_the_directions(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=torch.Generator().manual_seed(0)), False)
    result = orthogonalised(left @ torch.logspace(0, -2, 16).diag() @ right).float()
    values = left.T @ result @ right.T
    assert values.diagonal().min() > 0.6 and values.diagonal().max() < 1.3
    assert (values - values.diagonal().diag()).abs().max() < 0.15


def test_orthogonal_training_learns_and_resumes_as_if_never_stopped(tmp_path):
    def train(checkpoint=None, stop_after=None):
        torch.manual_seed(0)
        layer = torch.nn.Conv2d(4, 16, 1)

        def prepare(epochs_done):
            if epochs_done == stop_after:
                raise KeyboardInterrupt

        objective = Objective(
            lambda random: torch.randn(20, 8, 4, 2, 2), lambda x: layer(x).square().mean(), prepare=prepare
        )
        fit(layer, objective, Schedule(4, 20, 0.05, 0, orthogonal=True), checkpoint)
        return layer.weight

    whole = train()
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "checkpoint", stop_after=2)
    assert torch.equal(train(tmp_path / "checkpoint"), whole)
    assert whole.abs().mean() < 0.05  # from 0.25
