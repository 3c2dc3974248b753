"""A model's ONNX graph: checked against its card, loaded and warmed up."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from edge.errors import RadarEdgeError
from edge.runtime.card import GRAPH_FILE, ModelCard
from edge.runtime.providers import Provider, open_session


class Model:
    """A stateless graph with a batch axis."""

    def __init__(self, folder: Path, card: ModelCard, provider: Provider, threads: int) -> None:
        self.folder = folder
        self.card = card
        path = folder / GRAPH_FILE
        if not path.is_file() or hashlib.sha256(graph := path.read_bytes()).hexdigest() != card.graph_sha256:
            raise RadarEdgeError(
                f"{path} is missing or differs from its card's checksum. Copy the model again."
            )
        try:
            self._session = open_session(graph, provider, threads, card.warm_up_shapes)
        except RadarEdgeError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise RadarEdgeError(f"{path} does not run here: {error}. Export the model again.") from error
        self.provider = self._session.provider

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self._session.run(inputs)
