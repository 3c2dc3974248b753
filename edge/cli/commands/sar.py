from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli import options, sar_options
from edge.errors import RadarEdgeError

if TYPE_CHECKING:
    from edge.runtime.providers import Provider
    from edge.sar import ReadOptions
    from edge.sar.labels import Labelled
    from edge.sar.scanning.model_choice import ModelChoice

commands = typer.Typer(name="sar", help="Find targets in SAR scenes, with uncertainty.", no_args_is_help=True)


@commands.command()
@sar_options.reads_scenes
def scan(
    scenes: Annotated[
        list[Path],
        typer.Argument(
            help="PNG, JPEG, GeoTIFF, SICD or Phoenix files, Sentinel-1 GRD products, or folders of them."
        ),
    ],
    out: Annotated[Path, typer.Option(help="The folder for NAME.json, NAME.csv and the pictures.")],
    model: sar_options.Model = None,
    mask: Annotated[
        Path | None, typer.Option(help="What to keep out: a raster, or polygons.", show_default="the land")
    ] = None,
    keep_land: Annotated[
        bool, typer.Option("--keep-land", help="Do not mask a georeferenced scene's land.")
    ] = False,
    truth: Annotated[
        list[Path] | None, typer.Option(help="COCO, VOC or YOLO labels: colour the boxes green and red.")
    ] = None,
    min_score: sar_options.MinScore = 0.5,
    undecided_above: Annotated[
        float | None, typer.Option(min=0, help="The epistemic threshold.", show_default="the model's")
    ] = None,
    metrics: Annotated[Path | None, typer.Option(help="Write Prometheus metrics to this .prom file.")] = None,
    provider: sar_options.Provider = "auto",
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    force: options.Force = False,
    *,
    read: "ReadOptions",
) -> None:
    """Scan scenes into boxes and an overlay; georeferenced ones also into GeoJSON and a heat map."""
    from edge.batch import Job, Workers, run_batch
    from edge.files import refuse_inputs_as_outputs
    from edge.runtime import read_card
    from edge.sar.readers import is_georeferenced, scenes_in
    from edge.sar.scan_files import ScanOptions, ScanSummary, output_paths, scan_file

    if mask and not mask.is_file():
        raise RadarEdgeError(f"The mask {mask} is not a file. Check the path.")
    if metrics and metrics.suffix != ".prom":
        raise RadarEdgeError(f"{metrics} would not be collected. Give --metrics a name that ends in .prom.")
    # Absolute, since a cluster's workers have their own working folders.
    scenes = [scene.absolute() for path in scenes for scene in scenes_in(path)]
    out, mask = out.absolute(), mask and mask.absolute()
    choice = _choose_model(model, provider, len(scenes), jobs)
    alone = len(scenes) == 1 and not cluster
    settings = ScanOptions(choice, read, mask, min_score, undecided_above, alone, keep_land)
    batch = []
    for scene, labels in zip(scenes, _truth_for(scenes, truth), strict=True):
        inputs = [scene, choice.folder, *filter(None, [mask, labels.source if labels else None])]
        outputs = output_paths(scene, out, is_georeferenced(scene))
        batch.append(Job(str(scene), scan_file, (scene, out, settings, labels), inputs, outputs))
    # A scene with no georeference removes the maps of an earlier result, so those count as outputs too.
    touched = [metrics, *(path for scene in scenes for path in output_paths(scene, out, georeferenced=True))]
    refuse_inputs_as_outputs(touched, [model], *(job.inputs for job in batch))

    outcome = run_batch(batch, ScanSummary, Workers(jobs, cluster), out, force)
    summaries = list(filter(None, outcome.results))
    for summary in summaries:
        typer.echo(summary.line())
    if metrics:
        from edge.sar.outputs.metrics import write_metrics

        write_metrics(metrics, summaries, len(outcome.failures), read_card(choice.folder).identity)
    outcome.raise_failures()


@commands.command()
@sar_options.reads_scenes
def evaluate(
    data: sar_options.Data,
    model: sar_options.Model = None,
    images: sar_options.Images = None,
    json: Annotated[bool, typer.Option("--json", help="Write the scores as JSON.")] = False,
    min_score: sar_options.MinScore = 0.5,
    provider: sar_options.Provider = "auto",
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    *,
    read: "ReadOptions",
) -> None:
    """Score a model: precision, recall, false alarms, AP50 and calibration; on chips, accuracy."""
    import msgspec

    from edge.batch import Workers
    from edge.sar.evaluate.report import describe_scores, evaluate_items
    from edge.sar.labels import read_labelled

    items = read_labelled([path.absolute() for path in data], images and images.absolute())
    choice = _choose_model(model, provider, 1 if items[0].is_chip else len(items), jobs)
    scores = evaluate_items(items, choice, read, min_score, Workers(jobs, cluster))
    typer.echo(msgspec.json.encode(scores) if json else describe_scores(scores))


def _choose_model(model: Path | None, provider: "Provider", scenes: int, jobs: int | None) -> "ModelChoice":
    """A store is resolved now, so that a deployment cannot split a batch between two versions."""
    from edge.processes import usable_cores
    from edge.runtime import model_folder
    from edge.sar import SHIPPED_MODEL, Detector
    from edge.sar.scanning.model_choice import ModelChoice

    cores = jobs or usable_cores()
    choice = ModelChoice(model_folder(model or SHIPPED_MODEL).absolute(), provider, max(1, cores // scenes))
    Detector.of(choice.load())
    return choice


def _truth_for(scenes: list[Path], truth: list[Path] | None) -> "list[Labelled | None]":
    from edge.sar.labels import read_truth

    return [*read_truth(truth, scenes)] if truth else [None] * len(scenes)
