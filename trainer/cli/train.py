"""radaredge train"""

import logging
import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import Board, Force, Jobs, Profile
from edge.errors import RadarEdgeError
from edge.files import refuse_inputs_as_outputs, refuse_overwrite

commands = typer.Typer()

_MODEL_FILES = {"card.json", "model.onnx", "weights.safetensors", "report.md"}


class Network(StrEnum):
    COMPACT = "compact"
    TWO_BRANCH = "two-branch"


class Lar(StrEnum):
    PLAIN = "plain"
    CIRCULAR = "circular"


def _option(panel: str, text: str, **limits: float) -> typer.models.OptionInfo:
    return typer.Option(help=text, rich_help_panel=panel, **limits)  # type: ignore[call-overload]


def refuse_model_overwrite(out: Path, force: bool) -> None:
    """Even --force replaces only a model, since the whole folder goes."""
    if out.is_file() or (out.is_dir() and {entry.name for entry in out.iterdir()} - _MODEL_FILES):
        raise RadarEdgeError(f"{out} holds something other than a model. Name a new folder with --out.")
    refuse_overwrite(out, force)


@commands.command(rich_help_panel="Models")
def train(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    labels: Annotated[
        Path | None, typer.Argument(metavar="[LABELS.csv]", help="Recordings and their counts.")
    ] = None,
    simulate: Annotated[
        list[Path] | None,
        _option("Data", "Simulate rooms for this recording's or config's profile, or all 'shipped' ones."),
    ] = None,
    scenes: Annotated[int, _option("Data", "How many rooms to simulate.", min=1, max=10**7)] = 1000,
    profile: Profile = None,
    board: Board = None,
    start: Annotated[
        Path | None, _option("Network", "Fine-tune this model instead of the shipped one.")
    ] = None,
    network: Annotated[Network | None, _option("Network", "Start from a fresh network of this kind.")] = None,
    width: Annotated[
        int | None, _option("Network", "Start from a fresh network this wide.", min=1, max=512)
    ] = None,
    lar: Annotated[Lar | None, _option("Method", "Add the LAR loss, with this distance of labels.")] = None,
    stability: Annotated[bool, _option("Method", "Add the two stability losses.")] = False,
    augment: Annotated[bool, _option("Method", "Flip, shift and vary the inputs.")] = True,
    pairs: Annotated[int, _option("Schedule", "Pairs of each count in a batch.", min=1, max=512)] = 4,
    epochs: Annotated[int, _option("Schedule", "The most epochs.", min=1)] = 12,
    steps: Annotated[
        int | None, _option("Schedule", "Batches an epoch; by default, set by the data.", min=1)
    ] = None,
    patience: Annotated[int, _option("Schedule", "Stop after this many epochs without a gain.", min=1)] = 6,
    learning_rate: Annotated[
        float | None, _option("Schedule", "At its peak: 0.003, or 0.008 for a fresh network.", min=0, max=1)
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
    refuse_model_overwrite(out, force)

    from edge.counting import SHIPPED_MODEL
    from edge.recordings.inputs import recording_files
    from edge.recordings.labels import read_labels
    from trainer.counting.data.recorded import open_labelled
    from trainer.counting.data.scenes import families_for

    start = None if network or width else start or SHIPPED_MODEL
    rows = read_labels(labels) if labels else []
    read = {*(row.recording for row in rows), *(simulate or [])}
    refuse_inputs_as_outputs([out], [start, labels], recording_files(read, profile, board))
    recordings = open_labelled(rows, profile, board) if rows else []
    families = [family for path in simulate or [] for family in families_for(path, profile, board)]

    from trainer.counting.model.losses import Losses
    from trainer.counting.workflows.training import Material, Plan, train_model
    from trainer.distributed import rank

    if rank():
        logging.getLogger("trainer").setLevel(logging.ERROR)
    plan = Plan(
        start=start,
        network=(network or Network.COMPACT).value,
        width=width,
        losses=Losses(lar and lar.value, stability),  # type: ignore[arg-type]
        augment=augment,
        pairs=pairs,
        epochs=epochs,
        steps_per_epoch=steps,
        patience=patience,
        learning_rate=learning_rate,
        max_seconds=60 * (max_minutes or math.inf),
        seed=seed,
    )
    model = train_model(Material(recordings, families, scenes), plan, out, jobs)
    if not rank():
        accuracy = model.scores.get("validation_accuracy")
        note = (
            ""
            if accuracy is None
            else f" On validation data, {accuracy:.1%} of its reported counts are exact."
        )
        print(f"Wrote {out}.{note}")
