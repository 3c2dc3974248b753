"""Runs independent jobs here, on a process pool or on a Dask cluster, and resumes an interrupted batch."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import msgspec

from edge.errors import RadarEdgeError
from edge.files import discard_scratch, refuse_inputs_as_outputs, refuse_overwrite, write_file
from edge.network import is_loopback
from edge.processes import ProcessPool, usable_cores
from edge.progress import progress_bar

log = logging.getLogger(__name__)

Value = TypeVar("Value")

JOURNAL_FOLDER = ".radaredge-batch"
_CONNECT_TIMEOUT_S = 10


@dataclass(frozen=True)
class Job(Generic[Value]):
    """One call of `function`, which must be top-level and write `outputs` atomically.

    A finished job runs again if its arguments' repr or a file in `inputs`, such as the model, has changed.
    """

    name: str
    function: Callable[..., Value]
    arguments: tuple[Any, ...]
    inputs: Sequence[Path]
    outputs: Sequence[Path] = ()


@dataclass(frozen=True)
class Workers:
    """`cluster` is a Dask scheduler's address. Otherwise `processes` run here, by default one per core."""

    processes: int | None = None
    cluster: str | None = None


@dataclass(frozen=True)
class BatchResults(Generic[Value]):
    """`results` has one entry for each job, in order: None where `failures` has a message."""

    results: list[Value | None]
    failures: list[str]

    def raise_failures(self) -> None:
        if len(self.results) == 1 and self.failures:
            raise RadarEdgeError(self.failures[0])
        if self.failures:
            listing = "".join(f"\n  {failure}" for failure in self.failures)
            raise RadarEdgeError(f"{len(self.failures)} of {len(self.results)} inputs failed:{listing}")


class _Entry(msgspec.Struct):
    fingerprint: str
    done: bool = False
    result: Any = None


def run_batch(
    jobs: Sequence[Job[Value]],
    result_type: type[Value],
    workers: Workers,
    folder: Path | None = None,
    force: bool = False,
) -> BatchResults[Value]:
    """Run the jobs. A journal in `folder` stores their results with msgspec, so a rerun can skip them."""
    _refuse_shared_outputs(jobs)
    refuse_inputs_as_outputs((path for job in jobs for path in job.outputs), *(job.inputs for job in jobs))
    journal = _Journal(folder, jobs)
    results: list[Value | None] = [None] * len(jobs)
    pending = {}
    for index, job in enumerate(jobs):
        entry = None if force else journal.read(index)
        if (
            entry
            and journal.is_current(index, entry)
            and entry.done
            and all(output.exists() for output in job.outputs)
        ):
            results[index] = msgspec.convert(entry.result, result_type)
            continue
        for output in job.outputs:
            refuse_overwrite(output, force or entry is not None)  # an entry means that this batch wrote it
        pending[index] = job
    if len(pending) < len(jobs):
        log.info("Resuming: %d of %d are done already", len(jobs) - len(pending), len(jobs))
    for index in pending:
        journal.write(index)
    failures = {}
    with ExitStack() as stack:
        stack.callback(discard_scratch, {output for job in pending.values() for output in job.outputs})
        attempts = stack.enter_context(closing(_run(pending, workers)))
        bar = stack.enter_context(progress_bar(len(pending) > 1))
        for index, (result, failure) in bar.track(attempts, len(pending), description="Batch"):
            if failure is None:
                results[index] = result
                journal.write(index, done=True, result=result)
            else:
                failures[index] = failure if jobs[index].name in failure else f"{jobs[index].name}: {failure}"
    if not failures:
        journal.clear()
    return BatchResults(results, [failures[index] for index in sorted(failures)])


class _Journal:
    def __init__(self, folder: Path | None, jobs: Sequence[Job]) -> None:
        self._folder = folder / JOURNAL_FOLDER if folder else None
        if self._folder and len(jobs) == 1 and not self._folder.exists():
            self._folder = None
        self._jobs = jobs
        self._release = version("radaredge") if self._folder else ""
        self._fingerprints = [self._fingerprint(job) for job in jobs] if self._folder else []

    def read(self, index: int) -> _Entry | None:
        if not (path := self._path(index)) or not path.exists():
            return None
        try:
            return msgspec.msgpack.decode(path.read_bytes(), type=_Entry)
        except ValueError:
            return None

    def is_current(self, index: int, entry: _Entry) -> bool:
        return entry.fingerprint == self._fingerprints[index]

    def write(self, index: int, done: bool = False, result: object = None) -> None:
        if path := self._path(index):
            write_file(path, msgspec.msgpack.encode(_Entry(self._fingerprints[index], done, result)))

    def clear(self) -> None:
        for path in filter(None, map(self._path, range(len(self._jobs)))):
            path.unlink(missing_ok=True)
        if self._folder and self._folder.exists() and not any(self._folder.iterdir()):
            self._folder.rmdir()

    def _path(self, index: int) -> Path | None:
        return self._folder / _digest(self._jobs[index].name) if self._folder else None

    def _fingerprint(self, job: Job) -> str:
        files = [
            file for path in job.inputs for file in (sorted(path.rglob("*")) if path.is_dir() else [path])
        ]
        stamps = [
            (str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()
        ]
        return _digest((self._release, job.function.__qualname__, job.arguments, stamps))


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]


def _refuse_shared_outputs(jobs: Sequence[Job]) -> None:
    # Compared without case, as Windows and macOS would.
    uses = Counter(str(output).casefold() for job in jobs for output in job.outputs)
    for output in (output for job in jobs for output in job.outputs if uses[str(output).casefold()] > 1):
        names = [
            job.name for job in jobs if str(output).casefold() in map(str.casefold, map(str, job.outputs))
        ]
        raise RadarEdgeError(
            f"{' and '.join(names)} would both write {output}. Rename one, or run them apart."
        )


# A result, or the message of a failure.
Attempt = tuple[Any, str | None]


def _attempt(job: Job) -> Attempt:
    try:
        return job.function(*job.arguments), None
    except (RadarEdgeError, OSError) as error:
        return None, str(error)


def _run(jobs: dict[int, Job], workers: Workers) -> Generator[tuple[int, Attempt], None, None]:
    processes = min(len(jobs), workers.processes or usable_cores()) if len(jobs) > 1 else 1
    if not jobs or (not workers.cluster and processes == 1):
        yield from ((index, _attempt(job)) for index, job in jobs.items())
        return
    with _cluster(workers.cluster) if workers.cluster else _pool(processes) as (executor, worker_died):
        futures = {executor.submit(_attempt, job): index for index, job in jobs.items()}
        try:
            for future in as_completed(futures):
                try:
                    yield futures[future], future.result()
                except worker_died:
                    yield futures[future], (None, "its worker died. Run the command again to resume.")
        finally:
            for future in futures:
                future.cancel()


# An executor, and the error that it raises when a worker dies.
_Backend = tuple[Executor, type[Exception]]


@contextmanager
def _pool(processes: int) -> Iterator[_Backend]:
    with ProcessPool(processes) as pool:
        try:
            yield pool, BrokenExecutor
        except BaseException:
            pool.terminate()
            raise


@contextmanager
def _cluster(address: str) -> Iterator[_Backend]:
    from distributed import Client, KilledWorker

    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    if parts.scheme != "tls" and not is_loopback(parts.hostname or ""):
        raise RadarEdgeError(f"{address} is across the network, where Dask needs TLS. Use a tls:// address.")
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise RadarEdgeError(
            f"No Dask scheduler answers at {address}: {error}. Check the address."
        ) from error
    with client:
        if not client.nthreads():
            log.warning("The cluster has no workers yet; waiting for one.")
        yield client.get_executor(pure=False), KilledWorker
