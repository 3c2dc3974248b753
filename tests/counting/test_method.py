import math

import pytest
import torch
from torch.nn import functional

from trainer.counting.learning.losses import Losses, lar_loss
from trainer.counting.two_branch.fitting import augmented
from trainer.counting.two_branch.network import TwoBranchNetwork


def test_the_flip_leaves_zero_speed_in_place_and_the_shift_the_nearest_cells():
    torch.manual_seed(0)
    maps = augmented((10 * torch.arange(4)[:, None] + torch.arange(6)).expand(64, 1, 4, 6))
    assert {tuple(each) for each in (maps[:, 0, :, 0] // 10).tolist()} == {(0, 1, 2, 3), (0, 3, 2, 1)}
    assert {tuple(each) for each in maps[:, 0, 0].tolist()} == {
        (*range(shift), *range(6 - shift)) for shift in range(4)
    }


@pytest.mark.parametrize("distance", ["plain", "circular"])
def test_lar_matches_its_formula_on_a_paired_batch(distance):
    embeddings = torch.randn((18, 4), generator=torch.Generator().manual_seed(0))
    counts = torch.arange(9).repeat(2)

    def delta(a, n):
        apart = abs(int(counts[a] - counts[n]))
        return apart if distance == "plain" else min(apart, 9 - apart)

    expected = []
    for a, anchor in enumerate(embeddings):
        positive = anchor @ embeddings[(a + 9) % 18]
        terms = [
            math.exp(math.log(delta(a, n)) * anchor @ embeddings[n] - positive)
            for n in range(18)
            if delta(a, n)
        ]
        expected.append(math.log(1 + sum(terms)) + 0.002 * float(anchor @ anchor))
    assert lar_loss(embeddings, counts, distance).tolist() == pytest.approx(expected, rel=1e-4)


def test_without_noise_the_stability_losses_add_only_the_entropy(monkeypatch):
    monkeypatch.setattr("trainer.precision.fast_dtype", lambda device: torch.float32)
    network = TwoBranchNetwork((4, 8, 16), width=2).eval()
    inputs, counts = torch.randn((6, 4, 8, 16)), torch.arange(6) // 2

    def extra(noise):
        monkeypatch.setattr("trainer.counting.learning.losses._NOISE_STD", noise)
        return Losses(stability=True).run(
            network.outputs,
            inputs,
            counts,
            lambda noisy, clean: functional.cross_entropy(noisy, clean.softmax(1)),
        )[1]

    entropy = torch.distributions.Categorical(logits=network(inputs)).entropy().mean()
    torch.testing.assert_close(extra(0), entropy)
    assert extra(10) > entropy


def test_at_full_width_the_two_branch_network_ends_in_8_by_8_by_1024():
    with torch.device("meta"):
        network, shapes = TwoBranchNetwork((12, 64, 64), width=128), []
        network.cross[-1].register_forward_hook(lambda module, inputs, output: shapes.append(output.shape))
        logits, embedding = network.outputs(torch.zeros((2, 12, 64, 64)))
    assert (shapes, embedding.shape, logits.shape) == ([(2, 1024, 8, 8)], (2, 32), (2, 9))
