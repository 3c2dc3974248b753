"""A detector to and from a model folder."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch

from edge.counting.coverage import Envelope
from edge.counting.details import TASK, DetectorDetails
from edge.counting.evidence.history import Recipe
from edge.counting.model import DETECTOR_OUTPUT, DETECTOR_RECIPES, GRAPH_INPUT, load_counting_model
from edge.counting.tracking.learned_room import LearnedRoom
from edge.counting.tracking.settings import TrackerSettings
from edge.errors import RadarEdgeError
from edge.runtime import ModelCard
from trainer.counting.detector.network import Detector
from trainer.export import Graph, export_model, load_weights

_NETWORK = "u-net"


@dataclass
class TrainableDetector:
    """A network with all that its card says of it. `training_data_sha256` grows with each training."""

    network: Detector
    recipe: Recipe
    covers: list[Envelope]
    tracker: TrackerSettings = field(default_factory=TrackerSettings)
    training_data_sha256: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    room: LearnedRoom | None = None


def load_detector(path: Path) -> TrainableDetector:
    """From a model folder or a store."""
    model = load_counting_model(path, "cpu")
    details = model.details
    if not model.locates or details.network != _NETWORK:
        raise RadarEdgeError(f"{model.folder} holds a {details.network} network, not a detector.")
    network = Detector(model.input_shape[0], details.width).eval()
    load_weights(network, model.folder)
    recipe, hashes = DETECTOR_RECIPES[model.card.recipe], list(model.card.training_data_sha256)
    return TrainableDetector(
        network, recipe, list(details.covers), details.tracker, hashes, room=details.room
    )


def save_detector(model: TrainableDetector, folder: Path, name: str, description: str = "") -> ModelCard:
    """Replace `folder` with the model, its graph checked against torch."""
    network = model.network
    for kernel in (weight for weight in network.parameters() if weight.ndim == 4):
        kernel.data.copy_(kernel.data.half())  # which halves the weights' file
    details = DetectorDetails(
        covers=model.covers, tracker=model.tracker, room=model.room, network=_NETWORK, width=network.width
    )
    card = ModelCard(
        name=name,
        task=TASK,
        recipe=model.recipe.name,
        description=description,
        details=msgspec.to_builtins(details),
        training_data_sha256=sorted(set(model.training_data_sha256)),
        scores=model.scores,
    )
    return export_model(graph_of(model), network, card, folder)


def graph_of(model: TrainableDetector) -> Graph:
    examples = torch.rand((2, *model.recipe.input_shape), generator=torch.Generator().manual_seed(0)) ** 8
    return Graph(model.network, {GRAPH_INPUT: examples}, [DETECTOR_OUTPUT])
