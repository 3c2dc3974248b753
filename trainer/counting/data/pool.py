"""The steps that training draws from: on the GPU if they fit there, else in a scratch file."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from jaxtyping import Float, Int64, UInt8
from torch import Tensor

from edge.counting.classifier.history import TAP_AGES, TAP_WEIGHTS, summarise
from edge.counting.classifier.tracker import CLASSES
from edge.radar import ChirpProfile
from trainer.counting.data.runs import CODES_PER_LEVEL, UNLABELLED, Run

Steps = Int64[np.ndarray, " batch"]

_MAX_FREE_GPU_SHARE = 0.7
_CHUNK_STEPS = 256
_CACHED_STEPS = 12
_COPY_BYTES = 2**26


class _Column:
    """A growing array of rows like those of `example`, which may be larger than memory."""

    def __init__(self, example: np.ndarray, device: torch.device) -> None:
        self._row, self._device = example[0].copy(), device
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the column)
        self.rows = torch.from_numpy(example[:0].copy()).to(device)
        self._used = 0

    def append(self, rows: np.ndarray) -> None:
        end = self._used + len(rows)
        if end > len(self.rows):
            self._grow(end * 9 // 8)
        self.rows[self._used : end] = torch.from_numpy(rows)
        self._used = end

    def take(self, indices: Int64[np.ndarray, "..."]) -> Tensor:
        index = torch.from_numpy(indices.ravel())
        if self.rows.is_cuda:
            index = index.pin_memory().to(self.rows.device, non_blocking=True)
        return self.rows.index_select(0, index).unflatten(0, indices.shape).to(self._device)

    def _grow(self, capacity: int) -> None:
        shape, old = (capacity, *self._row.shape), self.rows[: self._used]
        if (
            old.is_cuda
            and capacity * self._row.nbytes < _MAX_FREE_GPU_SHARE * torch.cuda.mem_get_info(old.device)[0]
        ):
            self.rows = old.new_empty(shape)
        else:
            # Written out, so that a full disk is an error here and not a bus error later.
            for _ in range(capacity - (0 if old.is_cuda else len(self.rows))):
                self._file.write(bytes(self._row.nbytes))
            self._file.flush()
            self.rows = torch.from_numpy(np.memmap(self._file, self._row.dtype, "r+", shape=shape))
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
                self._columns = self._columns or [_Column(array, self.device) for array in arrays]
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

    def beside(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def density(self, steps: Steps) -> Float[Tensor, "batch range"]:
        return self._columns[1].take(steps).float()

    def inputs(
        self,
        steps: Steps,
        ages: Steps | None = None,
        added: Steps | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> Float[Tensor, "batch plane row range"]:
        """What the served model would read at these steps, had each sensor started `ages` steps before.

        The first of `steps` also get the echoes of the steps in `added`: in each cell, the stronger one.
        """
        if not self.holds_snapshots:
            return self._columns[0].take(steps).to(dtype)
        ages = self.ages[steps] if ages is None else ages
        added = steps[:0] if added is None else added
        weights, watched = self._weights.to(dtype), self._columns[2].take(steps).to(dtype)
        seen = torch.from_numpy(ages[:, None] >= TAP_AGES).to(weights, non_blocking=True)
        # A step's taps take 0.3 MB as floats, so a CPU works on the few that stay in its cache.
        size = len(steps) if self.device.type == "cuda" else _CACHED_STEPS
        parts = []
        for start in range(0, len(steps), size):
            some = slice(start, start + size)
            taps = self._taps(steps[some])
            if mixed := len(added[some]):
                torch.maximum(taps[:mixed], self._taps(added[some]), out=taps[:mixed])
            parts.append(summarise(taps.to(dtype), seen[some], watched[some], weights, torch))
        inputs = torch.cat(parts)
        inputs[:, :-1] *= 1 / CODES_PER_LEVEL
        return inputs

    def _taps(self, steps: Steps) -> UInt8[Tensor, "batch tap snapshot_row range"]:
        return self._columns[0].take(steps[:, None] - np.minimum(TAP_AGES, self.ages[steps, None]))

    def input_chunks(self, steps: Steps) -> Iterator[Float[Tensor, "batch plane row range"]]:
        for start in range(0, len(steps), _CHUNK_STEPS):
            yield self.inputs(steps[start : start + _CHUNK_STEPS])
