"""What the SAR benchmarks that train share."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import torch

from benchmarks.harness import real_data
from edge.sar import ReadOptions
from edge.sar.labels import read_labelled
from trainer.sar.atlas import Example
from trainer.sar.corpus import class_names, read_examples
from trainer.sar.settings import Settings

Case = TypeVar("Case")
Result = TypeVar("Result")

_PROCESSES = 3


def load(relative: str, settings: Settings) -> tuple[list[Example], tuple[str, ...]]:
    items = read_labelled([real_data(f"sar/{relative}")])
    classes = class_names(items)
    return read_examples(items, settings.details(classes), ReadOptions()), classes


def side_by_side(function: Callable[[Case], Result], cases: Sequence[Case]) -> list[Result]:
    """One of these small networks leaves most of a GPU idle."""
    if not torch.cuda.is_available():
        return list(map(function, cases))
    torch.cuda.init()
    with ProcessPoolExecutor(_PROCESSES, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(function, cases))


def ratio(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"
