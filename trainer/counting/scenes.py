"""Simulated scenes for training and validation, made on every core. No torch: workers import this."""

import itertools
import multiprocessing
import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from edge.counting import MAX_COUNT, step_of
from edge.counting.grid import GRID_RANGE_M
from edge.counting.model import GRID_RECIPE
from edge.radar import ChirpProfile
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile
from edge.recordings.board_config import is_board_config, locate_config
from edge.simulation import MIXED, ONLY_BREATHING, SimulatedRoom, Traffic, random_site, simulate_room
from trainer.counting.runs import LabelledRdi, Run, runs_of

REFERENCE_CONFIG = FIRMWARE_CFG / "bgt60tr13c_room.json"

# A network soon learns rooms by heart, so many scenes are short and the long ones mostly change their count.
_KINDS = {
    "brief": 0.42,
    "close": 0.14,
    "steady": 0.09,
    "traffic": 0.13,
    "quiet traffic": 0.11,
    "empty": 0.05,
    "still": 0.06,
}
_BRIEF_S, _CLOSE_S, _LONG_S = (4.0, 10.0), 4.0, 36.0
_SCENES_AHEAD = 1024


@dataclass(frozen=True)
class Scenes:
    """An endless, numbered series of scenes, each in a room of its own and with one of `profiles`.

    Series with different `seed` or `held_out` share no room, with each other or with seeds below 2⁴⁰.
    """

    profiles: Sequence[ChirpProfile]
    seed: int = 0
    held_out: bool = False
    recipe: str = GRID_RECIPE

    def room(self, index: int) -> SimulatedRoom:
        seed = ((2 * self.seed + self.held_out + 1) << 40) + index
        random = np.random.default_rng(seed)
        profile = self.profiles[int(random.integers(len(self.profiles)))]
        site = random_site(profile, seed)
        habits = MIXED if random.random() < 0.3 else None
        seconds = _LONG_S
        people: int | Traffic
        match random.choice(list(_KINDS), p=list(_KINDS.values())):
            case "brief":
                seconds, people = (
                    random.uniform(*_BRIEF_S),
                    int(random.integers(random.choice([4, MAX_COUNT + 1]))),
                )
                habits = ONLY_BREATHING if random.random() < 0.2 else habits
            case "close":  # on a desk, as boards are first tried out
                seconds, people = _CLOSE_S, int(random.choice([1, 1, 1, 1, 2]))
                sensor_m = (*site.sensor_m[:2], random.uniform(0.8, 1.3))
                site = replace(site, sensor_m=sensor_m, tilt_rad=0.0, reach_m=random.uniform(0.6, 1.8))
            case "steady":
                people = int(random.integers(1, MAX_COUNT + 2))
            case "traffic":
                people = Traffic(mean_stay_s=16)
            case "quiet traffic":
                people = Traffic(most=int(random.integers(1, 4)), mean_stay_s=12)
            case "empty":
                people = 0
                site = replace(site, fans=int(random.integers(3)), spikes_per_hour=300 * random.random())
            case _:
                people, habits = int(random.choice([1, 1, 1, 1, 2, 3])), ONLY_BREATHING
        return simulate_room(profile, seconds, seed, people, site=site, habits=habits)

    def runs(self, index: int) -> list[Run]:
        return simulated_runs(self.room(index), self.recipe)


def simulated_runs(room: SimulatedRoom, recipe: str = GRID_RECIPE) -> list[Run]:
    return list(runs_of(room.profile, labelled_rdis(room), f"scene {room.seed}", recipe=recipe))


def labelled_rdis(room: SimulatedRoom) -> Iterator[LabelledRdi]:
    """Only the frames that counting reads."""

    def starts_step(number: int) -> bool:
        return not number or step_of(room.profile, number) != step_of(room.profile, number - 1)

    for rdi, places in room.rdi_frames(starts_step, GRID_RANGE_M):
        yield LabelledRdi(rdi, len(places), places[:, 0])


def simulate_scenes(
    scenes: Scenes, indices: range, processes: int | None = None
) -> Generator[list[Run], None, None]:
    """The runs of each scene, in order. Workers keep ahead while the caller does something else."""
    processes = min(processes or os.cpu_count() or 1, len(indices))
    if processes <= 1:
        yield from map(scenes.runs, indices)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as workers:
        submitted = (workers.submit(scenes.runs, index) for index in indices)
        ahead = deque(itertools.islice(submitted, _SCENES_AHEAD))
        try:
            while ahead:
                ahead.extend(itertools.islice(submitted, 1))
                yield ahead.popleft().result()
        finally:
            workers.shutdown(cancel_futures=True)


def families_for(path: Path, profile: Path | None = None) -> list[list[ChirpProfile]]:
    """What to simulate for a board config, a recording, or the word "shipped"."""
    if str(path) == "shipped" and not path.exists():
        return shipped_families()
    is_config = is_board_config(locate_config(path))
    return [[read_profile(path) if is_config else open_recording(path, profile).profile]]


def shipped_families() -> list[list[ChirpProfile]]:
    """What the shipped model covers. A profile listed several times is simulated that much more often."""
    reference = read_profile(REFERENCE_CONFIG)
    positions_m = reference.antenna_positions_m
    assert positions_m is not None
    arrays = [positions_m, positions_m, positions_m[::2], positions_m[1:], positions_m[:1], positions_m[:1]]
    timings = [(64, 0.05), (64, 0.1), (64, 0.075), (32, 0.05), (32, 0.1), (128, 0.1)]
    infineon = [reference] * 18 + [
        msgspec.structs.replace(
            reference,
            rx=len(array),
            antenna_positions_m=array,
            chirps=chirps,
            frame_period_s=frame_period_s,
            chirp_period_s=(300e-6, 391.55e-6, 600e-6)[(row + column) % 3],
            samples=64 if (row + 2 * column) % 6 == 5 else 128,
        )
        for row, array in enumerate(arrays)
        for column, (chirps, frame_period_s) in enumerate(timings)
    ]
    boards = {read_profile(path): None for path in sorted(FIRMWARE_CFG.iterdir()) if is_board_config(path)}
    return [infineon, *([profile] * 5 for profile in boards if profile != reference)]
