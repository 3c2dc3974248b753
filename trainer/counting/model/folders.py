"""A counting network to and from a model folder."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import torch

from edge.counting.classifier.tracker import CountTrackerSettings
from edge.counting.coverage import Envelope
from edge.counting.details import TASK, ClassifierDetails
from edge.counting.model import CLASSIFIER_OUTPUT, GRAPH_INPUT, load_counting_model
from edge.errors import RadarEdgeError
from edge.runtime import ModelCard
from trainer.counting.model.networks import NETWORKS, CountingNetwork
from trainer.export import Graph, export_model, load_weights


@dataclass
class Trainable:
    """A network with all that its card says of it. `training_data_sha256` grows with each training."""

    network: CountingNetwork
    covers: list[Envelope] = field(default_factory=list)
    tracker: CountTrackerSettings = field(default_factory=CountTrackerSettings)
    training_data_sha256: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)


def load_trainable(path: Path | None = None) -> Trainable:
    """From a model folder or a store; the shipped model by default."""
    model = load_counting_model(path, "cpu")
    details = model.details
    if details.network not in NETWORKS:
        raise RadarEdgeError(
            f"{model.folder} holds a {details.network} network, which needs a newer radaredge."
        )
    network = NETWORKS[details.network](model.input_shape, details.width).eval()
    load_weights(network, model.folder)
    return Trainable(network, list(details.covers), details.tracker, list(model.card.training_data_sha256))


def graph_of(network: CountingNetwork) -> Graph:
    examples = torch.rand((4, *network.input_shape), generator=torch.Generator().manual_seed(0))
    return Graph(network, {GRAPH_INPUT: examples}, [CLASSIFIER_OUTPUT])


def save_trainable(model: Trainable, folder: Path, name: str, description: str = "") -> ModelCard:
    """Replace `folder` with the model, its graph checked against torch."""
    network = model.network
    for kernel in (weight for weight in network.parameters() if weight.ndim == 4):
        kernel.data.copy_(kernel.data.half())  # which halves the weights' file
    details = ClassifierDetails(
        covers=model.covers, tracker=model.tracker, network=network.kind, width=network.width
    )
    card = ModelCard(
        name=name,
        task=TASK,
        recipe=network.recipe,
        description=description,
        details=msgspec.to_builtins(details),
        training_data_sha256=sorted(set(model.training_data_sha256)),
        scores=model.scores,
    )
    return export_model(graph_of(network), network, card, folder)
