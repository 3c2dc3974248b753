import itertools
import math
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from edge.errors import RadarEdgeError
from trainer.loop import Objective, Schedule, fit

SCHEDULE = Schedule(epochs=4, steps_per_epoch=10, learning_rate=0.3, weight_decay=0)


def new_model():
    torch.manual_seed(0)
    return torch.nn.Sequential(torch.nn.Dropout(0.01), torch.nn.Linear(1, 1))


def doubling(model, **others):
    def batches(random):
        while True:
            yield torch.from_numpy(random.normal(size=(16, 1))).float()

    return Objective(batches, lambda x: (model(x) - 2 * x).square().mean(), **others)


def test_it_learns_and_a_seed_repeats_it():
    slopes = []
    for seed in (0, 0, 1):
        model = new_model()
        fit(model, doubling(model), replace(SCHEDULE, seed=seed))
        slopes.append(model[1].weight.item())
    assert slopes[0] == slopes[1] != slopes[2]
    assert slopes[0] == pytest.approx(2, abs=0.2)
    assert not model.training


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    def crash(epochs_done):
        if epochs_done == 2:
            raise KeyboardInterrupt

    unbroken, broken, resumed, prepared = new_model(), new_model(), new_model(), []
    fit(unbroken, doubling(unbroken), SCHEDULE)
    with pytest.raises(KeyboardInterrupt):
        fit(broken, doubling(broken, prepare=crash), SCHEDULE, tmp_path / "checkpoint")
    fit(resumed, doubling(resumed, prepare=prepared.append), SCHEDULE, tmp_path / "checkpoint")
    assert prepared == [2, 3]
    assert resumed[1].weight.item() == unbroken[1].weight.item()


def test_it_stops_early_with_the_best_weights():
    model, scores, slopes = new_model(), iter([0.1, 0.5, 0.4, 0.3, 0.9]), []

    def score():
        slopes.append(model[1].weight.item())
        return next(scores)

    state = fit(model, doubling(model, score=score), replace(SCHEDULE, epochs=9, patience=2))
    assert (state.epochs_done, state.best_epoch, state.best_score) == (4, 2, 0.5)
    assert model[1].weight.item() == slopes[1] != slopes[3]


def test_a_time_budget_ends_an_endless_schedule():
    model = new_model()
    assert (
        fit(model, doubling(model), replace(SCHEDULE, steps_per_epoch=10**9, max_seconds=0.1)).epochs_done
        == 1
    )


def test_divergence_is_an_error():
    model = new_model()
    objective = Objective(lambda _: itertools.repeat(torch.ones(1)), lambda x: model(x).sum() * math.inf)
    with pytest.raises(RadarEdgeError, match="diverged"):
        fit(model, objective, SCHEDULE)


def test_a_foreign_or_damaged_checkpoint_is_refused(tmp_path):
    model, other, path = new_model(), torch.nn.Linear(2, 2), tmp_path / "checkpoint"
    fit(model, doubling(model), SCHEDULE, path)
    with pytest.raises(RadarEdgeError, match="not a checkpoint of this network"):
        fit(other, doubling(other), SCHEDULE, path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(RadarEdgeError, match="Delete it"):
        fit(model, doubling(model), SCHEDULE, path)


TWO_PROCESSES = """
import itertools, os, torch
from trainer.loop import Objective, Schedule, fit
rank = int(os.environ["RANK"])
torch.manual_seed(rank)
model = torch.nn.Linear(1, 1)
model.unused_head = torch.nn.Linear(1, 1)
ones = itertools.repeat(torch.ones(1))
objective = Objective(lambda _: ones, lambda x: (model(x) - 4 * rank).square().sum())
fit(model, objective, Schedule(2, 40, 0.2, weight_decay=0))
print(model(torch.ones(1)).item())
"""


def test_two_processes_share_their_gradients(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    for name, value in {
        "WORLD_SIZE": 2,
        "LOCAL_WORLD_SIZE": 2,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
    }.items():
        monkeypatch.setenv(name, str(value))
    processes = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        processes.append(subprocess.Popen([sys.executable, "-c", TWO_PROCESSES], stdout=subprocess.PIPE))
    first, second = (float(process.communicate(timeout=200)[0]) for process in processes)
    assert first == second == pytest.approx(2, abs=0.1)  # one pulls to 0 and the other to 4
