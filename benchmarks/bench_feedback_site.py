"""`retrain` on ten labelled minutes at sites that the shipped model gets wrong."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.feedback_sites import METHOD, TEST_SITES, HardSite, error_of
from benchmarks.harness import Report, Table, verdict
from edge.counting import load_counting_model
from edge.runtime import ModelStore
from trainer.counting.learning.adapting import Tuning
from trainer.counting.learning.candidate import CandidateSettings
from trainer.counting.learning.weighting import WEIGHTINGS
from trainer.counting.workflows.retrain import retrain
from trainer.counting.workflows.retrain_site import LabelledSite


def run(sites: Sequence[HardSite] = TEST_SITES) -> Report:
    rows, cuts = [], []
    for site in sites:
        with tempfile.TemporaryDirectory() as folder:
            store, labelled, fresh = ModelStore(Path(folder)), site.labelled(), site.fresh()
            started_s = time.process_time()
            (result,) = retrain(
                LabelledSite(store, labelled), CandidateSettings(Tuning(WEIGHTINGS), processes=1)
            )
            minutes = (time.process_time() - started_s) / 60
            before, after = (error_of(load_counting_model(each), fresh) for each in (None, store.current()))
        failed = [check.rule for check in result.outcome.decision.checks if not check.passed]
        gate = f"refused: {'; '.join(failed)}" if failed else "deployed"
        base = f"{100 * result.evidence.base.gain:+.1f}"
        rows.append((site, gate, f"{before:.1%} → {after:.1%}", base, f"{minutes:.1f}"))
        cuts.append(1 - after / before if before else -after)
    return Report(
        "Feedback: ten labelled minutes on a hard site",
        [
            f"{METHOD} `retrain` with its defaults gets 20 other scenes of 30 s, with their counts.",
            Table(["Site", "Gate", "Wrong counts", "Base set, points", "CPU minutes"], rows),
            f"The median cut in error is {np.median(cuts):.0%}. {verdict('Half', np.median(cuts) >= 0.5)}. "
            f"{verdict('None worse', min(cuts) >= 0)}.",
        ],
    )
