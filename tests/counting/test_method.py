"""Networks, losses, augmentation and batches."""

import itertools
import math

import msgspec
import numpy as np
import pytest
import torch

from edge.counting import SensorMemory
from edge.counting.classifier.grid import LEVEL_UNIT
from edge.counting.classifier.history import INPUT_SHAPE, PLANES
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import WALKING, simulate_room
from trainer.counting.augment.ghosts import add_ghosts, ghost_batches
from trainer.counting.augment.transforms import augment_grid, flip_doppler, gate_ranges, shift_range
from trainer.counting.data.batches import Mixing, paired_batches
from trainer.counting.data.pool import Pool
from trainer.counting.data.runs import CODES_PER_LEVEL, runs_of
from trainer.counting.data.scenes import DeskScenes, Scenes, labelled_rdis, simulated_runs
from trainer.counting.model.losses import Losses, density_loss, lar_loss, sample_losses
from trainer.counting.model.networks import CompactNetwork, TwoBranchNetwork

PROFILE = msgspec.structs.replace(REFERENCE_PROFILE, chirps=32, frame_period_s=0.1)


@pytest.fixture(scope="module")
def pool():
    rooms = [simulate_room(PROFILE, 4, people, people, habits=WALKING) for people in range(4)]
    return Pool(run for room in rooms for run in simulated_runs(room))


def test_training_reads_what_serving_reads():
    frames = list(labelled_rdis(simulate_room(PROFILE, 12, 0, 2)))
    frames = frames[:20] + frames[24:]
    memory = SensorMemory(PROFILE, [(1.0, 1.5)])
    served, steps = [], []
    for frame in frames:
        steps.append(memory.advance(frame.rdi, 0.25, locates=False))
        served.append(memory.counter.observe(frame.rdi, steps[-1], "grid-2"))
    trained = Pool(runs_of(PROFILE, frames, excluded_ranges_m=[(1.0, 1.5)])).inputs(np.cumsum(steps) - 1)
    np.testing.assert_allclose(trained, served, atol=0.51 / CODES_PER_LEVEL)


def test_a_pool_keeps_its_steps_as_it_grows(pool):
    runs = simulated_runs(simulate_room(PROFILE, 2, 9, 1))
    growing = Pool(runs)
    before = growing.inputs(growing.labelled)
    growing.add(runs * 5)
    torch.testing.assert_close(growing.inputs(growing.labelled), before.repeat(6, 1, 1, 1))


def test_training_and_validation_scenes_share_no_room():
    series = [Scenes([PROFILE], seed, held_out) for seed in (0, 1) for held_out in (False, True)]
    seeds = [scenes.room(index).site.seed for scenes in series for index in range(20)]
    assert len(set(seeds)) == 80
    assert min(seeds) >= 2**40


def test_a_batch_has_one_pair_of_each_count(pool):
    batch = next(paired_batches(pool, Mixing(pairs=1, augment=False), np.random.default_rng(0)))
    assert sorted(batch.counts.tolist()) == [0, 0, 1, 1, 2, 2, 3, 3]


def test_augmented_labels_agree_with_the_people_left_in_view(pool):
    batches = paired_batches(pool, Mixing(pairs=4, superposed_share=0.8), np.random.default_rng(0))
    for batch in itertools.islice(batches, 5):
        assert batch.inputs.shape == (32, *INPUT_SHAPE)
        assert (batch.density.sum(1) - batch.counts).abs().max() < 0.6


def test_echoes_and_density_shift_together():
    maps, density = torch.zeros((64, *INPUT_SHAPE)), torch.zeros((64, 64))
    maps[:, PLANES.index("macro_speed_0.25s"), 12, 30], density[:, 30] = 2, 1
    maps, density = augment_grid(maps, density, np.random.default_rng(0))
    assert torch.equal(maps[:, 0].amax(1) > 0, density > 0)
    maps = maps[density.any(1)]  # a squeeze can skip a lone cell
    assert len(density.argmax(1).unique()) > 3
    assert set(maps[:, 0].amax(2).argmax(1).tolist()) == {3, 12}


def test_gates_spare_samples_whose_places_are_unknown():
    maps, unknown = torch.ones((200, *INPUT_SHAPE)), torch.full((200, 64), math.nan)
    assert gate_ranges(maps, unknown, np.random.default_rng(0))[0].all()
    assert not gate_ranges(maps, unknown.nan_to_num(), np.random.default_rng(0))[0].all()


@pytest.mark.parametrize(("rows", "expected"), [(4, [0, 3, 2, 1]), (5, [4, 3, 2, 1, 0])])
def test_the_doppler_flip_leaves_zero_speed_in_place(rows, expected):
    assert flip_doppler(torch.arange(rows).view(1, 1, -1, 1)).flatten().tolist() == expected


def test_the_range_shift_leaves_the_nearest_cells_unchanged():
    assert shift_range(torch.arange(6).view(1, 1, 1, 6), torch.tensor([2])).flatten().tolist() == [
        0,
        1,
        0,
        1,
        2,
        3,
    ]


def test_superposition_keeps_the_stronger_echo_of_each_cell(pool):
    steps, added = np.arange(20, 50), np.arange(30, 45)
    now = PLANES.index("macro_speed_0.25s")
    expected = pool.inputs(steps)[:, now]
    expected[:15] = expected[:15].maximum(pool.inputs(added)[:, now])
    torch.testing.assert_close(pool.inputs(steps, added=added)[:, now], expected)


def test_augmentation_never_blurs_an_echo():
    maps = torch.zeros((64, *INPUT_SHAPE))
    maps[..., ::2] = 2
    warped, _ = augment_grid(maps, torch.zeros((64, 64)), np.random.default_rng(0), vary_gain=False)
    assert warped.unique().tolist() == [0, 2]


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
    regular = sample_losses(network, inputs, counts, Losses("plain"))
    entropy = torch.distributions.Categorical(logits=network(inputs)).entropy()
    network.noise_std = 0
    torch.testing.assert_close(
        sample_losses(network, inputs, counts, Losses("plain", True)), regular + entropy
    )
    network.noise_std = 10
    assert (sample_losses(network, inputs, counts, Losses("plain", True)) > regular + entropy).all()


def test_the_density_loss_is_zero_when_right_or_unknown():
    target = torch.tensor([[0.0, 1.0], [0.0, 1.0], [math.nan, math.nan]])
    losses = density_loss(torch.tensor([[0.0, 1.0], [1.0, 0.1], [5.0, 5.0]]), target)
    assert losses.tolist() == pytest.approx([0, 1 + 0.1 - 1 + math.log(10), 0], abs=1e-4)


def test_at_full_width_the_two_branch_network_ends_in_8_by_8_by_1024():
    with torch.device("meta"):
        network, shapes = TwoBranchNetwork((12, 64, 64), width=128), []
        network.cross[-1].register_forward_hook(lambda module, inputs, output: shapes.append(output.shape))
        outputs = network.outputs(torch.zeros((2, 12, 64, 64)))
    assert (shapes, outputs.embedding.shape, outputs.logits.shape) == ([(2, 1024, 8, 8)], (2, 32), (2, 9))


def test_every_weight_of_the_compact_network_learns(pool):
    network = CompactNetwork(INPUT_SHAPE, width=8)
    batch = next(paired_batches(pool, Mixing(pairs=1), np.random.default_rng(0)))
    sample_losses(network, batch.inputs, batch.counts, Losses(), batch.density).mean().backward()
    assert all(weight.grad is not None and weight.grad.any() for weight in network.parameters())


def test_ghosts_lie_behind_the_person_and_are_fainter():
    person, crowd = torch.zeros((2, 32, *INPUT_SHAPE))
    person[..., 6], crowd[..., 20] = 3, 3.5
    haunted = person.clone()
    add_ghosts(haunted, crowd, np.random.default_rng(0))
    assert not haunted[..., :5].any() and torch.equal(haunted[..., 6], person[..., 6])
    assert 0 < haunted[..., 12:].max() < 3 - 10 * math.log(10) / 10 / LEVEL_UNIT + 0.3


def test_desk_batches_keep_their_count_with_and_without_donors(pool):
    desks = Pool(DeskScenes([PROFILE]).runs(0))
    for crowds in (pool, Pool()):
        batch = next(ghost_batches(desks, crowds, 8, np.random.default_rng(0)))
        assert batch.counts.tolist() == [1] * 8
        assert batch.density.sum(1).tolist() == pytest.approx([1] * 8, abs=0.01)
