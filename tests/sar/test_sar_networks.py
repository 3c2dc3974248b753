import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from edge.errors import RadarEdgeError
from edge.sar import Detector, Scene, load_sar_model
from edge.sar.model_input import model_input
from edge.sar.scanning.windows import run_by_windows, run_dense
from trainer.sar.data.atlas import Atlas, Example
from trainer.sar.data.crops import Augmentation, Crops, place_crops, render
from trainer.sar.model.bayes import PRIOR_SIGMA, BayesConv, predictive_moments
from trainer.sar.model.draws import detector_of
from trainer.sar.settings import settings_for
from trainer.sar.training import Trained, load_trained, new_network

CLASSES = ("clutter", "tank", "truck")


def uncertain_network(kind, **changes):
    """Untrained, with a posterior wide enough for the draws to disagree."""
    network = new_network(settings_for(kind, width=2, **changes).details(CLASSES)).cpu().eval()
    for name, value in network.named_parameters():
        if name.endswith("rho"):
            value.data.fill_(2.0)
    return network


def speckle(*shape):
    return np.log1p(2 * np.random.default_rng(0).rayleigh(size=shape)).astype(np.float32)


def test_kl_runs_from_posterior_to_prior():
    layer = BayesConv(3, 2, 3)
    expected = sum(kl_divergence(Normal(*pair), Normal(0, PRIOR_SIGMA)).sum() for pair in layer.posterior())
    assert layer.kl().item() == pytest.approx(expected.item(), rel=1e-5)


@torch.no_grad()
def test_local_reparameterisation_has_the_moments_of_sampled_weights():
    torch.manual_seed(0)
    layer = BayesConv(2, 1)
    (weight, sigma), (bias, bias_sigma) = layer.posterior()
    values = torch.tensor([3.0, -4.0]).view(1, 2, 1, 1)
    samples = layer(values.expand(20_000, -1, -1, -1))
    assert samples.mean() == pytest.approx(((weight * values).sum() + bias).item(), abs=1e-3)
    assert samples.var() == pytest.approx((((sigma * values) ** 2).sum() + bias_sigma**2).item(), rel=0.04)


def test_equation_7_by_hand():
    mean, aleatoric, epistemic = predictive_moments(torch.tensor([[[0.9, 0.1], [0.5, 0.5]]]))
    assert mean[0].tolist() == pytest.approx([0.7, 0.3])
    assert (aleatoric.item(), epistemic.item()) == pytest.approx((0.34, 0.08))


@pytest.mark.parametrize("kind", ["compact", "paper"])
@torch.no_grad()
def test_fixed_draws_have_the_statistics_of_fresh_ones(kind):
    network, image = uncertain_network(kind, draws=600), speckle(1, 1, 60, 60)
    fresh = network.head(network.trunk(torch.from_numpy(image)).expand(600, -1, -1, -1)).softmax(1)
    mean, aleatoric, epistemic = predictive_moments(fresh[None])
    fixed = detector_of(network).run(image)
    np.testing.assert_allclose(fixed["probability"], mean, atol=0.03)
    np.testing.assert_allclose(fixed["aleatoric"], aleatoric, rtol=0.05)
    np.testing.assert_allclose(fixed["epistemic"], epistemic, rtol=0.2)


@torch.no_grad()
def test_the_shipped_export_has_the_statistics_of_torch(shipped, sea):
    network = load_trained(None).network.for_inference()
    image = np.pad(model_input(sea[0].astype(np.float32), 20), shipped.details.margin_px)[None, None]
    torch.manual_seed(0)
    scale, offset = network.calibration
    logits = network.head(network.trunk(torch.from_numpy(image)).expand(200, -1, -1, -1))[:, :2] * scale
    margin = network.novelty.margin_px
    novelty = network.novelty(torch.from_numpy(image)[..., margin:-margin, margin:-margin]).sigmoid()[0]
    logits[:, 1] += offset + 3 * torch.randn(200, 1, 1) * (2 * novelty - 1).relu()
    mean, aleatoric, epistemic = (value.numpy() for value in predictive_moments(logits.softmax(1)[None]))
    exported = shipped.run(image)
    np.testing.assert_allclose(exported["probability"], mean, atol=0.08)
    assert exported["aleatoric"].sum() == pytest.approx(aleatoric.sum(), rel=0.2)
    # The variance of 20 draws is itself uncertain by about a third.
    assert 0.4 < exported["epistemic"].sum() / epistemic.sum() < 2.5


@pytest.mark.parametrize(("window", "step"), [(60, 20), (48, 8)])
def test_the_compact_networks_dense_pass_equals_its_windows(window, step):
    network = uncertain_network("compact", window_px=window, step_px=step).train()
    image = speckle(window + 2 * step, window + 3 * step)
    image *= np.linspace(0, 3, image.size, dtype=np.float32).reshape(image.shape)
    with torch.no_grad():
        for _ in range(60):  # fits the norms, without which every window gives the same
            network.trunk(torch.from_numpy(image)[None, None])
        network.head[0].weight *= 10
    detector = detector_of(network)
    dense, by_windows = run_dense(detector.run, image), run_by_windows(detector.run, image, detector.details)
    assert dense["probability"].shape == (3, 3, 4)
    for name, values in dense.items():
        assert np.ptp(values) > 1e-3
        np.testing.assert_allclose(values, by_windows[name], atol=1e-5)


def test_the_papers_network_exports_and_scans_by_windows(tmp_path):
    network = uncertain_network("paper", draws=2)
    Trained(network, [], {}).export(tmp_path / "model")
    scene = Scene.of(speckle(70, 110))
    exported, expected = (
        Detector.of(load_sar_model(tmp_path / "model")).scan(scene),
        detector_of(network).scan(scene),
    )
    assert exported.epistemic.shape == (4, 6)
    assert exported.epistemic.min() > 0
    np.testing.assert_allclose(exported.epistemic, expected.epistemic, atol=1e-5)


@pytest.mark.parametrize("kind", ["compact", "paper"])
def test_a_plain_twin_has_no_epistemic_term(kind):
    outputs = detector_of(uncertain_network(kind, bayesian=False)).run(speckle(2, 1, 60, 60))
    assert not outputs["epistemic"].any()
    assert outputs["aleatoric"].min() > 0


def test_a_window_that_the_strides_do_not_fit_is_refused():
    with pytest.raises(RadarEdgeError, match="multiples of 4"):
        uncertain_network("compact", step_px=30)


def test_training_sees_what_a_scan_sees():
    amplitude = np.random.default_rng(0).uniform(0, 150, (64, 64)).astype(np.float32)
    atlas = Atlas([Example(amplitude, np.empty((0, 4)), np.empty(0, int), "")], torch.device("cpu"))
    crops = Crops(
        torch.tensor([0]), torch.tensor([[40.0, 32]]), torch.eye(2)[None], torch.zeros(1, 2), torch.ones(1, 1)
    )
    expected = model_input(Scene.of(amplitude).read_padded(2, 10, 60, 60), 1)
    np.testing.assert_allclose(render(atlas, crops, 60, Augmentation())[0, 0], expected, atol=1e-3)


def test_boxes_follow_the_augmentation():
    amplitude = np.zeros((90, 120), np.float32)
    amplitude[30:40, 50:80] = 1
    atlas = Atlas(
        [Example(amplitude, np.array([[50.0, 30, 80, 40]]), np.ones(1, int), "")], torch.device("cpu")
    )
    torch.manual_seed(0)
    change = Augmentation(zoom=1.5, stretch=1.2, mirror=True)
    crops = place_crops(torch.zeros(16, dtype=torch.long), torch.tensor([[60.0, 45]] * 16), 128, change)
    crops.edge_distance_px.fill_(999)
    for image, centre, size in zip(render(atlas, crops, 128, change), *crops.boxes(atlas), strict=True):
        lit = image[0].nonzero().flip(1) - 64
        np.testing.assert_allclose(lit.amin(0), (centre - size / 2)[0], atol=1)
        np.testing.assert_allclose(lit.amax(0) + 1, (centre + size / 2)[0], atol=1)
