"""Opening a recording looks at the files beside it. For a whole folder, that is done once."""

import os
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Found = TypeVar("Found")

_found: ContextVar[dict[Hashable, Any] | None] = ContextVar("found", default=None)


@contextmanager
def folders_unchanged() -> Iterator[None]:
    """In this block, each `once_a_folder` function runs once for the same arguments."""
    token = _found.set({})
    try:
        yield
    finally:
        _found.reset(token)


def once_a_folder(look: Callable[Arguments, Found]) -> Callable[Arguments, Found]:
    @wraps(look)
    def remembered(*arguments: Arguments.args, **named: Arguments.kwargs) -> Found:
        if (found := _found.get()) is None:
            return look(*arguments, **named)
        if (key := (look, arguments, *named.items())) not in found:
            found[key] = look(*arguments, **named)
        return found[key]

    return remembered


def names_in(folder: Path, prefix: str = "") -> list[str]:
    """In order, the names that start with `prefix`."""
    names = _sorted_names(folder)
    return names[bisect_left(names, prefix) : bisect_left(names, f"{prefix}\U0010ffff")]


@once_a_folder
def _sorted_names(folder: Path) -> list[str]:
    return sorted(os.listdir(folder))  # noqa: PTH208, because a Path for each file is much slower
