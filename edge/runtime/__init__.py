"""One ONNX runtime, model card and store, for counting and for SAR."""

from edge.runtime.card import ModelCard, read_card
from edge.runtime.model import Model
from edge.runtime.store import ModelStore, load_model, model_folder

__all__ = ["Model", "ModelCard", "ModelStore", "load_model", "model_folder", "read_card"]
