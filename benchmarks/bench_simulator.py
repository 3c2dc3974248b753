"""The simulator's statistics and pictures beside those of real recordings."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table, real_data, verdict
from edge.radar import ChirpProfile, Frame, RdiProcessor
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording
from edge.simulation import MIXED, WALKING, Habits, SimulatedFrame, random_site, simulate_room

PICTURE = Path("build/simulator.png")
SCENES = 30


@dataclass(frozen=True)
class Clip:
    """Power in dB, (frame, doppler, range), averaged over antennas."""

    profile: ChirpProfile
    macro_db: np.ndarray
    micro_db: np.ndarray
    mean_chirps: np.ndarray

    @classmethod
    def of(cls, profile: ChirpProfile, frames: Iterable[Frame]) -> "Clip":
        frames, processor = list(frames), RdiProcessor(profile)
        power = np.array([(processor.process(frame) ** 2).mean(axis=0) for frame in frames])
        maps_db = 10 * np.log10(power[:, 0::2] + power[:, 1::2] + 1e-6)
        return cls(
            profile, maps_db[:, 0], maps_db[:, 1], np.array([f.samples[0].mean(axis=0) for f in frames])
        )

    @property
    def noise_db(self) -> np.ndarray:
        """By range, from the fastest quarter of the speeds, which people hardly reach."""
        edge = self.profile.chirps // 8
        return np.median(self.macro_db[:, np.r_[:edge, -edge:0]], axis=(0, 1))


def statistics(clip: Clip) -> dict[str, float]:
    noise_db, range_m = clip.noise_db, clip.profile.range_axis_m
    snr_db = clip.macro_db - noise_db
    by_range_db = clip.macro_db.max(axis=1)
    peak_bin = by_range_db[:, 2:].argmax(axis=1) + 2
    frames = np.arange(len(peak_bin))
    peak_db = by_range_db[frames, peak_bin]
    behind_m = range_m - range_m[peak_bin, None]
    behind_db = np.where((behind_m >= 0.75) & (behind_m <= 3.6), by_range_db, 0).max(axis=1)
    lit = snr_db > 12
    micro_snr_db = clip.micro_db[20:].max(axis=1) - noise_db + 10 * np.log10(clip.profile.chirps)
    chirp = clip.mean_chirps.mean(axis=0)
    static_db = 20 * np.log10(np.abs(np.fft.rfft((chirp - chirp.mean()) * np.blackman(len(chirp))))[:-1])
    static_db += 20 * np.log10(0.54**2 / 0.42 * clip.profile.chirps)  # as it would stand in the macro map
    return {
        "Peak SNR, dB": np.median(peak_db - noise_db[peak_bin]),
        "Strongest return 0.75–3.6 m behind it, dB below": np.median(peak_db - behind_db),
        "Cells over 12 dB": np.median(lit.sum(axis=(1, 2))),
        "Range that they span, m": np.median(lit.any(axis=1).sum(axis=1)) * range_m[1],
        "Speeds that they span, m/s": np.median(lit.any(axis=2).sum(axis=1))
        * np.diff(clip.profile.velocity_axis_m_s)[0],
        "Micro map's peak, dB over its noise": np.median(micro_snr_db.max(axis=1)),
        "The same beyond 3 m": np.median(micro_snr_db[:, range_m > 3].max(axis=1)),
        "Its median range bin from 1.5 to 5.5 m": np.median(
            micro_snr_db[:, (range_m > 1.5) & (range_m < 5.5)]
        ),
        "Its median range bin beyond 7 m": np.median(micro_snr_db[:, range_m > 7]),
        "Strongest static echo beyond 1 m, dB over noise": (static_db - noise_db)[range_m > 1].max(),
        "Fall of the noise from first bin to last, dB": noise_db[0] - noise_db[-1],
        "ADC centre, codes": chirp.mean(),
        "Static signal, codes rms": chirp.std(),
    }


def scenes(
    profile: ChirpProfile, frames: int, people: int, habits: Habits, fits: Callable[[np.ndarray], bool]
) -> Iterator[list[SimulatedFrame]]:
    """Stretches of random scenes in which the nearest person's range over time `fits` the real clip."""
    for seed in range(100_000):
        site = replace(random_site(profile, seed), fans=0, curtains=0, pets=0)
        if site.sensor_m[2] > 1.3:  # the real clips were taken from a desk
            continue
        room = iter(simulate_room(profile, None, seed, people, site=site, habits=habits))
        for _ in range(6 if habits.walk and people == 1 else 1):
            stretch = list(islice(room, frames))
            if fits(np.array([frame.places[:, 0].min() for frame in stretch])):
                yield stretch
                break


LIKENESSES = {
    "busy_room": ("two people who walk, stand and sit", 2, MIXED, lambda range_m: np.median(range_m) < 2),
    "one_walks_away": (
        "one who walks away from 0.8 m or less to 1.6 m at most",
        1,
        replace(WALKING, stand=0.5, sit=0.5),
        lambda range_m: range_m[0] < 0.8 and range_m[-1] > range_m[0] + 0.4 and range_m.max() < 1.6,
    ),
    "near_still_3rx": (
        "one who sits within 0.8 m",
        1,
        Habits(sit=1, fidget=0.15),
        lambda range_m: range_m[0] < 0.8,
    ),
}


def draw(pairs: dict[str, Clip]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(16, 2.6 * len(pairs)), layout="constrained")
    for axes, (name, clip) in zip(figure.subplots(len(pairs), 5), pairs.items(), strict=True):
        floor_db = np.median(clip.macro_db)
        images = {
            f"{name}: range by time": clip.macro_db.max(axis=1),
            "speed by time": clip.macro_db.max(axis=2),
            "last macro map": clip.macro_db[-1],
            "last micro map": clip.micro_db[-1] - 5,
        }
        for axis, (title, image) in zip(axes, images.items(), strict=False):
            axis.imshow(image.T - floor_db, aspect="auto", origin="lower", vmin=-10, vmax=45)
            axis.set_title(title)
        axes[4].plot(
            clip.profile.range_axis_m,
            np.column_stack([clip.noise_db, clip.macro_db.max(axis=1).mean(axis=0)]),
        )
        axes[4].set_title("noise and mean peak, dB by metres")
    PICTURE.parent.mkdir(exist_ok=True)
    figure.savefig(PICTURE, dpi=90)


def cost_ms(people: int, every: int | None) -> float:
    started, seconds, rooms = time.process_time(), 20, 5
    for seed in range(rooms):
        room = simulate_room(REFERENCE_PROFILE, seconds, seed, people)
        for _ in room if every is None else room.rdi_frames(lambda number: number % every == 0):
            pass
    return (time.process_time() - started) * 1e3 * REFERENCE_PROFILE.frame_period_s / seconds / rooms


def run() -> Report:
    header, columns, pictures, inside = ["Statistic"], [], {}, []
    for name, (likeness, people, habits, fits) in LIKENESSES.items():
        recording = open_recording(real_data(f"radar/infineon/{name}"))
        profile = recording.profile
        real = Clip.of(profile, recording)
        clips = [
            Clip.of(profile, s) for s in islice(scenes(profile, len(recording), people, habits, fits), SCENES)
        ]
        measured = statistics(real)
        values = np.array([list(statistics(clip).values()) for clip in clips])
        low, middle, high = np.percentile(values, [5, 50, 95], axis=0)
        inside += [a <= value <= b for a, value, b in zip(low, measured.values(), high, strict=True)]
        header += [f"Real `{name}`", f"Simulated: {likeness}"]
        columns += [
            [_short(value) for value in measured.values()],
            [f"{_short(m)} ({_short(a)} to {_short(b)})" for a, m, b in zip(low, middle, high, strict=True)],
        ]
        pictures |= {name: real, f"simulated like {name}": clips[0]}
    draw(pictures)
    costs = [(people, cost_ms(people, None), cost_ms(people, 5)) for people in (0, 3, 8)]
    return Report(
        "The simulator beside real rooms",
        [
            f"Each real recording stands beside the median and the 5th to 95th percentile of {SCENES} "
            "simulated scenes like it. The likenesses are model-labelled, and these recordings guided the "
            f"simulator, so this is no independent test. The run also draws `{PICTURE}`.",
            Table(header, list(zip(measured, *columns, strict=True))),
            f"{sum(inside)} of the {len(inside)} real figures lie within the simulated range.",
            Table(
                [
                    "People",
                    "CPU ms a reference frame",
                    "The same with RDIs of every fifth frame, for training",
                ],
                [(people, f"{whole:.2f}", f"{sparse:.2f}") for people, whole, sparse in costs],
            ),
            verdict("At least 50× real time on one core with three people", costs[1][1] < 1),
        ],
    )


def _short(value: float) -> str:
    return f"{value:.1f}" if abs(value) < 10 else f"{value:.0f}"
