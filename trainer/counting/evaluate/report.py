"""An evaluation as a table and as a picture."""

from pathlib import Path

import numpy as np
from rich.table import Table
from rich.text import Text

from edge.files import atomic_file
from trainer.counting.evaluate.baselines import BASELINE_TITLES
from trainer.counting.evaluate.evaluation import Evaluation
from trainer.counting.evaluate.positions import MATCH_M
from trainer.counting.evaluate.scoring import Scores


def score_table(evaluation: Evaluation) -> Table:
    frames = evaluation.models[0].reported.frames
    table = Table(
        "Model",
        "Count",
        "Exact",
        "Within one",
        "MAE",
        "Unknown",
        "ECE",
        title=f"{frames:,} frames, {evaluation.recordings} recordings, {evaluation.groups} groups",
        caption="Unknown counts as wrong. Brackets: 95% by group. ECE: calibration error.",
    )
    for each in evaluation.models:
        name = Text(each.model + "\n(saw this data)" * bool(each.trained_on), overflow="fold")
        table.add_row(name, "reported", *_cells(each.reported))
        table.add_row("", "per frame", *_cells(each.per_frame), end_section=True)
    if evaluation.energy_baseline:
        table.add_row("energy only", "per frame", *_cells(evaluation.energy_baseline))
    for baseline, scores in evaluation.other_baselines.items():
        table.add_row(BASELINE_TITLES[baseline], "per frame", *_cells(scores)[:-1])
    return table


def position_lines(evaluation: Evaluation) -> list[str]:
    return [
        f"{each.model}, on {found.people:,} labelled positions: F1 {found.f1:.3f} within {MATCH_M} m"
        + ("" if found.median_error_m is None else f", median error {found.median_error_m:.2f} m")
        for each in evaluation.models
        if (found := each.positions)
    ]


def plot_evaluation(evaluation: Evaluation, path: Path) -> None:
    """A row a model: confusion per frame and as reported, then reliability."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(15, 4.6 * len(evaluation.models)), layout="constrained")
    for each, row in zip(
        evaluation.models, figure.subplots(len(evaluation.models), 3, squeeze=False), strict=True
    ):
        row[2].plot([0, 1], [0, 1], color="0.7")
        for axes, kind, scores in zip(
            row, ["per frame", "reported"], [each.per_frame, each.reported], strict=False
        ):
            confusion = np.array(scores.confusion)
            shares = confusion / confusion.sum(axis=1, keepdims=True).clip(1)
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
            for truth, count in np.argwhere(shares >= 0.005):
                share = shares[truth, count]
                axes.text(
                    count, truth, f"{share:.0%}", ha="center", va="center", color="w" if share > 0.5 else "k"
                )
            axes.set_xticks(range(len(shares) + 1), [*map(str, range(len(shares))), "?"])
            axes.set_yticks(range(len(shares)))
            axes.set(xlabel="Count given (? is unknown)", ylabel="True count")
            axes.set_title(f"{each.model}, {kind}: {scores.accuracy:.1%}", parse_math=False)
            frames, hits, confidence = np.array(scores.calibration).T
            used = frames > 0
            row[2].plot(confidence[used] / frames[used], hits[used] / frames[used], "o-", label=kind)
        row[2].set(xlabel="Confidence", ylabel="Share right", title="Reliability")
        row[2].legend()
    with atomic_file(path, public=True) as scratch:
        figure.savefig(scratch)


def _cells(scores: Scores) -> list[str]:
    def with_interval(name: str, style: str, scale: float, unit: str) -> str:
        text = f"{getattr(scores, name) * scale:{style}}{unit}"
        if interval := scores.intervals.get(name):
            text += "\n({}–{})".format(*(f"{end * scale:{style}}" for end in interval))
        return text

    return [
        with_interval("accuracy", ".1f", 100, "%"),
        with_interval("within_one", ".1f", 100, "%"),
        with_interval("mae", ".2f", 1, ""),
        f"{scores.unknown:.1%}",
        f"{scores.calibration_error:.3f}",
    ]
