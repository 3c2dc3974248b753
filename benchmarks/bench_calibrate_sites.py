"""What `calibrate` gains over the shipped model at simulated sites, and what it costs."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.feedback_sites import METHOD, TEST_SITES, HardSite, error_of
from benchmarks.harness import Report, Table, verdict
from edge.counting import SHIPPED_MODEL, load_counting_model
from trainer.counting.workflows.calibrate import calibrate_room, effort_of

# An installer tries more seats than people do in five minutes: ten short takes mimic that.
INSTALLER, TAKE_S = [0] * 2 + [1] * 10, 30.0


def run(sites: Sequence[HardSite] = TEST_SITES) -> Report:
    rows, cuts = [], []
    for site in sites:
        visit = [site.span(50 + index, people, TAKE_S) for index, people in enumerate(INSTALLER)]
        with tempfile.TemporaryDirectory() as scratch:
            folder, fresh, started_s = Path(scratch) / "model", site.fresh(), time.process_time()
            decision = calibrate_room(visit, SHIPPED_MODEL, folder, effort_of(processes=1)).decision
            minutes = (time.process_time() - started_s) / 60
            before = error_of(load_counting_model(), fresh)
            after = error_of(load_counting_model(folder), fresh) if decision.passed else before
        failed = [check.rule for check in decision.checks if not check.passed]
        gate = f"refused: {'; '.join(failed)}" if failed else "written"
        rows.append((site, gate, f"{before:.1%} → {after:.1%}", f"{minutes:.1f}"))
        cuts.append(1 - after / before if before else -after)
    return Report(
        "Calibration: simulated sites",
        [
            f"{METHOD} `calibrate` with its defaults gets a minute of the empty room and five of one person. "
            "The crowds of the test are rendered whole, not summed.",
            Table(["Site", "Gate", "Wrong counts", "CPU minutes"], rows),
            f"The median cut in error is {np.median(cuts):.0%}. "
            f"{verdict('A third', np.median(cuts) >= 1 / 3)}. "
            f"{verdict('None worse', min(cuts) >= 0)}.",
        ],
    )
