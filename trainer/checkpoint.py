"""Training's progress, in memory and in one safetensors file."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from edge.errors import RadarEdgeError
from edge.files import atomic_file


@dataclass
class TrainingState:
    epochs_done: int = 0
    seconds: float = 0.0
    best_epoch: int = 0
    best_score: float | None = None
    best_weights: dict = field(default_factory=dict)

    def record_epoch(self, model: torch.nn.Module, score: float | None, seconds: float) -> None:
        self.epochs_done += 1
        self.seconds += seconds
        if score is None:
            self.best_epoch = self.epochs_done
        elif self.best_score is None or score >= self.best_score:
            self.best_epoch, self.best_score = self.epochs_done, score
            self.best_weights = {name: value.clone() for name, value in model.state_dict().items()}


def checkpoint_beside(folder: Path, work: object) -> Path:
    """Named after `work`'s repr, so that no other run resumes it."""
    digest = hashlib.sha256(repr(work).encode()).hexdigest()
    return folder.resolve().with_name(f"{folder.resolve().name}.{digest[:8]}.checkpoint")


def save_checkpoint(
    path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer, state: TrainingState
) -> None:
    parts = {"model": model.state_dict(), "best": state.best_weights, **optimiser.state_dict()["state"]}
    tensors = {
        f"{part}/{name}": value.cpu().contiguous()
        for part, values in parts.items()
        for name, value in values.items()
    }
    with atomic_file(path, public=True) as scratch:
        save_file(tensors, scratch, {"state": msgspec.json.encode(replace(state, best_weights={})).decode()})


def load_checkpoint(path: Path, model: torch.nn.Module, optimiser: torch.optim.Optimizer) -> TrainingState:
    parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    try:
        with safe_open(path, "pt") as file:
            state = msgspec.json.decode(file.metadata()["state"], type=TrainingState)
            for key in file.keys():  # noqa: SIM118 (the handle is not iterable)
                part, _, name = key.partition("/")
                parts[part][name] = file.get_tensor(key)
        model.load_state_dict(parts.pop("model"))
    except (SafetensorError, RuntimeError, KeyError, TypeError, msgspec.DecodeError) as error:
        raise RadarEdgeError(
            f"{path} is not a checkpoint of this network. Delete it to start again."
        ) from error
    state.best_weights = parts.pop("best", {})
    moments = {int(index): values for index, values in parts.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": moments})
    return state
