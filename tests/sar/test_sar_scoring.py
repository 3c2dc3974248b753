import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from edge.sar.evaluate.scoring import auroc, calibration_error, match, score_detections
from edge.sar.scanning.detections import Detections


def detections(boxes, scores):
    scores = np.array(scores, float)
    return Detections(np.array(boxes, float), np.ones(len(scores), int), scores, 1 - scores, scores)


def test_a_target_is_found_once():
    truth = np.array([[0, 0, 10, 10], [50, 50, 60, 60.0]])
    found = detections(
        [[0, 0, 10, 9], [0, 0, 10, 10], [54, 50, 64, 60], [90, 90, 99, 99]], [0.9, 0.8, 0.7, 0.1]
    )
    by_iou, by_centre = (match(found, truth, np.ones(2, int), flag) for flag in (False, True))
    assert by_iou.truth_index.tolist() == [0, -1, -1, -1]
    assert by_centre.truth_index.tolist() == [0, -1, 1, -1]
    scores = score_detections([by_iou], 0.5)
    assert (scores.hits, scores.false_alarms, scores.precision, scores.recall) == (1, 2, 1 / 3, 0.5)
    assert (scores.ap50, scores.error_auroc) == (pytest.approx(51 / 101), 1)


def test_nothing_to_count_is_none_and_not_zero():
    scores = score_detections([match(Detections.join([]), np.empty((0, 4)), np.empty(0, int), False)], 0.5)
    assert (scores.precision, scores.recall, scores.ap50) == (None, None, None)


def test_calibration_error_and_auroc():
    correct = np.array([True, False, True, True])
    assert calibration_error(np.array([0.95, 0.95, 0.55, 0.55]), correct) == pytest.approx(0.45)
    assert auroc(np.array([3.0, 2, 2, 1]), correct) == 0.5
    assert auroc(np.array([3.0, 2, 2, 4]), correct) == pytest.approx(5 / 6)


def test_ap50_equals_pycocotools():
    random = np.random.default_rng(0)
    matches, notes, results = [], [], []
    for image in range(20):
        true = np.c_[random.uniform(0, 80, (4, 2)), random.uniform(10, 40, (4, 2))]
        guessed = np.abs(np.tile(true, (2, 1)) + random.normal(0, 4, (8, 4)))
        scores = random.random(8)
        corners, guessed_corners = (np.c_[box[:, :2], box[:, :2] + box[:, 2:]] for box in (true, guessed))
        matches.append(match(detections(guessed_corners, scores), corners, np.ones(4, int), False))
        shared = {"image_id": image, "category_id": 1}
        notes += [shared | {"bbox": box, "area": 1, "iscrowd": 0} for box in true.tolist()]
        results += [
            shared | {"bbox": box, "score": score}
            for box, score in zip(guessed.tolist(), scores, strict=True)
        ]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(20)],
        "categories": [{"id": 1}],
        "annotations": [note | {"id": number} for number, note in enumerate(notes, 1)],
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(results), "bbox")
    for stage in (reference.evaluate, reference.accumulate, reference.summarize):
        stage()
    assert 0.1 < reference.stats[1] < 0.9
    assert score_detections(matches, 0.5).ap50 == pytest.approx(reference.stats[1])
