"""The card that says what a model is, what it reads and what it was trained on."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edge.errors import RadarEdgeError

CARD_VERSION = 1
CARD_FILE = "card.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
# The graph is last, so that a list of checksums that is cut off at a line's end lacks it.
MODEL_FILES = CARD_FILE, WEIGHTS_FILE, GRAPH_FILE

Details = TypeVar("Details")


class ModelCard(msgspec.Struct, frozen=True, kw_only=True):
    """`recipe` names the input code and its version. `details` belong to the task, which decodes them."""

    format_version: int = CARD_VERSION
    name: str
    task: str
    recipe: str
    description: str = ""
    details: dict[str, Any] = {}
    training_data_sha256: list[str] = []
    scores: dict[str, float] = {}
    # The exporter fills in the rest.
    created_utc: str = ""
    graph_sha256: str = ""
    weights_sha256: str = ""
    warm_up_shapes: dict[str, tuple[int, ...]] = {}

    @property
    def identity(self) -> str:
        """Tells two trainings of one name apart, in results and metrics."""
        return f"{self.name}-{self.graph_sha256[:8]}"

    def details_as(self, kind: type[Details]) -> Details:
        try:
            return msgspec.convert(self.details, kind)
        except msgspec.ValidationError as error:
            raise RadarEdgeError(
                f"The card of {self.identity} is damaged: {error}. Copy it again."
            ) from error


class _Versioned(msgspec.Struct):
    format_version: int


def read_card(folder: Path) -> ModelCard:
    path = folder / CARD_FILE
    if not path.is_file():
        raise RadarEdgeError(
            f"{folder} is not a model: it has no {CARD_FILE}. Give a model folder or a store."
        )
    text = path.read_bytes()
    try:
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > CARD_VERSION:
            raise RadarEdgeError(
                f"{path} has format {version}, newer than {CARD_VERSION}. Upgrade radaredge."
            )
        return msgspec.json.decode(text, type=ModelCard)
    except (ValueError, RecursionError) as error:
        raise RadarEdgeError(f"{path} is damaged: {error}. Copy the model again.") from error


def write_card(folder: Path, card: ModelCard) -> None:
    (folder / CARD_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(card)) + b"\n")
