"""Reading TI captures against OpenRadar, and opening an hour of each format."""

import struct
import tempfile
import time
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import Report, Table, Unavailable, median_seconds, verdict
from edge.radar import ChirpProfile, Frame
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, RecordingWriter, open_recording, read_profile
from tests.ti_files import room_samples, wire_bytes, write_cfg

FILE_BYTES = 128 * 2**20
HOUR_FRAMES = 72_000
# Samples a chirp, loops, and whether Q comes first. OpenRadar reads only I first.
SHAPES = [(256, 16, False), (80, 64, False), (256, 128, False), (80, 64, True)]


def run() -> Report:
    try:
        from mmwave.dataloader import DCA1000
    except ImportError as error:
        raise Unavailable("pip install '.[bench]' for openradar") from error
    with tempfile.TemporaryDirectory() as scratch:
        rows, ratios = zip(
            *(_compare(Path(scratch), *shape, DCA1000.organize) for shape in SHAPES), strict=True
        )
        hours = [_open_hour(name, path) for name, path in _hours(Path(scratch))]
    return Report(
        "Reading recordings",
        [
            f"Synthetic {FILE_BYTES // 2**20} MiB captures are read from the page cache on one core, "
            f"against `np.fromfile` and OpenRadar {version('openradar')}'s `DCA1000.organize`.",
            Table(["TX × RX × chirps × samples", "OpenRadar MB/s", "radaredge MB/s", "Ratio"], rows),
            verdict("At least 2× faster on each", min(ratios) >= 2),
            f"Each row opens an hour of small or sparse frames ({HOUR_FRAMES:,}), and reads the last.",
            Table(["Format", "Size, MB", "Milliseconds", "Peak memory, MB"], hours),
        ],
    )


def _compare(
    folder: Path, samples: int, loops: int, q_first: bool, organize: Callable[..., np.ndarray]
) -> tuple[list[str], float]:
    ramp, buffer = f"0 60.3 10 7 48 0 0 60 1 {samples} 8000 0 0 30", f"-1 0 {q_first:d} 1 1"
    cfg = write_cfg(folder / "a.cfg", profileCfg=ramp, frameCfg=f"0 1 {loops} 0 50 1 0", adcbufCfg=buffer)
    profile, path = read_profile(cfg), folder / "adc_data.bin"
    frame = wire_bytes(room_samples(profile, 1), profile.tx, q_first)
    path.write_bytes(frame * (FILE_BYTES // len(frame)))

    def theirs() -> Iterator[np.ndarray]:
        with path.open("rb") as file:
            while len(words := np.fromfile(file, np.int16, len(frame) // 2)):
                yield organize(words, loops * profile.tx, profile.rx, samples)

    expected = next(theirs()).reshape(loops, -1, samples).swapaxes(0, 1)
    assert np.array_equal(open_recording(path)[0].samples, 1j * expected.conj() if q_first else expected)
    cases = {"theirs": lambda: deque(theirs(), 0), "ours": lambda: deque(open_recording(path), 0)}
    seconds = median_seconds(cases, calls=1, rounds=5)
    ratio = seconds["theirs"] / seconds["ours"]
    rates = [f"{path.stat().st_size / seconds[name] / 1e6:,.0f}" for name in cases]
    return [f"2 × 4 × {loops} × {samples}{', Q first' * q_first}", *rates, f"{ratio:.1f}×"], ratio


def _hours(folder: Path) -> Iterator[tuple[str, Path]]:
    (sensor := folder / "RadarIfxAvian_00").mkdir()
    (sensor / "config.json").write_bytes((FIRMWARE_CFG / "bgt60tr13c_room.json").read_bytes())
    shape = (HOUR_FRAMES, *REFERENCE_PROFILE.frame_shape)
    np.lib.format.open_memmap(sensor / "radar.npy", "w+", np.uint16, shape)
    jitter = np.random.default_rng(0).uniform(0, 0.6, HOUR_FRAMES)
    np.savetxt(sensor / "radar_timestamp.csv", 1.7e9 + 0.05 * (np.arange(HOUR_FRAMES) + jitter), "%.6f")
    yield "Infineon, with jittered times", sensor / "radar.npy"

    profile = read_profile(write_cfg(folder / "a.cfg"))
    opening = wire_bytes(room_samples(profile, 2), profile.tx)
    with (folder / "adc_data.bin").open("wb") as file:
        file.write(opening)
        file.seek((HOUR_FRAMES - 2) * len(opening) // 2)
        file.write(opening)
    yield "adc_data.bin", folder / "adc_data.bin"

    profile = read_profile(write_cfg(folder / "a.cfg", frameCfg="0 1 2 0 50 1 0"))
    cycle = wire_bytes(room_samples(profile, 91), profile.tx)  # a whole number of packets
    with (folder / "a_Raw_0.bin").open("wb") as file:
        for index in range(HOUR_FRAMES * len(cycle) // 91 // 1456):
            file.write(struct.pack("<IIQ", index + 1, 1456, count := index * 1456)[:14])
            file.write(memoryview(cycle)[count % len(cycle) :][:1456])
    yield "_Raw_0.bin with packet headers", folder / "a_Raw_0.bin"

    small: ChirpProfile = msgspec.structs.replace(REFERENCE_PROFILE, chirps=2)
    samples = room_samples(small, 1)[0]
    with RecordingWriter(folder / "a.mcap", small, part_bytes=2**23) as writer:
        for number in range(HOUR_FRAMES):
            writer.write(Frame(samples, number, number * 0.05))
    yield f"MCAP in {len(writer.files)} parts", folder / "a.mcap"


def _open_hour(name: str, path: Path) -> list[str]:
    began_s = time.perf_counter()
    open_recording(path)[-1]
    seconds = time.perf_counter() - began_s
    tracemalloc.start()
    recording = open_recording(path)
    recording[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    size = sum(file.stat().st_size for file in recording.files)
    return [name, f"{size / 1e6:,.0f}", f"{seconds * 1e3:.0f}", f"{peak / 1e6:.1f}"]
