"""An explanation as a picture of the floor: the echoes, the network's map and the SHAP values."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.counting.evidence.grid import AZIMUTH_AXIS, AZIMUTH_CELLS, RANGE_AXIS_M, RANGE_CELLS, RANGE_STEP_M
from edge.counting.tracking.detections import Detection
from edge.files import atomic_file
from trainer.counting.explain.attribution import Explanation

_RANGE_EDGES_M = ((np.arange(RANGE_CELLS + 1) - 0.5) * RANGE_STEP_M).clip(0)
_AZIMUTH_EDGES = np.linspace(-1, 1, AZIMUTH_CELLS + 1)


def draw(explanation: Explanation) -> Figure:
    """Draw the explanation's panels. Without an angle, each range is a ring."""
    panels: list[tuple[str, Any, str, str]] = [
        ("Echoes in this step", explanation.echoes, "Greys", "Level"),
        ("Where the network sees people", explanation.people_map, "Greens", "People in a cell"),
        ("SHAP: what made the count", explanation.shap, "RdBu_r", "People added (red) or taken away (blue)"),
    ]
    shown = [panel for panel in panels if panel[1] is not None]
    figure = Figure((5.5 * len(shown), 4.6), layout="constrained")
    x_m, y_m = np.array([[_place_m(explanation, r, a) for a in _AZIMUTH_EDGES] for r in _RANGE_EDGES_M]).T
    for axes, (title, values, colours, unit) in zip(figure.subplots(1, len(shown)), shown, strict=True):
        values = values if explanation.has_angle else np.broadcast_to(values.sum(axis=0), values.shape)
        limit = max(float(abs(values).max()), 0.01)
        mesh = axes.pcolormesh(
            x_m, y_m, values, cmap=colours, vmin=-limit * (colours == "RdBu_r"), vmax=limit
        )
        figure.colorbar(mesh, ax=axes, label=unit, location="bottom", shrink=0.8)
        axes.set(title=title, xlabel="x (m)", ylabel="y (m)", aspect="equal")
        _draw_people(axes, explanation)
    figure.suptitle(f"{explanation.title}: {_counts(explanation)}", parse_math=False)
    return figure


def save(explanation: Explanation, path: Path) -> None:
    with atomic_file(path) as scratch:
        draw(explanation).savefig(scratch, dpi=100)


def summary(explanation: Explanation) -> str:
    shap, expected = explanation.shap, explanation.expected
    column, cell = np.unravel_index(shap.argmax(), shap.shape)
    where = f"{RANGE_AXIS_M[cell]:.2f} m"
    if explanation.has_angle:
        where = "x = {:.2f} m, y = {:.2f} m".format(
            *_place_m(explanation, RANGE_AXIS_M[cell], AZIMUTH_AXIS[column])
        )
    return (
        f"{_counts(explanation).capitalize()}. The network now expects {expected:.2f} people; "
        "the reported count also rests on earlier steps.\n"
        f"The echoes at {where} add the most. SHAP values sum to {shap.sum():+.2f}; "
        f"exact ones would to {expected - explanation.expected_in_silence:+.2f}."
    )


def _counts(explanation: Explanation) -> str:
    reported = explanation.reported
    said = f"unknown ({reported.reason})" if reported.count is None else reported.count
    return f"reported {said}" + ("" if explanation.truth is None else f", true {explanation.truth}")


def _place_m(explanation: Explanation, range_m: float, azimuth: float) -> tuple[float, float]:
    return explanation.floor.place_m(Detection(range_m, azimuth, 1.0), None)


def _draw_people(axes: Axes, explanation: Explanation) -> None:
    mount = explanation.floor.mount
    axes.plot(mount.x_m, mount.y_m, "k^")
    for person in explanation.reported.people or ():
        place_m = (
            _place_m(explanation, person.range_m, 0.0)
            if person.x_m is None
            else (person.x_m, person.y_m or 0)
        )
        axes.plot(*place_m, "o", markersize=16, markerfacecolor="none", markeredgecolor="C1")
        axes.annotate(str(person.id), place_m, (9, 9), textcoords="offset points", color="C1")
