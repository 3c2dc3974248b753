"""The model of a batch, in a form that can be sent to its workers."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from edge.runtime import Model, read_card
from edge.runtime.providers import Provider
from edge.sar.scanning.detector import load_sar_model


@dataclass(frozen=True)
class ModelChoice:
    """A model folder, which a worker loads once for all its scenes."""

    folder: Path
    provider: Provider = "auto"
    threads: int = 1

    def load(self) -> Model:
        return _load(self, read_card(self.folder).graph_sha256)


@lru_cache(maxsize=1)
def _load(choice: ModelChoice, _graph_sha256: str) -> Model:
    return load_sar_model(choice.folder, choice.provider, choice.threads)
