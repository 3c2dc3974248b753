"""The steps that training draws from: on the GPU if they fit there, else in a scratch file."""

import itertools
import math
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from jaxtyping import Float, Int64
from torch import Tensor

from edge.counting.history import TAP_AGES, TAP_WEIGHTS, summarise
from edge.counting.tracker import CLASSES
from edge.radar import ChirpProfile
from trainer.counting.runs import UNLABELLED, Run

Steps = Int64[np.ndarray, " batch"]

_MAX_FREE_GPU_SHARE = 0.7
_CHUNK_STEPS = 256
_COPY_BYTES = 2**26


class _Column:
    """A growing array of half floats, which may be larger than memory."""

    def __init__(self, row_shape: tuple[int, ...], device: torch.device) -> None:
        self._row_shape, self._device = row_shape, device
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the column)
        self.rows = torch.empty((0, *row_shape), dtype=torch.float16, device=device)
        self._used = 0

    def append(self, rows: np.ndarray) -> None:
        end = self._used + len(rows)
        if end > len(self.rows):
            self._grow(end * 3 // 2)
        self.rows[self._used : end] = torch.from_numpy(rows)
        self._used = end

    def take(self, indices: Int64[np.ndarray, "..."]) -> Tensor:
        index = torch.from_numpy(indices.ravel())
        if self.rows.is_cuda:
            index = index.pin_memory().to(self.rows.device, non_blocking=True)
        return self.rows.index_select(0, index).unflatten(0, indices.shape).to(self._device)

    def _grow(self, capacity: int) -> None:
        shape, old = (capacity, *self._row_shape), self.rows[: self._used]
        if (
            old.is_cuda
            and 2 * math.prod(shape) < _MAX_FREE_GPU_SHARE * torch.cuda.mem_get_info(old.device)[0]
        ):
            self.rows = old.new_empty(shape)
        else:
            # Written out, so that a full disk is an error here and not a bus error later.
            for _ in range(capacity - (0 if old.is_cuda else len(self.rows))):
                self._file.write(bytes(2 * math.prod(self._row_shape)))
            self._file.flush()
            self.rows = torch.from_numpy(np.memmap(self._file, np.float16, "r+", shape=shape))
        if old.is_cuda:
            self.rows[: self._used] = old
            del old
            torch.cuda.empty_cache()


class Pool:
    """Steps are numbered in the order added. `ages` counts the steps since each one's run began."""

    def __init__(self, runs: Iterable[Run] = (), device: torch.device | None = None) -> None:
        self.device = device or torch.device("cpu")
        self.counts = np.zeros(0, np.int64)
        self.ages = np.zeros(0, np.int64)
        self.profile_ids = np.zeros(0, np.int64)
        self.profiles: dict[ChirpProfile, int] = {}
        self.spans: list[tuple[str, range]] = []
        self.map_shape: tuple[int, ...] = ()
        self._columns: list[_Column] = []
        self._weights = torch.from_numpy(TAP_WEIGHTS).to(self.device)
        self.add(runs)

    def __len__(self) -> int:
        return len(self.counts)

    def add(self, runs: Iterable[Run]) -> None:
        parts = [(self.counts, self.ages, self.profile_ids)]
        end = len(self)
        for run in self._stored(runs):
            profile_id = self.profiles.setdefault(run.profile, len(self.profiles))
            parts.append((run.counts, np.arange(len(run)), np.full(len(run), profile_id)))
            self.spans.append((run.group, range(end, end := end + len(run))))
        self.counts, self.ages, self.profile_ids = map(np.concatenate, zip(*parts, strict=True))

    def _stored(self, runs: Iterable[Run]) -> Iterator[Run]:
        """Store the runs' arrays many at a time, since each copy to a GPU waits for it."""
        waiting: list[tuple[np.ndarray, ...]] = []
        waiting_bytes = 0
        for run in itertools.chain(runs, [None]):
            if run is not None:
                self.map_shape = run.maps.shape[1:]
                waiting.append(
                    (run.maps, run.density, np.tile(run.watched.astype(np.float16), (len(run), 1)))
                )
                waiting_bytes += run.maps.nbytes
                yield run
            if waiting and (run is None or waiting_bytes > _COPY_BYTES):
                arrays = [np.concatenate(parts) for parts in zip(*waiting, strict=True)]
                self._columns = self._columns or [_Column(array.shape[1:], self.device) for array in arrays]
                for column, array in zip(self._columns, arrays, strict=True):
                    column.append(array)
                waiting, waiting_bytes = [], 0

    @property
    def labelled(self) -> Steps:
        return np.flatnonzero(self.counts != UNLABELLED)

    @property
    def classes(self) -> Int64[np.ndarray, " count"]:
        return np.flatnonzero(np.bincount(self.counts[self.labelled], minlength=CLASSES))

    @property
    def holds_snapshots(self) -> bool:
        return len(self.map_shape) == 2

    def density(self, steps: Steps) -> Float[Tensor, "batch range"]:
        return self._columns[1].take(steps).float()

    def taps(self, steps: Steps) -> Float[Tensor, "batch tap snapshot_row range"]:
        return self._columns[0].take(steps[:, None] - np.minimum(TAP_AGES, self.ages[steps, None]))

    def summary(self, steps: Steps, taps: Tensor, ages: Steps) -> Float[Tensor, "batch plane row range"]:
        """Model inputs from `taps`, as if each sensor had started `ages` steps ago."""
        taps = taps if taps.is_cuda else taps.float()
        seen = torch.from_numpy(ages[:, None] >= TAP_AGES).to(taps, non_blocking=True)
        watched = self._columns[2].take(steps).to(taps)
        return summarise(taps, seen, watched, self._weights.to(taps), torch).float()

    def inputs(self, steps: Steps) -> Float[Tensor, "batch plane row range"]:
        """What the served model would read at these steps."""
        if not self.holds_snapshots:
            return self._columns[0].take(steps).float()
        return self.summary(steps, self.taps(steps), self.ages[steps])

    def input_chunks(self, steps: Steps) -> Iterator[Float[Tensor, "batch plane row range"]]:
        for start in range(0, len(steps), _CHUNK_STEPS):
            yield self.inputs(steps[start : start + _CHUNK_STEPS])
