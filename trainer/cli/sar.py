import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.cli import options, sar_options
from edge.errors import RadarEdgeError

if TYPE_CHECKING:
    from edge.sar import ReadOptions
    from edge.sar.labels import Labelled

log = logging.getLogger(__name__)

commands = typer.Typer(name="sar")

_NETWORK, _SCHEDULE = "Network", "Schedule"

Seed = Annotated[int, typer.Option(min=0, max=2**31, help="Seeds the split, the training and the draws.")]


@commands.command()
@sar_options.reads_scenes
def train(
    data: sar_options.Data,
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    images: sar_options.Images = None,
    name: Annotated[str, typer.Option(help="The model's name in its card and results.")] = "",
    description: Annotated[str, typer.Option(help="A line for the card, such as the data's credit.")] = "",
    network: Annotated[
        Literal["detector", "compact", "paper"] | None,
        typer.Option(show_default="detector for boxes, compact for chips", rich_help_panel=_NETWORK),
    ] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="The plain CNN twin.", rich_help_panel=_NETWORK)
    ] = False,
    width: Annotated[
        int | None, typer.Option(min=1, max=128, help="The first layer's channels.", rich_help_panel=_NETWORK)
    ] = None,
    window: Annotated[int | None, typer.Option(min=1, show_default="60 px", rich_help_panel=_NETWORK)] = None,
    step: Annotated[int | None, typer.Option(min=1, show_default="20 px", rich_help_panel=_NETWORK)] = None,
    draws: Annotated[
        int, typer.Option(min=2, max=100, help="Monte Carlo draws.", rich_help_panel=_NETWORK)
    ] = 20,
    epochs: Annotated[int | None, typer.Option(min=1, rich_help_panel=_SCHEDULE)] = None,
    batch_size: Annotated[int | None, typer.Option(min=2, max=4096, rich_help_panel=_SCHEDULE)] = None,
    learning_rate: Annotated[float | None, typer.Option(min=1e-8, max=1, rich_help_panel=_SCHEDULE)] = None,
    patience: Annotated[
        int | None,
        typer.Option(min=1, help="Stop after this many epochs of no gain.", rich_help_panel=_SCHEDULE),
    ] = None,
    max_seconds: Annotated[
        float | None, typer.Option(min=1, help="Fit the schedule into this time.", rich_help_panel=_SCHEDULE)
    ] = None,
    trials: Annotated[
        int,
        typer.Option(min=1, help="Search hyper-parameters over this many runs.", rich_help_panel=_SCHEDULE),
    ] = 1,
    seed: Seed = 0,
    force: options.Force = False,
    *,
    read: "ReadOptions",
) -> None:
    """Train a Bayesian CNN on chips, or on scenes with boxes."""
    from edge.sar.labels import read_labelled

    items = read_labelled(data, images)
    _check_out(out, force, items)

    from trainer.checkpoint import checkpoint_beside
    from trainer.sar import training
    from trainer.sar.data.corpus import class_names, read_examples
    from trainer.sar.model.networks import check_geometry
    from trainer.sar.settings import settings_for

    shape = {"bayesian": not plain, "width": width, "window_px": window, "step_px": step, "draws": draws}
    schedule = {
        "epochs": epochs,
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "patience": patience,
    }
    kind = network or ("compact" if items[0].is_chip else "detector")
    settings = settings_for(
        kind, **shape, **schedule, max_seconds=max_seconds, seed=seed, pixel_m=read.pixel_m
    )
    classes = class_names(items)
    check_geometry(settings.details(classes))
    examples = read_examples(items, settings.details(classes), read)
    labels = [(example.sha256, example.boxes.tolist(), example.classes.tolist()) for example in examples]
    checkpoint = checkpoint_beside(out, (labels, (settings, read)))
    if trials > 1:
        from trainer.sar.search import search

        trained = search(examples, classes, settings, trials)
    else:
        trained = training.train(examples, classes, settings, checkpoint)
    card = replace(trained, name=name, description=description).export(out)
    checkpoint.unlink(missing_ok=True)
    typer.echo(f"Saved {card.identity} in {out}")
    for title, value in card.scores.items():
        typer.echo(f"  {title.replace('_', ' ')}: {value:.4g}")


@commands.command()
@sar_options.reads_scenes
def feedback(
    data: Annotated[list[Path], typer.Argument(help="The new scenes' COCO, VOC or YOLO labels.")],
    out: Annotated[Path | None, typer.Option(help="Write the fed-back model to this folder.")] = None,
    store: Annotated[
        Path | None, typer.Option(help="Deploy it in this store, if it passes the gate.")
    ] = None,
    base: Annotated[
        list[Path] | None, typer.Option(help="Labelled scenes on which it must stay good. For --store.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(help="The model to start from.", show_default="the store's, or the shipped one"),
    ] = None,
    images: sar_options.Images = None,
    method: Annotated[
        Literal["confident", "random", "all"], typer.Option(help="Which windows to feed back.")
    ] = "confident",
    folds: Annotated[int, typer.Option(min=0, help="Compare the methods over these folds; 0 skips it.")] = 3,
    rounds: Annotated[
        int | None, typer.Option(min=1, help="Times to scan, and train on errors.", show_default="3")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(min=1, help="Training steps a round.", show_default="80")
    ] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, max=4096)] = None,
    seed: Seed = 0,
    force: options.Force = False,
    *,
    read: "ReadOptions",
) -> None:
    """Train further on a model's confident errors, and compare that with two controls."""
    from edge.runtime import ModelStore, model_folder
    from edge.sar import SHIPPED_MODEL
    from edge.sar.labels import read_labelled

    if not (out or store or folds):
        raise RadarEdgeError("There is nothing to do. Give --out, --store or --folds.")
    if bool(store) != bool(base):
        raise RadarEdgeError(
            "The gate needs both --store and --base, the scenes that the model must not forget."
        )
    items, base_items = read_labelled(data, images), read_labelled(base, images) if base else []
    if any(item.is_chip for item in items + base_items):
        raise RadarEdgeError("Feedback needs scenes with boxes, not chips. Give COCO, VOC or YOLO labels.")
    if out:
        _check_out(out, force, items + base_items, [store, model or SHIPPED_MODEL])
    current = ModelStore(store).current() if store else None
    start = model_folder(model) if model else current or SHIPPED_MODEL

    from trainer.sar.data.corpus import read_examples
    from trainer.sar.feedback import release
    from trainer.sar.feedback.comparison import cross_validate, methods_table
    from trainer.sar.feedback.rounds import fed_back_model, feedback_settings
    from trainer.sar.feedback.selection import scan_examples
    from trainer.sar.training import load_trained, split_examples

    first = load_trained(start)
    settings = feedback_settings(
        first.network.details, rounds=rounds, steps=steps, batch_size=batch_size, seed=seed
    )
    examples, base_examples = (
        read_examples(some, first.network.details, read) for some in (items, base_items)
    )
    fed_back = {example.sha256 for example in examples}
    base_examples = [example for example in base_examples if example.sha256 not in fed_back]
    if store and not base_examples:
        raise RadarEdgeError("Every --base scene is also fed back, so none can show forgetting. Give others.")
    # A gain only counts on scenes that neither model trained on.
    known = set(first.sha256) | set(load_trained(current).sha256 if current else ())
    new = [example for example in examples if example.sha256 not in known]
    if len(new) < len(examples):
        log.warning(
            "The model was trained on %d of these scenes, so none of those is scored.",
            len(examples) - len(new),
        )
    held_out = split_examples(new, release.GATE_SHARE, seed)[1] if store else []
    logging.getLogger("trainer.loop").setLevel(logging.WARNING)
    scenes, notes = scan_examples(first.network, examples), []
    if folds:
        table = methods_table(cross_validate(first.network, scenes, new, folds, settings))
        notes = [f"Cross-validated by scene, in {folds} folds:", table]
        typer.echo("\n\n".join(notes))
    if not (out or store):
        return
    candidate = fed_back_model(first, scenes, held_out, method, settings)
    if out:
        typer.echo(f"Saved {candidate.export(out).identity} in {out}")
    if store:
        trial = release.GateScenes(current or start, held_out, base_examples, notes)
        outcome = release.release_candidate(candidate, trial, ModelStore(store), current)
        typer.echo(f"\n{outcome.decision.markdown()}\n")
        verdict = f"Deployed {outcome.version}" if outcome.version else "The gate refused the model"
        typer.echo(f"{verdict}. The report is {outcome.report}")


@commands.command()
@sar_options.reads_scenes
def familiarise(
    data: Annotated[
        list[Path], typer.Argument(help="The labels of the scenes that the model was trained on.")
    ],
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    model: sar_options.Model = None,
    images: sar_options.Images = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Training steps.", show_default="3000")] = None,
    force: options.Force = False,
    *,
    read: "ReadOptions",
) -> None:
    """Copy a detector, and teach the copy which scenes are unfamiliar. `train` does this itself."""
    import msgspec

    from edge.runtime import model_folder
    from edge.sar import SHIPPED_MODEL
    from edge.sar.labels import read_labelled

    items, source = read_labelled(data, images), model_folder(model or SHIPPED_MODEL)
    _check_out(out, force, items, [model, source])

    from trainer.sar import training
    from trainer.sar.data.corpus import read_examples
    from trainer.sar.settings import SarSettings

    first = training.load_trained(source)
    details = first.network.details
    if not details.regresses_boxes:
        raise RadarEdgeError(f"{source} is a window classifier, and only a detector can judge novelty.")
    first.network.details = details = msgspec.structs.replace(
        details, restores_amplitude=True, pixel_m=read.pixel_m or details.pixel_m
    )
    trained = training.familiarise(
        first, read_examples(items, details, read), steps or SarSettings.novelty_steps
    )
    typer.echo(f"Saved {trained.export(out).identity} in {out}")


def _check_out(out: Path, force: bool, items: "list[Labelled]", models: Sequence[Path | None] = ()) -> None:
    from edge.files import refuse_inputs_as_outputs
    from edge.runtime.store import is_model, refuse_model_overwrite

    if is_model(out):
        refuse_inputs_as_outputs(
            [out], models, (path for item in items for path in (item.image, item.source))
        )
    refuse_model_overwrite(out, force)
