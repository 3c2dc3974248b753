"""How a calibrated model did on held-out takes, and whether it may replace the current ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from rich.table import Table
from rich.text import Text

from edge.counting.classifier.tracker import CountTrackerSettings
from trainer.counting.data.pool import Pool
from trainer.counting.model.networks import CountingNetwork
from trainer.counting.model.tracking import Opinions, opinions_on, track

# Synthesised crowds favour the model that trained on their kind, so they excuse no loss on real frames.
MAX_RECORDED_LOSS = 0.02
# With nothing to beat, a model must still tell an empty room from one person.
MIN_RECORDED_ACCURACY = 0.7


class Rates(NamedTuple):
    exact: float
    within_one: float
    steps: int


@dataclass(frozen=True)
class Score:
    """Reported counts, by true count."""

    recorded: Mapping[int, Rates]
    synthesised: Mapping[int, Rates]

    def summary(self) -> dict[str, float]:
        """Every count weighs the same."""
        recorded, synthesised = (
            [each.exact for each in part.values()] for part in (self.recorded, self.synthesised)
        )
        means = {"recorded": recorded, "synthesised": synthesised, "overall": recorded + synthesised}
        return {f"held_out_{name}": round(float(np.mean(values)), 4) for name, values in means.items()}


class HeldOutOpinions(NamedTuple):
    recorded: Sequence[Opinions]
    synthesised: Sequence[Opinions]


@dataclass(frozen=True)
class HeldOut:
    recorded: Pool
    synthesised: Pool

    def opinions(self, network: CountingNetwork) -> HeldOutOpinions:
        return HeldOutOpinions(opinions_on(network, self.recorded), opinions_on(network, self.synthesised))

    def score(self, opinions: HeldOutOpinions, tracker: CountTrackerSettings) -> Score:
        """Takes are short, so the wait at start-up, which a sensor pays once, is left out."""
        tracker = msgspec.structs.replace(tracker, settle_s=0.0)
        return Score(
            _rates(opinions.recorded, tracker, least=0), _rates(opinions.synthesised, tracker, least=2)
        )


@dataclass(frozen=True)
class Calibration:
    """`cut` has the counts held out by time, for want of a second group. `flattered` rivals saw this data."""

    candidate: Score
    rivals: Mapping[str, Score]
    cut: Sequence[int]
    flattered: Sequence[str]

    def refusals(self) -> list[str]:
        recorded, _, overall = self.candidate.summary().values()
        reasons = []
        if recorded < MIN_RECORDED_ACCURACY:
            reasons.append(f"it gets only {recorded:.1%} of the recorded counts right")
        for name, rival in self.rivals.items():
            rival_recorded, _, rival_overall = rival.summary().values()
            if overall <= rival_overall:
                reasons.append(f"it does not beat {name} ({overall:.1%} against {rival_overall:.1%})")
            elif recorded < rival_recorded - MAX_RECORDED_LOSS:
                reasons.append(
                    f"it is worse than {name} on recorded frames "
                    f"({recorded:.1%} against {rival_recorded:.1%})"
                )
        return reasons

    def table(self) -> Table:
        scores = [*self.rivals.values(), self.candidate]
        table = Table("People", "Frames are", "Steps", title="Held-out counts: exact (within one)")
        for name in (*self.rivals, "calibrated"):
            table.add_column(Text(name), overflow="fold", justify="right")
        for kind in ("recorded", "synthesised"):
            for count, own in getattr(self.candidate, kind).items():
                rates = [getattr(score, kind)[count] for score in scores]
                cells = [f"{each.exact:.0%} ({each.within_one:.0%})" for each in rates]
                table.add_row(str(count), kind, str(own.steps), *cells)
            table.add_section()
        table.add_row("mean", "", "", *(f"{score.summary()['held_out_overall']:.1%}" for score in scores))
        return table

    def notes(self) -> list[str]:
        notes = [
            "The synthesised rows rest on sums of the held-out person, not on real crowds, and flatter the "
            "calibrated model. Check it on real ones with `radaredge evaluate`."
        ]
        if self.cut:
            notes.append(
                f"No group of {' or of '.join(map(str, self.cut))} people could be spared, so the last "
                "frames were held out, which flatters the model. Separate recordings make a fairer test."
            )
        return notes + [
            f"Some of this data trained {name}, which flatters it and any model that started from it."
            for name in self.flattered
        ]


def _rates(runs: Sequence[Opinions], tracker: CountTrackerSettings, least: int) -> dict[int, Rates]:
    truth, counts, _ = track(runs, tracker)
    errors = {
        int(count): np.abs(counts - truth)[truth == count] for count in np.unique(truth) if count >= least
    }
    return {
        count: Rates(float(np.mean(own == 0)), float(np.mean(own <= 1)), len(own))
        for count, own in errors.items()
    }
