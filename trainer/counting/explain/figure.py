"""An explanation as a picture: the maps on the left, and what in them argues for each count."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edge.counting.classifier.grid import LEVEL_UNIT, MACRO_SPEED_EDGES_M_S, MICRO_SPEED_EDGES_M_S
from edge.counting.classifier.history import PLANES
from edge.counting.evidence.grid import RANGE_AXIS_M, RANGE_CELLS, RANGE_STEP_M
from edge.files import atomic_file
from trainer.counting.explain.attribution import Explanation

_RANGE_EDGES_M = (np.arange(RANGE_CELLS + 1) - 0.5) * RANGE_STEP_M
_DB_PER_LEVEL = LEVEL_UNIT * 10 / np.log(10)
_SPEED_MAPS = {"Macro": MACRO_SPEED_EDGES_M_S, "Micro": MICRO_SPEED_EDGES_M_S}


def draw(explanation: Explanation) -> Figure:
    """A map's SHAP values are summed over the frame and its averages over the past, which share its axes."""
    figure = Figure((14, 8.5), layout="constrained")
    grid = figure.subplots(3, 3, sharex=True, height_ratios=[3, 3, 2])
    planes = [
        [i for i, name in enumerate(PLANES) if name.startswith(f"{kind.lower()}_speed")]
        for kind in _SPEED_MAPS
    ]
    shap = np.stack([explanation.maps[:, some].sum(axis=1) for some in planes])
    for axes, (kind, edges_m_s), some, pair in zip(grid, _SPEED_MAPS.items(), planes, shap, strict=False):
        power_db = explanation.inputs[some[0]] * _DB_PER_LEVEL
        mesh = axes[0].pcolormesh(_RANGE_EDGES_M, edges_m_s, power_db, vmin=0, vmax=max(20, power_db.max()))
        figure.colorbar(mesh, ax=axes[0], label="dB over noise")
        axes[0].set(title=f"{kind} map", ylabel="Speed, away from the radar (m/s)")
        limit = max(float(np.abs(pair).max()), 1e-9)
        for column, values in enumerate(pair):
            mesh = axes[1 + column].pcolormesh(
                _RANGE_EDGES_M, edges_m_s, values, cmap="RdBu_r", vmin=-limit, vmax=limit
            )
            axes[1 + column].set_title(f"{kind} SHAP for {_role(explanation, column)}")
        figure.colorbar(mesh, ax=axes[1:], label="SHAP: red argues for, blue against")
    _draw_totals(grid[2], explanation, planes)
    reported = explanation.reported
    said = f"unknown ({reported.reason})" if reported.count is None else reported.count
    figure.suptitle(f"{explanation.title}: reported {said}", parse_math=False)
    return figure


def save(explanation: Explanation, path: Path) -> None:
    with atomic_file(path) as scratch:
        draw(explanation).savefig(scratch, dpi=100)


def summary(explanation: Explanation) -> str:
    lines = []
    for column, maps in enumerate(explanation.maps):
        by_range = maps.sum(axis=(0, 1))
        lines.append(
            f"{_role(explanation, column)}: most for it at {RANGE_AXIS_M[by_range.argmax()]:.2f} m, "
            f"most against at {RANGE_AXIS_M[by_range.argmin()]:.2f} m. SHAP values sum to {maps.sum():+.2f}; "
            f"exact ones would to {explanation.expected_sums[column]:+.2f}."
        )
    return "\n".join(lines)


def _draw_totals(axes: list[Axes], explanation: Explanation, speed_planes: list[list[int]]) -> None:
    """Everything that the model reads has a range, so this row leaves nothing out."""
    strongest_db = explanation.inputs[[some[0] for some in speed_planes]].max(axis=1) * _DB_PER_LEVEL
    axes[0].plot(RANGE_AXIS_M, strongest_db.T, label=list(_SPEED_MAPS))
    axes[0].set(title="Strongest echo", ylabel="dB over noise")
    drawn = np.isin(np.arange(len(PLANES)), speed_planes)
    for each, maps in zip(axes[1:], explanation.maps, strict=True):
        each.axhline(0, color="0.7", linewidth=0.8)
        each.plot(RANGE_AXIS_M, maps[drawn].sum(axis=(0, 1)), color="C2", label="The maps above")
        each.plot(RANGE_AXIS_M, maps[~drawn].sum(axis=(0, 1)), color="C4", label="Angles and traces")
        each.set_title("SHAP by range")
    axes[2].sharey(axes[1])
    for each in axes:
        each.set(xlabel="Range (m)", xlim=(0, _RANGE_EDGES_M[-1]))
        each.legend()


def _role(explanation: Explanation, column: int) -> str:
    count = explanation.counts[column]
    roles = ["predicted"] * (column == 0) + ["true"] * (count == explanation.truth)
    return f"{count} ({', '.join(roles) or 'runner-up'}, p = {explanation.probabilities[column]:.2f})"
