"""One ONNX runtime, model card and store, for counting and for SAR."""

from edge.runtime.card import ModelCard, read_card
from edge.runtime.model import Model, load_model

__all__ = ["Model", "ModelCard", "load_model", "read_card"]
