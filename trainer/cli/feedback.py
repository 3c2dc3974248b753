"""radaredge retrain and explain"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.cli import options
from edge.config.site_folders import site_folders
from edge.files import check_picture_name, refuse_inputs_as_outputs, refuse_overwrite

if TYPE_CHECKING:
    from trainer.counting.workflows.retrain import Retraining

commands = typer.Typer()

Seed = Annotated[int, typer.Option(min=0, max=10**6)]
_Method = Literal["best", "equal", "probability", "masked", "localised", "cells"]
_Mode = Literal["regular", "stability"]


@commands.command(rich_help_panel="Models")
def retrain(
    labels: Annotated[
        Path | None,
        typer.Argument(metavar="[LABELS.csv]", help="Recordings and their counts, beside the log."),
    ] = None,
    store: options.Store = None,
    log: options.Log = None,
    config: options.OptionalConfig = None,
    sensor: Annotated[list[str] | None, typer.Option(help="Only for this sensor; may be repeated.")] = None,
    if_new: Annotated[bool, typer.Option("--if-new", help="Do nothing unless labels are new.")] = False,
    weighting: Annotated[_Method, typer.Option(help="How errors weigh; best tries each.")] = "best",
    mode: Annotated[_Mode, typer.Option(help="Stability adds the LAR and noise losses.")] = "regular",
    rounds: Annotated[int, typer.Option(min=1, max=100)] = 3,
    steps: Annotated[int, typer.Option(min=1, max=10**6, help="Batches a round.")] = 120,
    learning_rate: Annotated[float, typer.Option(min=0, max=1, help="At its peak in each round.")] = 5e-4,
    scenes: Annotated[
        int, typer.Option(min=2, max=10**6, help="Simulated scenes to replay and test on.")
    ] = 480,
    latency_ms: Annotated[
        float, typer.Option(min=0, help="The gate's budget for one run of the graph.")
    ] = 5.0,
    seed: Seed = 0,
    profile: options.Profile = None,
    jobs: options.Jobs = None,
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object for each candidate.")] = False,
) -> None:
    """Fine-tune the serving model on a site's labels, and deploy it if it passes the gate."""
    from trainer.counting.workflows.retrain_site import open_site

    site = open_site(site_folders(config, log, store), labels, profile, sensor or ())
    fingerprint = site.fingerprint()
    if if_new and site.was_tried(fingerprint):
        return typer.echo("No new labels.", err=True)

    from trainer.counting.learning.adapting import Tuning
    from trainer.counting.learning.candidate import CandidateSettings
    from trainer.counting.learning.losses import Losses
    from trainer.counting.learning.weighting import WEIGHTINGS
    from trainer.counting.workflows import retrain as retraining

    weightings = WEIGHTINGS if weighting == "best" else [weighting]
    losses = Losses("plain", stability=True) if mode == "stability" else Losses()
    tuning = Tuning(weightings, losses, rounds, steps, learning_rate, seed)
    try:
        for result in retraining.retrain(site, CandidateSettings(tuning, scenes, latency_ms / 1e3, jobs)):
            typer.echo(_as_json(result) if as_json else _as_text(result))
    except retraining.TooFewLabels as reason:
        if not if_new:
            raise
        typer.echo(reason, err=True)
    return site.note_tried(fingerprint)


@commands.command(rich_help_panel="Models")
def explain(
    source: Annotated[str, typer.Argument(help="A recording, a clip's file, or a clip's id in the log.")],
    out: Annotated[Path, typer.Option(help="The picture: .png, .svg or .pdf.")] = Path("explanation.png"),
    at_s: Annotated[float | None, typer.Option(help="The frame's time.", show_default="the last")] = None,
    count: Annotated[
        int | None, typer.Option(min=0, help="The true count.", show_default="a clip's label")
    ] = None,
    model: options.Model = None,
    samples: Annotated[int, typer.Option(min=1, max=10**6, help="Draws behind the SHAP map.")] = 256,
    seed: Seed = 0,
    log: options.Log = None,
    config: options.OptionalConfig = None,
    profile: options.Profile = None,
    force: options.Force = False,
) -> None:
    """Draw on the floor plan which echoes made the count, beside the tracks."""
    check_picture_name(out)
    refuse_overwrite(out, force)

    from edge.counting import load_counting_model
    from edge.recordings.inputs import recording_files
    from trainer.counting.explain.attribution import explain as explain_moment
    from trainer.counting.explain.figure import save, summary
    from trainer.counting.explain.source import find_moment

    site = site_folders(config, log)
    refuse_inputs_as_outputs(
        [out], [config, site.log, site.store, model], recording_files([Path(source)], profile)
    )
    moment = find_moment(source, at_s, site.log, profile)
    truth = moment.label if count is None else count
    serving = load_counting_model(site.model_for(moment.sensor, model), "cpu")
    explanation = explain_moment(serving, moment, truth, samples, seed)
    save(explanation, out)
    typer.echo(summary(explanation))
    if (logged := moment.logged) and logged.count != explanation.reported.count:
        typer.echo(
            f"At the time, serve reported {'unknown' if logged.count is None else logged.count}. "
            "It had seen more than the clip holds, or used another model."
        )
    typer.echo(f"Wrote {out}.")


def _as_text(result: "Retraining") -> str:
    outcome, target = result.outcome, ", ".join(result.sensors) or "the site"
    ending = (
        f"Deployed {outcome.version} for {target}."
        if outcome.version
        else f"Refused: {target} keeps its model."
    )
    return f"{outcome.decision}\n{ending} Report: {outcome.report}"


def _as_json(result: "Retraining") -> str:
    outcome, evidence = result.outcome, result.evidence
    scores = {"held_out": vars(evidence.held_out), "base": evidence.base and vars(evidence.base)}
    failed = [check.rule for check in outcome.decision.checks if not check.passed]
    facts = {"version": outcome.version, "sensors": result.sensors, "report": str(outcome.report)}
    return json.dumps({"deployed": outcome.decision.passed, **facts, **scores, "failed": failed})
