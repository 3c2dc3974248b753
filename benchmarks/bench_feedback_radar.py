"""What each weighting of errors is worth to the detector, at a site that it gets wrong."""

import numpy as np
from scipy.stats import t as student

from benchmarks.feedback_sites import METHOD, TEST_SITES
from benchmarks.harness import Report, Table, verdict
from edge.counting import load_counting_model
from trainer.counting.data.split import split
from trainer.counting.data.takes import simulated_takes, takes_of
from trainer.counting.detector.folders import load_detector
from trainer.counting.learning.adapting import AdaptingData, Tuning, adapt
from trainer.counting.learning.candidate import series_for
from trainer.counting.learning.tracking import accuracy, detected
from trainer.counting.learning.weighting import WEIGHTINGS

SEEDS, REPLAYED_SCENES = 5, 240
SITE = TEST_SITES[3]


def run() -> Report:
    start = load_detector(load_counting_model().for_profile(SITE.profile).folder)
    labelled, fresh = SITE.labelled(), takes_of(SITE.fresh())
    replayed = simulated_takes(series_for([SITE.profile], 7), range(REPLAYED_SCENES), None)
    scores = np.zeros((len(WEIGHTINGS), SEEDS))
    for seed in range(SEEDS):
        parts = split(labelled, seed, tested=False)
        material = AdaptingData(takes_of(parts.training), takes_of(parts.validation), replayed)
        for row, method in enumerate(WEIGHTINGS):
            model = adapt(start, material, Tuning([method], seed=seed))[0].model
            scores[row, seed] = 100 * accuracy(detected(model.network, fresh), model.tracker)
    gains = scores - scores[WEIGHTINGS.index("equal")]
    margins = student.ppf(0.975, SEEDS - 1) * gains.std(axis=1, ddof=1) / SEEDS**0.5
    rows = [
        (method, f"{score.mean():.1f}", f"{gain.mean():+.1f} ± {margin:.1f}")
        for method, score, gain, margin in zip(WEIGHTINGS, scores, gains, margins, strict=True)
    ]
    return Report(
        "Feedback: SHAP weights on radar",
        [
            f"{METHOD} The site is “{SITE}”. Every weighting gets `retrain`'s rounds and the same split, for "
            f"each of {SEEDS} seeds. ± is a 95% interval over seeds.",
            Table(["Weighting", "Exact, %", "Gain over equal weights"], rows),
            f"{verdict('The paper’s 3 points', gains.mean(axis=1).max() >= 3)}.",
        ],
    )
