"""Fixes a Bayesian network's Monte Carlo weight samples (draws), so that it can be exported."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from edge.sar.scanning.detector import Detector
from trainer.export import Graph
from trainer.sar.model.bayes import BayesConv, FeatureMaps, predictive_moments
from trainer.sar.model.networks import SarNetwork

_NOISE_SHIFT = 7919
_GPU_SHAPE_PX = 128
# The prior's standard deviation, in logits. Much more would turn plain ground into candidates.
_UNFAMILIAR_SIGMA = 3.0


class MonteCarloNetwork(nn.Module):
    """Runs the trunk once, and the head once per draw. `outputs` names what `forward` returns.

    The head's posterior is narrow even on input like none that it was fitted to. So the targets' logits get
    one more term: a feature that is zero on familiar input, times a weight that is drawn from its prior,
    since no training data bears on it.
    """

    def __init__(self, network: SarNetwork) -> None:
        super().__init__()
        details = network.details
        network = network.for_inference()
        self.classes = len(details.classes)
        self.outputs = ["probability", "aleatoric", "epistemic", *["box"] * details.regresses_boxes]
        self.outputs += ["novelty"] * details.judges_novelty
        self.trunk, self.novelty = network.trunk, network.novelty
        random = torch.Generator().manual_seed(details.seed)
        self.head = _RepeatedHead(network.head, details.draws, random)
        self.scale, offset = network.calibration.tolist()
        is_target = torch.tensor([0.0] + [1.0] * (self.classes - 1)).view(-1, 1, 1)
        self.offsets = nn.Buffer(offset * is_target)
        # Evenly spaced quantiles, so that a few draws still have the prior's mean and spread.
        weights = _UNFAMILIAR_SIGMA * torch.special.ndtri((torch.arange(details.draws) + 0.5) / details.draws)
        self.novelty_weights = nn.Buffer(weights.view(-1, 1, 1, 1) * is_target)
        self.eval()

    def forward(self, image: FeatureMaps) -> tuple[Tensor, ...]:
        draws = self.head(self.trunk(image))
        logits = draws[:, :, : self.classes] * self.scale + self.offsets
        others = [draws[:, :, self.classes :].mean(1)] if "box" in self.outputs else []
        if self.novelty is not None:
            margin = self.novelty.margin_px
            novelty = self.novelty(image[:, :, margin:-margin, margin:-margin]).sigmoid()
            logits = logits + self.novelty_weights * (2 * novelty - 1).relu()[:, None]
            others.append(novelty[:, 0])
        return *predictive_moments(logits.softmax(2)), *others


def graph_of(network: SarNetwork) -> Graph:
    details, drawn = network.details, MonteCarloNetwork(network)
    extra_px = 2 * details.step_px * details.dense
    shape = (2, 1, details.window_px + extra_px, details.window_px + 2 * extra_px)
    # Speckle, as the model would see it.
    image = (2 * torch.randn(shape, generator=torch.Generator().manual_seed(0)).abs()).log1p()
    return Graph(drawn, {"image": image}, drawn.outputs, {"image": (2, 3)} if details.dense else {})


def detector_of(network: SarNetwork) -> Detector:
    """A detector that gives the exported model's results, but runs in torch on the network's device."""
    details, device = network.details, network.calibration.device
    drawn = MonteCarloNetwork(network).to(device)

    def run(image: np.ndarray) -> dict[str, np.ndarray]:
        rows, columns = ((side - details.window_px) // details.step_px + 1 for side in image.shape[2:])
        maps = torch.from_numpy(image).to(device)
        if maps.is_cuda and rows * columns > 1:
            # cuDNN plans afresh for each shape.
            maps = functional.pad(
                maps, (0, -image.shape[3] % _GPU_SHAPE_PX, 0, -image.shape[2] % _GPU_SHAPE_PX)
            )
        results = [result[..., :rows, :columns].cpu().numpy() for result in drawn(maps)]
        return dict(zip(drawn.outputs, results, strict=True))

    return Detector(run, details)


class _RepeatedHead(nn.Module):
    """One draw after another, which holds far less memory than all at once."""

    def __init__(self, head: nn.Sequential, draws: int, random: torch.Generator) -> None:
        super().__init__()
        self.draws = draws
        self.layers = nn.ModuleList(
            _ShiftedNoise(layer, draws, random) if isinstance(layer, BayesConv) else layer for layer in head
        )

    def forward(self, features: FeatureMaps) -> Float[Tensor, "batch draw channel row column"]:
        results = []
        for draw in range(self.draws):
            maps = features
            for layer in self.layers:
                maps = layer(maps, draw) if isinstance(layer, _ShiftedNoise) else layer(maps)
            results.append(maps)
        return torch.stack(results, 1)


class _ShiftedNoise(nn.Module):
    """Each draw reads one noise vector from another place, so the file holds 3 copies of a layer, not 20."""

    def __init__(self, layer: BayesConv, draws: int, random: torch.Generator) -> None:
        super().__init__()
        (mean, sigma), (bias, bias_sigma) = layer.posterior()
        self.padding = layer.padding
        self.shift = min(_NOISE_SHIFT, mean.numel())
        self.mean, self.sigma = nn.Buffer(mean.detach().contiguous()), nn.Buffer(sigma.contiguous())
        self.noise = nn.Buffer(torch.randn(mean.numel() + draws * self.shift, generator=random))
        self.biases = nn.Buffer(bias + bias_sigma * torch.randn(draws, len(bias), generator=random))

    def forward(self, maps: FeatureMaps, draw: int) -> FeatureMaps:
        noise = self.noise[draw * self.shift : draw * self.shift + self.mean.numel()].view_as(self.mean)
        return functional.conv2d(maps, self.mean + self.sigma * noise, self.biases[draw], 1, self.padding)
