"""Checks a model's weights file without torch. Serving never reads it, but every later training does."""

from pathlib import Path

import msgspec

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime.card import WEIGHTS_FILE, ModelCard

_LENGTH_BYTES = 8


class _Tensor(msgspec.Struct):
    data_offsets: tuple[int, int] = (0, 0)  # the header's entry of metadata has none


def check_weights(folder: Path, card: ModelCard) -> None:
    """Cards of release 0.1.0 have no checksum for the weights, so only their length is checked."""
    path = folder / WEIGHTS_FILE
    if not path.exists():
        return
    if not (sha256_of(path) == card.weights_sha256 if card.weights_sha256 else _has_stated_length(path)):
        raise RadarEdgeError(f"{path} is damaged or cut off. Deploy a whole copy of the model's folder.")


def _has_stated_length(path: Path) -> bool:
    """A safetensors file is its header's length, a JSON header, and the tensors that it lists."""
    content = path.read_bytes()
    data_start = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    try:
        tensors = msgspec.json.decode(content[_LENGTH_BYTES:data_start], type=dict[str, _Tensor])
        return data_start + max(tensor.data_offsets[1] for tensor in tensors.values()) == len(content)
    except (ValueError, RecursionError):
        return False
