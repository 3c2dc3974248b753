"""Simulated SAR scenes: bright hulls on a speckled sea."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

SEA_LEVEL = 18.0


def sea_with_ships(height: int, width: int, ships: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """8-bit amplitude with no zeros, and the ships' boxes. Ships keep clear of each other and the edges."""
    random = np.random.default_rng(seed)
    amplitude = np.sqrt(random.gamma(2, 0.5, (height, width))) * SEA_LEVEL
    berths = [(x, y) for y in range(50, height - 49, 90) for x in range(50, width - 49, 90)]
    down, across = np.mgrid[-40:40, -40:40] + 0.5
    boxes = []
    for x, y in random.permutation(berths)[:ships] + random.integers(-9, 10, (ships, 2)):
        angle, half_length = random.uniform(0, np.pi), random.uniform(16, 26)
        along = across * np.cos(angle) + down * np.sin(angle)
        abeam = down * np.cos(angle) - across * np.sin(angle)
        radius = np.hypot(along / half_length, abeam / (half_length / 4))
        echo = 260 * np.sqrt(random.gamma(3, 1 / 3, radius.shape)) * np.exp(-(radius**6))
        amplitude[y - 40 : y + 40, x - 40 : x + 40] += echo
        xs, ys = across[radius <= 1.1], down[radius <= 1.1]
        boxes.append([x + xs.min() - 0.5, y + ys.min() - 0.5, x + xs.max() + 0.5, y + ys.max() + 0.5])
    return amplitude.clip(1, 255).astype(np.uint8), np.reshape(boxes, (-1, 4))


def write_coco(folder: Path, count: int, first_seed: int = 0) -> Path:
    """Small scenes of one ship each, and their labels, whose path is returned."""
    folder.mkdir()
    images, annotations = [], []
    for seed in range(first_seed, first_seed + count):
        pixels, boxes = sea_with_ships(104, 200, 1, seed)
        Image.fromarray(pixels).save(folder / f"{seed}.png")
        images.append({"id": seed, "file_name": f"{seed}.png"})
        for box in np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]].tolist():
            annotations.append({"image_id": seed, "category_id": 1, "bbox": box})
    labels = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "ship"}]}
    (folder / "labels.json").write_text(json.dumps(labels))
    return folder / "labels.json"
