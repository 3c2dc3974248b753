"""More crowds for `train`, summed from its recordings of one person. No torch.

A few recordings of two people show a few ways of being two, and a network learns those by heart.
"""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from edge.counting import MAX_COUNT
from trainer.counting.augment.superposition import Crowds
from trainer.counting.data.recorded import LabelledRecording
from trainer.counting.data.runs import Run
from trainer.counting.workflows.calibrate_takes import TooLittleData, session_of

log = logging.getLogger(__name__)

_STEPS_A_SECOND_ALONE, _MOST_STEPS = 80, 30_000


def synthesised_runs(
    recordings: Sequence[LabelledRecording], left_out_groups: Collection[str], seed: int
) -> Iterator[Run]:
    """Counts up to the highest label, for each profile that shows enough of nobody and of one person."""
    for profile in dict.fromkeys(each.recording.profile for each in recordings):
        own = [each for each in recordings if each.recording.profile == profile]
        most = min(MAX_COUNT, max(label.count for each in own for label in each.labels))
        alone = [
            replace(each, labels=labels)
            for each in own
            if (labels := [one for one in each.labels if one.count < 2 and one.group not in left_out_groups])
        ]
        if most < 2 or not alone:
            continue
        try:
            session = session_of(alone)
        except TooLittleData:
            continue
        log.info("Synthesising crowds of up to %d from %.0f s of one person", most, session.seconds(1))
        steps = min(_MOST_STEPS, round(_STEPS_A_SECOND_ALONE * session.seconds(1)))
        yield from Crowds(session).runs(range(most + 1), steps, seed)
