"""The one process pool. Its workers leave Ctrl-C to their parent, and exit when it does."""

import itertools
import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def usable_cores() -> int:
    """The cores that this process may use. A container or taskset can limit them."""
    from loky import cpu_count  # slow to load

    return int(cpu_count())


class ProcessPool(ProcessPoolExecutor):
    def __init__(self, processes: int) -> None:
        # Forking would copy the locks that ONNX Runtime's and ZeroMQ's threads hold.
        super().__init__(processes, multiprocessing.get_context("spawn"), _start_worker)
        self._own_workers: set[BaseProcess] = set()

    def submit(self, function: Callable[..., Value], /, *arguments: Any, **options: Any) -> Future[Value]:
        others = multiprocessing.active_children()
        with _ignoring_ctrl_c():  # a worker that starts now inherits this
            future = super().submit(function, *arguments, **options)
        self._own_workers |= set(multiprocessing.active_children()).difference(others)
        return future

    def terminate(self) -> None:
        """Stop the workers without waiting for their jobs."""
        for worker in self._own_workers:
            worker.terminate()


def map_ahead(
    function: Callable[[Item], Value], items: Sequence[Item], processes: int | None, ahead: int
) -> Generator[Value, None, None]:
    """`map` on a pool, which keeps up to `ahead` results ready while the caller does something else."""
    processes = min(processes or usable_cores(), len(items))
    if processes <= 1:
        yield from map(function, items)
        return
    with ProcessPool(processes) as pool:
        submitted = (pool.submit(function, item) for item in items)
        waiting = deque(itertools.islice(submitted, ahead))
        try:
            while waiting:
                waiting.extend(itertools.islice(submitted, 1))
                yield waiting.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN) if in_main_thread else None
    try:
        yield
    finally:
        if previous is not None:
            signal.signal(signal.SIGINT, previous)


def _start_worker() -> None:
    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    logging.basicConfig(format="%(message)s")
    threading.Thread(target=exit_with_parent, daemon=True).start()
