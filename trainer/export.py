"""The one exporter: a torch module becomes a model folder whose graph is checked against it."""

import copy
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from safetensors.torch import load_file, save_file

from edge.errors import RadarEdgeError
from edge.files import atomic_folder, sha256_of
from edge.runtime import ModelCard, load_model
from edge.runtime.card import GRAPH_FILE, WEIGHTS_FILE, write_card

MAX_EXPORT_ERROR = 1e-4


@dataclass(frozen=True)
class Graph:
    """What runs at the edge. `examples` are float32 inputs in `forward`'s order, in batches of 2 or more.

    The batch axis is always free; `free_axes` lists an input's other axes of any length.
    """

    module: torch.nn.Module
    examples: Mapping[str, torch.Tensor]
    outputs: Sequence[str]
    free_axes: Mapping[str, Sequence[int]] = field(default_factory=dict)


def export_model(graph: Graph, trainable: torch.nn.Module, card: ModelCard, folder: Path) -> ModelCard:
    """Replace `folder` with the graph, the card and `trainable`'s weights for fine-tuning."""
    with atomic_folder(folder) as scratch:
        onnx.save(_to_onnx(graph), scratch / GRAPH_FILE)
        weights = {name: _stored(value) for name, value in trainable.state_dict().items()}
        save_file(weights, scratch / WEIGHTS_FILE)
        (scratch / WEIGHTS_FILE).chmod((scratch / GRAPH_FILE).stat().st_mode)  # was 0600
        card = msgspec.structs.replace(
            card,
            created_utc=datetime.now(UTC).isoformat(timespec="seconds"),
            graph_sha256=sha256_of(scratch / GRAPH_FILE),
            weights_sha256=sha256_of(scratch / WEIGHTS_FILE),
            warm_up_shapes={name: (1, *example.shape[1:]) for name, example in graph.examples.items()},
        )
        write_card(scratch, card)
        if not (error := export_error(graph, scratch, card.task)) <= MAX_EXPORT_ERROR:
            raise RadarEdgeError(
                f"The ONNX graph differs from torch by {error:.1e} (limit {MAX_EXPORT_ERROR:.0e}), so it "
                "was not saved. If training diverged, lower the learning rate."
            )
    return card


def export_error(graph: Graph, folder: Path, task: str) -> float:
    """The largest difference between the folder's graph and torch, relative to outputs that exceed 1."""
    examples = {name: example.cpu() for name, example in graph.examples.items()}
    with torch.no_grad():
        expected = _on_cpu(graph.module)(*examples.values())
    actual = load_model(folder, task, "cpu").run({name: value.numpy() for name, value in examples.items()})
    pairs = zip(graph.outputs, [expected] if torch.is_tensor(expected) else expected, strict=True)
    errors = [
        np.abs(actual[name] - want.numpy()).max() / max(1, want.abs().max().item()) for name, want in pairs
    ]
    return float(np.max(errors))


def load_weights(module: torch.nn.Module, folder: Path) -> None:
    try:
        module.load_state_dict(load_file(folder / WEIGHTS_FILE))
    except Exception as error:  # safetensors' and torch's errors share no base class
        raise RadarEdgeError(
            f"{folder / WEIGHTS_FILE} does not load: {error}. Copy the model again."
        ) from error


def _stored(value: torch.Tensor) -> torch.Tensor:
    """In half precision where that loses nothing."""
    value = value.detach().cpu().contiguous()
    return value.half() if value.is_floating_point() and torch.equal(value.half().float(), value) else value


def _on_cpu(module: torch.nn.Module) -> torch.nn.Module:
    # Tracing a channels-last network with free axes is slow, and gives the same graph.
    return copy.deepcopy(module).cpu().eval().to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]


def _to_onnx(graph: Graph) -> onnx.ModelProto:
    free = [
        dict.fromkeys((0, *graph.free_axes.get(name, ())), torch.export.Dim.DYNAMIC)
        for name in graph.examples
    ]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _on_cpu(graph.module),
            tuple(example.cpu() for example in graph.examples.values()),
            input_names=list(graph.examples),
            output_names=list(graph.outputs),
            dynamic_shapes=tuple(free),
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    # The exporter's annotations hold stack traces, with the paths of the machine that trained.
    body = proto.graph
    for item in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        del item.metadata_props[:]
    return proto
