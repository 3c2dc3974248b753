"""The data loss of a batch: on whole crops for the detector, and on single windows for the others."""

from dataclasses import dataclass, replace

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from edge.sar.scanning.detections import LOG_SIZE_RANGE
from trainer.sar.data.atlas import Atlas
from trainer.sar.data.crops import Augmentation, Crops, lattice, place_crops, render, spread
from trainer.sar.model.networks import SarNetwork

CROP_PX = 320
# Ships lie at any heading and come at any resolution. Vehicles keep their shadow's side and their size.
SHIP_CHANGES = Augmentation(zoom=1.7, stretch=1.15, gain=2.0, contrast=1.3, speckle=0.3, mirror=True)
CHIP_CHANGES = Augmentation(zoom=1.04, gain=1.5, contrast=1.15, speckle=0.3, turn_rad=0.15)

_AIMED_CROPS, _AIMED_WINDOWS = 0.5, 0.85
CORE_SHARE_OF_SIZE = 0.2
CORE_STEPS = 0.75
RING_RADIUS = 1.6
_FULL_SCORE_IOU = 0.75
_BOX_WEIGHT = 2.0


@dataclass(frozen=True)
class CellLosses:
    """Each window's loss, with the weight that it has in ordinary training."""

    loss: Float[Tensor, "batch cell"]
    weight: Float[Tensor, "batch cell"]
    is_target: Tensor

    def per_target(self) -> Tensor:
        return (self.loss * self.weight).sum() / (self.weight * self.is_target).sum().clamp(min=1)


def batch_loss(network: SarNetwork, atlas: Atlas, batch_size: int, decoy_share: float = 0.0) -> Tensor:
    details = network.details
    if details.regresses_boxes:
        scene, centre = pick_places(atlas, batch_size, _AIMED_CROPS, 0.4 * CROP_PX)
        cells = crop_losses(network, atlas, place_crops(scene, centre, CROP_PX, SHIP_CHANGES))
        return cells.per_target()
    scene, centre = pick_places(atlas, batch_size, _AIMED_WINDOWS, details.step_px / 2)
    crops = place_crops(scene, centre, details.window_px, CHIP_CHANGES)
    # With only one type, a distorted target would still be of that type.
    decoys = round(decoy_share * batch_size) if len(details.classes) > 2 else 0
    cells = window_losses(network, atlas, crops, decoys)
    return (cells.loss * cells.weight).mean()


def crop_losses(network: SarNetwork, atlas: Atlas, crops: Crops) -> CellLosses:
    """Windows near a box's centre are targets, and learn the box. Their score learns how well it fits."""
    step_px, classes = network.details.step_px, len(network.details.classes)
    image = render(atlas, crops, CROP_PX, SHIP_CHANGES)
    output = network(image).flatten(2).transpose(1, 2)
    cell = torch.stack(lattice(CROP_PX // step_px, step_px, atlas.device), -1)
    centre, size = crops.boxes(atlas)
    box_class = atlas.classes[crops.scene] * crops.shows(*centre.unbind(-1))

    core = (size * CORE_SHARE_OF_SIZE).clamp(min=CORE_STEPS * step_px)
    if (count := atlas.most_near_a_crop) < box_class.shape[1]:
        # Far boxes change no loss, and each would be measured against every window.
        gap = (centre.abs() - RING_RADIUS * core).amax(-1).masked_fill(box_class == 0, torch.inf)
        nearby = gap.topk(count, largest=False).indices.sort().values
        rows = torch.arange(len(nearby), device=atlas.device)[:, None]
        centre, size, core, box_class = (values[rows, nearby] for values in (centre, size, core, box_class))
    distances = ((cell[:, :, None] - centre[:, None]) / core[:, None]).square().sum(-1).sqrt()
    distance, nearest = distances.masked_fill(box_class[:, None] == 0, torch.inf).min(-1)
    pick = nearest[..., None].expand(-1, -1, 2)
    centre, size, core = centre.gather(1, pick), size.gather(1, pick), core.gather(1, pick)
    is_target, near = distance <= 1, distance <= RING_RADIUS

    found_centre = cell + output[..., classes : classes + 2] * step_px
    found_size = output[..., classes + 2 :].clamp(*LOG_SIZE_RANGE).exp() * step_px
    overlap, box_loss = _distance_iou(found_centre, found_size, centre, size.clamp(min=1))
    share = is_target * (overlap.detach() / _FULL_SCORE_IOU).clamp(0.2, 1)
    log_p = output[..., :classes].log_softmax(-1)
    log_p_target = log_p.gather(2, box_class.gather(1, nearest)[..., None])[..., 0]
    class_loss = -share * log_p_target - (1 - share) * log_p[..., 0]
    # A long ship covers many windows, and must not outweigh small boats.
    weight = torch.where(near, CORE_STEPS * step_px / (core[..., 0] * core[..., 1]).sqrt(), 1.0)
    weight = torch.where(near & ~is_target, 0.25 * weight, weight)
    return CellLosses(class_loss + _BOX_WEIGHT * near * box_loss, weight, is_target)


def window_losses(network: SarNetwork, atlas: Atlas, crops: Crops, decoys: int = 0) -> CellLosses:
    """A window is a target if a box's centre is within half a step, and clutter if every box is well away."""
    details = network.details
    box_class = atlas.classes[crops.scene]
    offset = (atlas.box_centres[crops.scene] - crops.centre[:, None]).abs()
    distance, nearest = offset.amax(-1).masked_fill(box_class == 0, torch.inf).min(-1)
    is_target = distance <= details.step_px * 0.6
    reach = (atlas.box_sizes[crops.scene] / 2).clamp(min=max(details.step_px, 0.4 * details.window_px))
    is_clutter = ((offset > reach).any(-1) | (box_class == 0)).all(-1)
    label = box_class.gather(1, nearest[:, None]) * is_target[:, None]
    wanted = (label == torch.arange(len(details.classes), device=atlas.device)).float()

    image = render(atlas, crops, details.window_px, CHIP_CHANGES)
    if decoys:
        image, wanted = _with_decoys(atlas, crops, image, wanted, decoys)
    logits = network(image).flatten(1)
    loss, weight = (
        functional.cross_entropy(logits, wanted, reduction="none"),
        (is_target | is_clutter).float(),
    )
    return CellLosses(loss[:, None], weight[:, None], is_target[:, None])


def _with_decoys(
    atlas: Atlas, crops: Crops, image: Tensor, wanted: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Stretch or splice the first targets into decoys: objects whose label is every type equally."""
    size_px = image.shape[-1]
    stretch = ((0.25 + 0.2 * spread(image, 1, 2).abs()) * spread(image, 1, 2).sign()).exp()
    stretched = render(atlas, replace(crops, to_scene=crops.to_scene * stretch), size_px, CHIP_CHANGES)
    x, y = lattice(size_px, 1, atlas.device)
    side = (crops.edge_normal[:, :1] * x + crops.edge_normal[:, 1:] * y > 0).view_as(image)
    spliced = torch.where(side, image, image.roll(1, 0))
    differs = ((wanted * wanted.roll(1, 0)).sum(1) == 0) & (wanted.roll(1, 0)[:, 0] == 0)
    splice = differs & (spread(image) > 0)
    decoy = torch.where(splice[:, None, None, None], spliced, stretched)
    chosen = (torch.arange(len(image), device=atlas.device) < count) & (wanted[:, 0] == 0)
    any_type = functional.pad(torch.ones_like(wanted[:, 1:]), (1, 0)) / (wanted.shape[1] - 1)
    return torch.where(chosen[:, None, None, None], decoy, image), torch.where(
        chosen[:, None], any_type, wanted
    )


def pick_places(
    atlas: Atlas, count: int, aimed_share: float, jitter_px: float
) -> tuple[Int[Tensor, " batch"], Float[Tensor, "batch 2"]]:
    """Near a target for the first of the batch, anywhere for the rest."""
    aimed = max(1, round(count * aimed_share))
    target = torch.randint(len(atlas.target_scenes), (aimed,), device=atlas.device)
    scene = torch.randint(atlas.scene_count, (count - aimed,), device=atlas.device)
    near = atlas.target_centres[target] + spread(target, 2) * jitter_px
    anywhere = atlas.pixels.sizes[scene] * spread(scene, 2).abs()
    return torch.cat([atlas.target_scenes[target], scene]), torch.cat([near, anywhere])


def _distance_iou(
    centre: Tensor, size: Tensor, true_centre: Tensor, true_size: Tensor
) -> tuple[Tensor, Tensor]:
    """IoU, and a loss that still pulls when the boxes do not overlap."""
    low, high = centre - size / 2, centre + size / 2
    true_low, true_high = true_centre - true_size / 2, true_centre + true_size / 2
    shared = (high.minimum(true_high) - low.maximum(true_low)).clamp(min=0)
    shared_area, area, true_area = (sides[..., 0] * sides[..., 1] for sides in (shared, size, true_size))
    overlap = shared_area / (area + true_area - shared_area)
    diagonal = (high.maximum(true_high) - low.minimum(true_low)).square().sum(-1)
    return overlap, 1 - overlap + (centre - true_centre).square().sum(-1) / diagonal
