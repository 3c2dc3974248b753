import json

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.sar_scenes import sea_with_ships, write_coco
from edge.errors import RadarEdgeError
from edge.runtime import read_card
from edge.sar import ReadOptions, Scene
from edge.sar.labels import read_labelled
from trainer.sar import search
from trainer.sar.data.atlas import Example
from trainer.sar.data.corpus import class_names, read_examples
from trainer.sar.model.draws import detector_of
from trainer.sar.novelty import familiarised
from trainer.sar.settings import settings_for
from trainer.sar.training import load_trained, train

SHAPES = {"long": (6, 26), "square": (14, 14)}


def field(height, width, targets, seed):
    amplitude = np.random.default_rng(seed).rayleigh(16, (height, width))
    for name, x, y in targets:
        rows, columns = SHAPES[name]
        amplitude[y - rows // 2 : y + rows // 2, x - columns // 2 : x + columns // 2] += 150
    return Image.fromarray(amplitude.clip(1, 255).astype(np.uint8))


def write_chips(folder, count, size=120, first_seed=0):
    for index, name in enumerate(SHAPES):
        (folder / name).mkdir(parents=True)
        for seed in range(first_seed, first_seed + count):
            field(size, size, [(name, size // 2, size // 2)], [seed, index]).save(
                folder / name / f"{seed}.png"
            )
    return folder


def examples_of(path, settings):
    items = read_labelled([path])
    return read_examples(items, settings.details(class_names(items)), ReadOptions()), class_names(items)


def test_chips_train_a_model_that_finds_and_names_targets_in_a_scene(sar, tmp_path):
    model = tmp_path / "model"
    options = ["--width", 4, "--epochs", 12, "--batch-size", 16, "--learning-rate", 0.01, "--name", "shapes"]
    sar("train", write_chips(tmp_path / "chips", 50), "--out", model, *options)
    card = read_card(model)
    assert (card.name, card.details["classes"]) == ("shapes", ["clutter", "long", "square"])
    assert (card.details["window_px"], card.details["step_px"], card.details["draws"]) == (60, 20, 20)
    assert len(card.training_data_sha256) == 100
    assert not list(tmp_path.glob("*.checkpoint"))

    unseen = write_chips(tmp_path / "unseen", 5, first_seed=100)
    assert json.loads(sar("evaluate", unseen, "--model", model, "--json"))["accuracy"] == 1
    field(200, 260, [("long", 63, 55), ("square", 190, 141)], 0).save(tmp_path / "field.png")
    sar("scan", tmp_path / "field.png", "--model", model, "--out", tmp_path / "out", "--undecided-above", 1)
    found = json.loads((tmp_path / "out" / "field.json").read_text())["detections"]
    assert sorted(one["label"] for one in found) == ["long", "square"]
    centres = sorted(np.reshape(one["box"], (2, 2)).mean(0).tolist() for one in found)
    np.testing.assert_allclose(centres, [[63, 55], [190, 141]], atol=10)


def test_a_detector_learns_from_boxes(tmp_path):
    labels, losses = write_coco(tmp_path / "scenes", 10), []
    for epochs in (1, 5):
        settings = settings_for("detector", width=2, epochs=epochs, batch_size=2, learning_rate=0.02)
        losses.append(train(*examples_of(labels, settings), settings).scores["validation_loss"])
    assert losses[1] < 0.8 * losses[0]


def test_familiarising_leaves_most_held_out_targets_familiar_and_the_detector_alone():
    examples = []
    for seed in range(4):
        pixels, boxes = sea_with_ships(290, 380, 12, seed)
        examples.append(
            Example((pixels / pixels.mean()).astype(np.float32), boxes, np.ones(12, int), str(seed))
        )
    first = load_trained(None).network
    network = familiarised(first, examples[:2], examples[2:], steps=3)
    novelty = np.concatenate(
        [detector_of(network).scan(Scene.of(one.amplitude)).novelty for one in examples[2:]]
    )
    assert (len(novelty), (novelty > 0.5).sum()) == (24, 1)
    assert all(map(torch.equal, first.trunk.parameters(), network.trunk.parameters()))
    assert not familiarised(first, examples[:2], examples[3:], steps=3).details.judges_novelty


def test_training_stops_early_when_nothing_improves(tmp_path):
    settings = settings_for("paper", width=1, epochs=200, batch_size=16, patience=1, learning_rate=0.5)
    assert train(*examples_of(write_chips(tmp_path, 4), settings), settings).scores["epochs"] < 50


def test_the_search_keeps_its_best_trial(tmp_path, monkeypatch):
    runs = []
    monkeypatch.setattr(search, "train", lambda *arguments: runs.append(train(*arguments)) or runs[-1])
    settings = settings_for("compact", width=2, epochs=2, batch_size=16)
    best = search.search(*examples_of(write_chips(tmp_path, 4), settings), settings, trials=3)
    rates = [run.network.details.learning_rate for run in runs]
    assert (rates[0], len(set(rates))) == (settings.learning_rate, 3)
    assert best is min(runs, key=lambda run: run.scores["validation_loss"])


def test_unusable_data_and_outputs_are_refused(sar, tmp_path):
    chips = write_chips(tmp_path / "few", 1)
    for arguments, cause in [
        ([chips, "--out", tmp_path / "model"], "too few"),
        ([chips, "--out", tmp_path / "model", "--network", "detector"], "needs scenes with boxes"),
        ([write_chips(tmp_path / "small", 4, size=40), "--out", tmp_path / "model"], "smaller than"),
        ([write_chips(tmp_path / "tight", 4, size=64), "--out", tmp_path / "model"], "folder named clutter"),
        ([chips, "--out", chips, "--force"], "not a model"),
    ]:
        with pytest.raises(RadarEdgeError, match=cause):
            sar("train", *arguments)
