"""The `radaredge` command: gathers the subcommands and turns faults into one message."""

import io
import logging
import os
import pkgutil
import sys
from importlib import import_module
from importlib.metadata import entry_points, version
from typing import Annotated

import typer

from edge.cli.stopping import discard_stdout
from edge.errors import RadarEdgeError

_EXTRAS = {
    "train": ["torch", "onnx", "onnxscript", "captum", "optuna", "safetensors", "sklearn"],
    "plot": ["matplotlib", "av"],
    "sar": ["rasterio", "sarkit", "pyogrio"],
    "cluster": ["dask", "distributed"],
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"radaredge {version('radaredge')}")
        raise typer.Exit


def _main_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the release.")] = False,
) -> None:
    pass


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Count people in rooms with a mmWave radar, and scan SAR scenes.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_main_options)
    groups: dict[str, typer.Typer] = {}
    for name in ["edge.cli.commands", *(point.value for point in entry_points(group="radaredge.commands"))]:
        for module in pkgutil.iter_modules(import_module(name).__path__, f"{name}."):
            commands = import_module(module.name).commands
            # A named Typer is a group; edge and trainer may each add to the same one.
            group = commands.info.name
            if not isinstance(group, str):
                app.registered_commands += commands.registered_commands
            elif group in groups:
                groups[group].registered_commands += commands.registered_commands
            else:
                groups[group] = commands
                app.add_typer(commands)
    return app


def main() -> None:
    # Our matrices are small: BLAS threads would only spin between frames, and cost many times the work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not crash a legacy console
    logging.basicConfig(format="%(message)s")
    for package in ("edge", "trainer"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        build_app()()
    except RadarEdgeError as error:
        sys.exit(f"error: {error}")
    except BrokenPipeError:
        discard_stdout()
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"error: {where}{error.strerror or error}. Check the path, its permissions and the free space."
        )
    except ModuleNotFoundError as error:
        missing = (error.name or "").partition(".")[0]
        extra = next((extra for extra, modules in _EXTRAS.items() if missing in modules), None)
        if extra is None:
            raise
        sys.exit(f"error: This needs {missing}. In radaredge's folder, run: pip install '.[{extra}]'")
