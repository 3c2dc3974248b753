import copy
import json
import re
import shutil

import msgspec
import numpy as np
import pytest
import torch
from scipy.special import logit

from benchmarks.sar_scenes import sea_with_ships, write_coco
from edge.errors import RadarEdgeError
from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from edge.sar import SHIPPED_MODEL, Scene
from edge.sar.evaluate.scoring import Matches, score_detections
from edge.sar.scanning.detections import Detections
from trainer.sar.data.atlas import Example
from trainer.sar.feedback import comparison
from trainer.sar.feedback import rounds as feedback
from trainer.sar.feedback.comparison import cross_validate
from trainer.sar.feedback.rounds import FeedbackSettings, feed_back
from trainer.sar.feedback.selection import METHODS, ScannedScene, scan_examples, select_windows, window_truth
from trainer.sar.model.draws import detector_of
from trainer.sar.novelty import adapted
from trainer.sar.settings import settings_for
from trainer.sar.training import load_trained, new_network
from trainer.sar.validation import match_examples, share_gain


def scene(seed, labelled=True):
    pixels, boxes = sea_with_ships(104, 200, 1, seed)
    boxes = boxes[: int(labelled)]
    return Example((pixels / pixels.mean()).astype(np.float32), boxes, np.ones(len(boxes), int), str(seed))


def flags(text):
    return np.array([[letter == "x" for letter in text]])


def test_the_least_uncertain_errors_of_each_kind_are_chosen():
    epistemic = np.array([[1e-9, 1e-3, 1e-12, 1e-2, 1e-4, 1e-12, 1e-12, 1e-12]])
    judged = ScannedScene(None, flags("xxx....."), flags("...xxx.x"), flags("..xxx.x."), epistemic)
    confident, random, everything = (select_windows([judged], way, 0.5, 0)[0] for way in METHODS)
    np.testing.assert_array_equal(confident, flags("x...x..."))
    assert ((random & judged.target).sum(), (random & judged.clutter).sum(), random.sum()) == (1, 1, 2)
    assert everything.all()


def test_a_window_is_a_target_by_its_centre_and_clutter_only_if_it_touches_no_box():
    example = Example(None, np.array([[85.0, 5, 97, 15]]), np.ones(1, int), "")
    target, near = window_truth(example, (1, 9), settings_for("compact").details(("clutter", "ship")))
    np.testing.assert_array_equal(target, flags("....x...."))
    np.testing.assert_array_equal(near, flags("...xxx..."))


def test_feedback_raises_the_doubt_in_false_alarms_and_leaves_the_first_model_alone():
    network = load_trained(None).network
    before = {name: value.clone() for name, value in network.state_dict().items()}
    examples = [scene(seed, labelled=False) for seed in range(3)]
    judged = scan_examples(network, examples)
    tuned = feed_back(
        network, judged, "confident", FeedbackSettings(confident_share=1, rounds=2, steps=20, batch_size=2)
    )
    for example in examples:
        first, second = (detector_of(one).scan(Scene.of(example.amplitude), 0.01) for one in (network, tuned))
        assert 1 - second.detections.scores[0] > 2 * (1 - first.detections.scores[0])
    assert all(torch.equal(value, before[name]) for name, value in network.state_dict().items())


@pytest.mark.parametrize("kind", ["compact", "paper"])
def test_cross_validation_never_trains_on_a_scene_that_it_scores(kind, monkeypatch):
    network = new_network(settings_for(kind, width=1, draws=2).details(("clutter", "ship"))).eval()
    examples, rounds = [scene(seed) for seed in range(4)], []
    fit, match = feedback.fit, comparison.match_examples

    def spy_on_selection(scenes, *rest):
        rounds.append({one.example.sha256 for one in scenes})
        return select_windows(scenes, *rest)

    def spy_on_fit(model, objective, schedule):
        assert schedule.learning_rate == network.details.learning_rate / feedback.LEARNING_RATE_DIVISOR
        return fit(model, objective, schedule)

    def spy_on_scoring(detector, held_out):
        assert not set().union(*rounds) & {one.sha256 for one in held_out}
        rounds.clear()
        return match(detector, held_out)

    monkeypatch.setattr(feedback, "select_windows", spy_on_selection)
    monkeypatch.setattr(feedback, "fit", spy_on_fit)
    monkeypatch.setattr(comparison, "match_examples", spy_on_scoring)
    pooled = cross_validate(
        network, scan_examples(network, examples), examples, 2, FeedbackSettings(rounds=2, steps=1)
    )
    assert {name: len(matches) for name, matches in pooled.items()} == dict.fromkeys(["before", *METHODS], 4)


def loosen_boxes(labels):
    """As another team would label: with a wide margin around each ship."""
    data = json.loads(labels.read_text())
    for note in data["annotations"]:
        x, y, width, height = note["bbox"]
        note["bbox"] = [x - 0.3 * width, y - 0.3 * height, 1.6 * width, 1.6 * height]
    labels.write_text(json.dumps(data))
    return labels


def test_the_gate_deploys_a_model_that_learned_the_new_labels(sar, tmp_path):
    site, base = (
        loosen_boxes(write_coco(tmp_path / name, count, seed))
        for name, count, seed in [("site", 15, 0), ("base", 4, 50)]
    )
    options = ["--method", "all", "--folds", 0, "--rounds", 1, "--steps", 30, "--batch-size", 2]
    output = sar("feedback", site, "--store", tmp_path / "store", "--base", base, *options)
    assert "Deployed 0001" in output
    card = read_card(ModelStore(tmp_path / "store").current())
    # Three of the 15 scenes were kept for the gate.
    assert len(card.training_data_sha256) == len(read_card(SHIPPED_MODEL).training_data_sha256) + 12
    assert card.scores == {"base_lost": 0}


def test_the_gate_refuses_a_model_that_is_no_better_and_counts_what_earlier_runs_lost(sar, tmp_path):
    serving = shutil.copytree(SHIPPED_MODEL, tmp_path / "serving")
    write_card(serving, msgspec.structs.replace(read_card(serving), scores={"base_lost": 0.011}))
    site, base = write_coco(tmp_path / "site", 4), write_coco(tmp_path / "base", 2, 50)
    options = ["--model", serving, "--folds", 2, "--rounds", 1, "--steps", 1, "--batch-size", 1]
    output = sar("feedback", site, "--store", tmp_path / "store", "--base", base, *options)
    assert re.search(r"Better on held-out groups \|[^|]*\| \*\*fail", output)
    assert "100.0% → 100.0% on 2 samples, after 1.1 lost in earlier runs | **fail**" in output
    assert "| Before feedback | 4 of 4 | 0 |" in output
    assert output.count("(control)") == 2
    assert "The gate refused" in output
    assert ModelStore(tmp_path / "store").current() is None
    with pytest.raises(RadarEdgeError, match="--base"):
        sar("feedback", site, "--store", tmp_path / "store")


def test_out_needs_no_store_and_learns_from_every_scene(sar, tmp_path):
    options = ["--folds", 0, "--rounds", 1, "--steps", 1, "--batch-size", 1]
    sar("feedback", write_coco(tmp_path / "site", 2), "--out", tmp_path / "tuned", *options)
    before, after = (set(read_card(one).training_data_sha256) for one in (SHIPPED_MODEL, tmp_path / "tuned"))
    assert len(after - before) == 2


def test_the_gate_never_takes_fed_back_scenes_as_its_base(sar, tmp_path):
    site = write_coco(tmp_path / "site", 4)
    with pytest.raises(RadarEdgeError, match="Every --base scene is also fed back"):
        sar("feedback", site, "--store", tmp_path / "store", "--base", site)


def test_scores_are_raised_until_the_old_targets_are_found_again():
    original, examples = load_trained(None).network.with_novelty(None), [scene(seed) for seed in range(3)]
    timid = copy.deepcopy(original)

    def found(network):
        return score_detections(match_examples(detector_of(network), examples), 0.5).hits

    scores = [detector_of(original).scan(Scene.of(one.amplitude)).detections.scores[0] for one in examples]
    timid.calibration[1] -= float(logit(min(scores))) + 1
    assert found(timid) < found(original) == 3
    share_gain(timid, *(match_examples(detector_of(one), examples) for one in (original, timid)))
    assert found(timid) == 3


def test_a_gain_is_shared_between_hits_and_false_alarms():
    def matches(hits, alarms):
        scores = np.array([*hits, *alarms])
        found = Detections(np.zeros((len(scores), 4)), np.ones(len(scores), int), scores, scores, scores)
        return [Matches(found, np.r_[range(len(hits)), [-1] * len(alarms)].astype(int), np.ones(4, int))]

    network = new_network(settings_for("detector", width=1).details(("clutter", "ship")))
    hits, alarms = np.array([0.9, 0.45, 0.3, 0.02]), np.array([0.35, 0.15, 0.1])
    share_gain(network, matches([0.9, 0.8], [0.7, 0.6]), matches(hits, alarms))
    kept = [(logit(scores) + network.calibration[1].item() >= 0).sum() for scores in (hits, alarms)]
    assert kept == [3, 1]


def test_scenes_that_are_fed_back_become_familiar():
    def novelty(network):
        return detector_of(network).scan(Scene.of(on_land(99).amplitude)).novelty[0]

    def on_land(seed):
        example = scene(seed)
        x0, y0, x1, _ = example.boxes[0].astype(int)
        example.amplitude[: y0 + 4, x0:x1] *= 0.3
        return example

    network = load_trained(None).network
    assert novelty(network) > 0.5 > novelty(adapted(network, [on_land(seed) for seed in range(6)], 30))
