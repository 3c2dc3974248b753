"""radaredge train"""

import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.cli.options import Board, Force, Jobs, Profile
from edge.errors import RadarEdgeError
from edge.files import refuse_inputs_as_outputs

if TYPE_CHECKING:
    from edge import radar
    from trainer.counting.detector.scenes import Kind

commands = typer.Typer()

_SHIPPED: "dict[str, Kind]" = {"shipped": "chirps", "shipped-points": "points"}


def _option(panel: str, text: str, **limits: float) -> typer.models.OptionInfo:
    return typer.Option(help=text, rich_help_panel=panel, **limits)  # type: ignore[call-overload]


@commands.command(rich_help_panel="Models")
def train(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    labels: Annotated[
        Path | None, typer.Argument(metavar="[LABELS.csv]", help="Recordings and their counts.")
    ] = None,
    simulate: Annotated[
        list[Path] | None,
        _option(
            "Data",
            "Simulate rooms for this recording's or config's profile, or 'shipped' or 'shipped-points'.",
        ),
    ] = None,
    scenes: Annotated[
        int | None, _option("Data", "Rooms to simulate: 1000, or 10000 for 'shipped'.", min=1, max=10**7)
    ] = None,
    profile: Profile = None,
    board: Board = None,
    start: Annotated[
        Path | None, _option("Network", "Fine-tune this model instead of the shipped one.")
    ] = None,
    network: Annotated[
        Literal["compact", "two-branch"] | None,
        _option("Network", "Start from a fresh network of this kind."),
    ] = None,
    width: Annotated[
        int | None, _option("Network", "Start from a fresh network this wide.", min=1, max=512)
    ] = None,
    lar: Annotated[
        Literal["plain", "circular"] | None,
        _option("Method", "Add the LAR loss, with this distance of labels."),
    ] = None,
    stability: Annotated[bool, _option("Method", "Add the two stability losses.")] = False,
    augment: Annotated[bool, _option("Method", "Flip, shift and vary the inputs.")] = True,
    pairs: Annotated[
        int,
        _option(
            "Schedule", "A batch has 8 examples for each; for two-branch, 2 of each count.", min=1, max=512
        ),
    ] = 4,
    epochs: Annotated[
        int | None, _option("Schedule", "The most epochs: 12, or 46 for 'shipped'.", min=1)
    ] = None,
    steps: Annotated[
        int | None, _option("Schedule", "Batches an epoch; by default, set by the data.", min=1)
    ] = None,
    patience: Annotated[int, _option("Schedule", "Stop after this many epochs without a gain.", min=1)] = 6,
    learning_rate: Annotated[
        float | None, _option("Schedule", "At its peak: 0.002, or 0.004 for a fresh network.", min=0, max=1)
    ] = None,
    max_minutes: Annotated[
        float | None, _option("Schedule", "Fit the training into this time.", min=0.01)
    ] = None,
    seed: Annotated[int, _option("Schedule", "For weights, batches and rooms.", min=0, max=10**6)] = 0,
    jobs: Jobs = None,
    force: Force = False,
) -> None:
    """Train a counting model on labelled recordings, on simulated rooms, or on both."""
    if not labels and not simulate:
        raise RadarEdgeError("There is nothing to train on. Give LABELS.csv, --simulate PATH, or both.")
    if start and (network or width):
        raise RadarEdgeError(
            "--start continues a network, and --network and --width make a new one. Drop one."
        )

    from edge.counting import SHIPPED_MODEL
    from edge.recordings.inputs import recording_files
    from edge.recordings.labels import read_labels
    from edge.runtime.store import refuse_model_overwrite
    from trainer.counting.data.recorded import recorded_spans

    refuse_model_overwrite(out, force)
    rows = read_labels(labels) if labels else []
    kinds = [_SHIPPED[str(path)] for path in simulate or [] if str(path) in _SHIPPED and not path.exists()]
    paths = [path for path in simulate or [] if str(path) not in _SHIPPED or path.exists()]
    read = recording_files({*(row.recording for row in rows), *paths}, profile, board)
    refuse_inputs_as_outputs([out], [start or SHIPPED_MODEL, labels], read)
    spans = recorded_spans(rows, profile, board)
    simulated = [_profile_of(path, profile, board) for path in paths]

    from trainer.counting.learning.losses import Losses
    from trainer.counting.workflows.train import TrainingData, TrainingPlan, rebuild_shipped, train_model
    from trainer.distributed import rank

    if rank():
        logging.getLogger("trainer").setLevel(logging.ERROR)
    plan = TrainingPlan(
        start=start,
        network=network,
        width=width,
        losses=Losses(lar, stability),
        augment=augment,
        pairs=pairs,
        epochs=epochs or TrainingPlan.epochs,
        steps_per_epoch=steps,
        patience=patience,
        learning_rate=learning_rate,
        max_seconds=60 * (max_minutes or math.inf),
        seed=seed,
    )
    changed = spans, paths, start, width, lar, stability, steps, learning_rate, network == "two-branch"
    if len(kinds) == 1 and augment and not any(changed):
        card = rebuild_shipped(kinds[0], out, scenes, epochs, plan, jobs)
    else:
        card = train_model(
            TrainingData(spans, simulated, scenes or 1000).with_shipped(kinds), plan, out, jobs
        )
    if card:
        accuracy = card.scores.get("validation_accuracy")
        note = "" if accuracy is None else f" On validation data, {accuracy:.1%} of its counts are exact."
        print(f"Wrote {out}.{note}")


def _profile_of(path: Path, profile: Path | None, board: str | None) -> "radar.Profile":
    from edge.recordings import open_recording, read_profile
    from edge.recordings.board_config import is_board_config, locate_config

    if is_board_config(locate_config(path)):
        return read_profile(path, board)
    return open_recording(path, profile, board).profile
