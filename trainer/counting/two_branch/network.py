"""The two-branch network, to and from a model folder."""

from pathlib import Path

import msgspec
import torch
from jaxtyping import Float
from torch import Tensor, nn

from edge.counting.classifier.tracker import CLASSES
from edge.counting.coverage import Envelope
from edge.counting.details import RAW_RECIPE, TASK, ClassifierDetails
from edge.counting.model import CLASSIFIER_OUTPUT, GRAPH_INPUT
from edge.runtime import ModelCard
from trainer.export import Graph, export_model

TWO_BRANCH = "two-branch"

_DEFAULT_WIDTH, _EMBEDDING_SIZE = 64, 32

RawMaps = Float[Tensor, "batch channel doppler range"]


class TwoBranchNetwork(nn.Module):
    """A macro and a micro branch of 5 × 5 blocks, which a 2 × 2 cross-convolution joins after each block.

    At width 128 the last map has 1024 channels.
    """

    def __init__(self, input_shape: tuple[int, ...], width: int | None = None) -> None:
        super().__init__()
        self.input_shape, self.width = input_shape, width or _DEFAULT_WIDTH
        widths = [self.width, 2 * self.width, 4 * self.width]
        stages = list(zip([input_shape[0] // 2, *widths], widths, strict=False))
        self.macro, self.micro = (
            nn.ModuleList(
                nn.Sequential(_block(inputs, outputs, 5), nn.MaxPool2d(2, ceil_mode=True))
                for inputs, outputs in stages
            )
            for _ in range(2)
        )
        self.cross = nn.ModuleList(
            nn.Sequential(nn.ZeroPad2d((0, 1, 0, 1)), _block(2 * width, 2 * width, 2)) for width in widths
        )
        self.embed = nn.Sequential(nn.Linear(2 * widths[-1], 128), nn.ReLU(), nn.Linear(128, _EMBEDDING_SIZE))
        self.classify = nn.Linear(_EMBEDDING_SIZE, CLASSES)

    def outputs(self, maps: RawMaps) -> tuple[Float[Tensor, "batch count"], Float[Tensor, "batch embedding"]]:
        for macro_block, micro_block, cross in zip(self.macro, self.micro, self.cross, strict=True):
            half = maps.shape[1] // 2
            maps = cross(torch.cat([macro_block(maps[:, :half]), micro_block(maps[:, half:])], dim=1))
        embedding = self.embed(maps.mean((2, 3))).float()
        return self.classify(embedding).float(), embedding

    def forward(self, maps: RawMaps) -> Float[Tensor, "batch count"]:
        return self.outputs(maps)[0]


def save_two_branch(
    network: TwoBranchNetwork, covers: list[Envelope], folder: Path, **facts: object
) -> ModelCard:
    """Replace `folder` with the model. `facts` are further fields of its card."""
    details = msgspec.to_builtins(ClassifierDetails(covers=covers, network=TWO_BRANCH, width=network.width))
    card = ModelCard(name=folder.resolve().name, task=TASK, recipe=RAW_RECIPE, details=details, **facts)  # type: ignore[arg-type]
    examples = torch.rand((4, *network.input_shape), generator=torch.Generator().manual_seed(0))
    return export_model(Graph(network, {GRAPH_INPUT: examples}, [CLASSIFIER_OUTPUT]), network, card, folder)


def _block(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=(kernel - 1) // 2, bias=False)
    convolution.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())
