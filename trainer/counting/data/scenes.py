"""Simulated scenes for training and validation, made on every core. No torch: workers import this."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from edge.counting import MAX_COUNT, step_of
from edge.counting.details import GRID_RECIPE
from edge.counting.evidence.grid import GRID_RANGE_M
from edge.processes import map_ahead
from edge.radar import ChirpProfile
from edge.recordings import FIRMWARE_CFG, open_recording, read_profile
from edge.recordings.board_config import is_board_config, locate_config
from edge.simulation import (
    MIXED,
    ONLY_BREATHING,
    WALKING,
    Habits,
    SimulatedRoom,
    Site,
    random_site,
    simulate_room,
)
from edge.simulation.traffic import People
from trainer.counting.data.runs import LabelledRdi, Run, runs_of

REFERENCE_CONFIG = FIRMWARE_CFG / "bgt60tr13c_room.json"

_KINDS = {"steady": 0.5, "change": 0.21, "empty": 0.14, "still": 0.1, "close": 0.05}
_HABITS = (MIXED,) * 4 + (WALKING,) + (None,) * 5
# A network soon learns rooms by heart, so scenes are many, and end soon after the micro window has filled.
_AFTER_FILLING_S = 5.0
# Held-out scenes also show the tracker at work.
_HELD_OUT_S = 20.0
_DESK_SERIES = 2**39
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
        habits = _HABITS[random.integers(len(_HABITS))]
        settled_s = _HELD_OUT_S if self.held_out else _AFTER_FILLING_S
        seconds = profile.micro_window_s + settled_s
        count = int(random.integers(random.choice([3, MAX_COUNT, MAX_COUNT + 1])))
        people: People
        match random.choice(list(_KINDS), p=list(_KINDS.values())):
            case "steady":
                people = count + 1
            case "change":
                count = min(count, int(random.integers(MAX_COUNT)))
                before, after = random.permutation([count, count + 1]).tolist()
                people = [(0.0, before), (seconds - random.uniform(0.5, settled_s), after)]
            case "empty":
                people, (fans, curtains) = 0, random.integers(3, size=2).tolist()
                site = replace(site, fans=fans, curtains=curtains, spikes_per_hour=300 * random.random())
            case "still":
                people, habits = (1 if random.random() < 0.65 else count + 1), ONLY_BREATHING
            case _:
                people, site = int(random.choice([1, 1, 1, 1, 2])), _on_a_desk(site, random)
        return simulate_room(profile, seconds, seed, people, site=site, habits=habits)

    def runs(self, index: int) -> list[Run]:
        return simulated_runs(self.room(index), self.recipe)


class DeskScenes(Scenes):
    """One lively person close to a sensor on a desk, in rooms that echo more than ordinary ones."""

    def room(self, index: int) -> SimulatedRoom:
        usual = super().room(_DESK_SERIES + index)
        random = np.random.default_rng([usual.seed, 1])
        uniform = random.uniform
        site = replace(
            _on_a_desk(usual.site, random),
            wall_reflection=uniform(0.2, 0.8),
            furniture_reflection=uniform(0.2, 1.0),
            reverberation=uniform(0.05, 0.4),
            ringing=uniform(0.15, 0.7) ** 2,
            reverberation_m=uniform(0.7, 2.5) ** 2,
            clutter_db=uniform(0, 20),
        )
        habits = Habits(uniform(0, 0.5), uniform(0, 0.5), uniform(0.2, 1), fidget=uniform(0.2, 1))
        return replace(
            usual, seconds=usual.profile.micro_window_s + 2, people=[(0.0, 1)], site=site, habits=habits
        )


def _on_a_desk(site: Site, random: np.random.Generator) -> Site:
    """With people close by, as boards are first tried out."""
    sensor_m = (*site.sensor_m[:2], random.uniform(0.8, 1.3))
    return replace(site, sensor_m=sensor_m, tilt_rad=0.0, reach_m=random.uniform(0.6, 1.8))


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
    return map_ahead(scenes.runs, indices, processes, _SCENES_AHEAD)


def families_for(
    path: Path, profile: Path | None = None, board: str | None = None
) -> list[list[ChirpProfile]]:
    """What to simulate for a board config, a recording, or the word "shipped"."""
    if str(path) == "shipped" and not path.exists():
        return shipped_families()
    is_config = is_board_config(locate_config(path))
    return [[read_profile(path, board) if is_config else open_recording(path, profile, board).profile]]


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
