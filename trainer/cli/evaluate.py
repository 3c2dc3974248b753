"""radaredge evaluate"""

import logging
import os
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import Board, Cluster, Force, Jobs, Profile
from edge.config.site_folders import means_shipped
from edge.files import check_outputs, check_picture_name

commands = typer.Typer()
log = logging.getLogger(__name__)


@commands.command(rich_help_panel="Models")
def evaluate(
    labels: Annotated[Path, typer.Argument(metavar="LABELS.csv", help="Recordings and their counts.")],
    model: Annotated[
        list[Path] | None,
        typer.Option(
            help="A model folder, a store or 'shipped'. Repeat it to compare.", show_default="shipped"
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw confusion and reliability to this file.")] = None,
    profile: Profile = None,
    board: Board = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    force: Force = False,
) -> None:
    """Score counting models on labelled recordings."""
    import msgspec
    from rich.console import Console

    from edge.batch import Workers
    from edge.recordings.inputs import recording_files
    from edge.recordings.labels import read_labels
    from trainer.counting.evaluate.evaluation import evaluate_models
    from trainer.counting.evaluate.report import plot_evaluation, position_lines, score_table

    rows = read_labels(labels)
    if plot:
        check_picture_name(plot)
        read = recording_files({row.recording for row in rows}, profile, board)
        check_outputs([plot], force, [labels, *(model or [])], read)
    paths = [None if means_shipped(path) else path for path in model or []] or [None]
    journal = Path.cwd() if os.access(Path.cwd(), os.W_OK) else None
    evaluation = evaluate_models(rows, paths, Workers(jobs, cluster), profile, journal, board)
    for each in evaluation.models:
        if each.trained_on:
            log.warning(
                "%s was trained on %d of these %d recordings, so its scores are too good. Use others.",
                each.model,
                len(each.trained_on),
                evaluation.recordings,
            )
    if as_json:
        print(msgspec.json.encode(evaluation).decode())
    else:
        Console(width=None if Console().is_terminal else 110).print(score_table(evaluation))
        for line in position_lines(evaluation):
            print(line)
    if plot:
        plot_evaluation(evaluation, plot)
