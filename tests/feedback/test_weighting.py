import numpy as np
import pytest
import torch
from torch import nn

from trainer.feedback import Weighting, error_weights, shap_maps
from trainer.feedback.weighting import MAX_WEIGHT, masked_difference


@pytest.fixture
def case():
    """A small nonlinear classifier, inputs, two classes for each, and a background."""
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(2, 4, 2), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3)).eval()
    inputs = 2 * torch.randn(3, 2, 3, 3)
    predicted = model(inputs).argmax(1)
    return model, inputs, torch.stack([predicted, (predicted + 1) % 3], dim=1), torch.randn(8, 2, 3, 3)


def weights(model, inputs, labels, background, method, mean_extra=None):
    batches = zip(inputs.split(2), labels.split(2), strict=True)
    return error_weights(model, batches, background, Weighting(method, mean_extra)).numpy()


def test_maps_add_up_to_the_output_less_the_backgrounds(case, monkeypatch):
    monkeypatch.setattr("trainer.feedback.attribution._CPU_PASS_VALUES", 18 * 1500)  # several passes
    model, inputs, classes, background = case
    expected = (model(inputs) - model(background).mean(0)).gather(1, classes).detach()
    assert expected.abs().max() > 0.3
    assert torch.allclose(shap_maps(*case, 4000).sum((2, 3, 4)), expected, atol=0.03)


def test_maps_agree_with_the_shap_package(case):
    shap = pytest.importorskip("shap")
    model, inputs, classes, background = case
    explainer = shap.GradientExplainer(model, background, batch_size=1000)
    theirs = explainer.shap_values(inputs, nsamples=2000, rseed=1)
    theirs = np.stack(
        [np.moveaxis(maps[..., wanted], -1, 0) for maps, wanted in zip(theirs, classes, strict=True)]
    )
    assert np.linalg.norm(shap_maps(*case, 2000).numpy() - theirs) < 0.07 * np.linalg.norm(theirs)


def test_maps_are_seeded_and_leave_the_global_generators_alone(case):
    before = np.random.get_state()[1].copy(), torch.get_rng_state()
    assert torch.equal(shap_maps(*case, 8, seed=1), shap_maps(*case, 8, seed=1))
    assert not torch.equal(shap_maps(*case, 8, seed=1), shap_maps(*case, 8, seed=2))
    assert np.array_equal(np.random.get_state()[1], before[0]) and torch.equal(
        torch.get_rng_state(), before[1]
    )


def test_the_localised_fast_path_equals_the_sum_over_the_maps(case):
    model, inputs, classes, background = case
    maps = shap_maps(lambda x: model(x).softmax(1), *case[1:], 4000)
    by_maps = (maps[:, 0] - maps[:, 1]).sum((1, 2, 3)).clamp(min=0)
    assert by_maps.max() > 0.05
    assert weights(model, inputs, classes[:, 1], background, "localised") == pytest.approx(
        1 + by_maps, abs=0.01
    )


def test_the_masked_difference_by_hand():
    predicted = torch.tensor([[[4.0, 2, -9], [-1, -1, 0], [0, 5, 0]]])
    true = torch.tensor([[[1.0, -1, 9], [7, 7, 7], [1, 1, 1]]])
    assert masked_difference(predicted, true).tolist() == [(3 + 3) / 2 + 0 + 4]


def test_each_weighting_by_hand():
    """The inputs are the probabilities, so an input's SHAP value is its distance from the background."""
    inputs, background = torch.tensor([[0.6, 0.1, 0.3], [0.2, 0.5, 0.3]]), torch.tensor([[0.3, 0.3, 0.4]])
    case = torch.log, inputs, torch.tensor([1, 2]), background
    assert weights(*case, "equal", 3).tolist() == [1, 1]
    assert weights(*case, "probability") == pytest.approx([1.5, 1.2])
    assert weights(*case, "localised") == pytest.approx([1.5, 1.3])
    assert weights(*case, "localised", 2) == pytest.approx([3.5, 2.5])
    assert weights(*case, "uniform") == pytest.approx([1.4, 1.4])
    assert weights(*case, "masked", 1).mean() == pytest.approx(2)


def test_weights_are_bounded():
    inputs = torch.tensor([[9.0, 0], [1, 0], [torch.inf, 0]])
    labels, background = torch.ones(3, dtype=torch.long), torch.tensor([[5.0, 0]])
    assert weights(nn.Identity(), inputs, labels, background, "localised", 5).tolist() == [MAX_WEIGHT, 1, 1]
