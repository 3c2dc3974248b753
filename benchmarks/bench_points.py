"""Parsing TI's data port, against a loop that unpacks each point."""

import math
import resource
import struct
import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table, real_data, verdict
from edge.boards.ti.uart_packets import encode_packet
from edge.recordings import open_recording
from edge.recordings.points.config import WALL_CONFIG, Firmware, read_point_config
from edge.recordings.points.packets import MAGIC, parse_packets
from edge.simulation import simulate_points


def plain_parse(data: bytes) -> list[list[tuple[float, ...]]]:
    """People Tracking's points and nothing else. It checks only that a packet is not cut."""
    frames, start = [], data.find(MAGIC)
    while start >= 0:
        following = data.find(MAGIC, start + 8)
        _, length, _, _, _, _, tlvs, _ = struct.unpack_from("<8I", data, start + 8)
        at, points = start + 40, []
        if length <= (following if following >= 0 else len(data)) - start:
            for _ in range(tlvs):
                kind, size = struct.unpack_from("<2I", data, at) if at + 8 <= start + length else (0, 0)
                if kind == 1020:
                    units = struct.unpack_from("<5f", data, at + 8)
                    for offset in range(at + 28, at + 8 + size, 8):
                        up, right, doppler, distance, snr = struct.unpack_from("<bbhHH", data, offset)
                        up, right, distance = up * units[0], right * units[1], distance * units[3]
                        level = distance * math.cos(up)
                        x_m, y_m = level * math.sin(right), level * math.cos(right)
                        points.append((x_m, y_m, distance * math.sin(up), doppler * units[2], snr * units[4]))
                at += 8 + size
            frames.append(points)
        start = following
    return frames


def _cpu_s(cases: list[Callable[[], object]]) -> list[float]:
    """The least of several rounds, in which the cases take turns."""
    seconds = np.empty((15, len(cases)))
    for turn, place in np.ndindex(seconds.shape):
        began_s = time.process_time()
        cases[place]()
        seconds[turn, place] = time.process_time() - began_s
    return seconds.min(axis=0).tolist()


def _speed(name: str, data: bytes) -> tuple[list[str], float]:
    packets = parse_packets(data, 1)
    first = np.array([point for frame in plain_parse(data)[:100] for point in frame])
    assert np.allclose(packets.points[: len(first)], first, atol=1e-4)
    plain_s, ours_s = _cpu_s([lambda: plain_parse(data), lambda: parse_packets(data, 1)])
    frames = len(packets.headers)
    figures = (len(packets.points) / frames, plain_s / frames * 1e6, ours_s / frames * 1e6)
    return [name, *(f"{figure:.1f}" for figure in figures), f"{plain_s / ours_s:.1f}×"], plain_s / ours_s


def _memory(path: Path, data: bytes, hours: int) -> list[str]:
    with path.open("wb") as file:
        for _ in range(round(hours * 3600 / 0.055 / data.count(MAGIC))):
            file.write(data)
    deque(open_recording(path)[::100], 0)  # every block is parsed
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return [str(hours), *(f"{size / 1e6:,.0f}" for size in (path.stat().st_size, peak_bytes))]


def run() -> Report:
    real = real_data("radar/points/uart/people_tracking.dat").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        memory = [_memory(Path(folder) / "a.dat", real, hours) for hours in (1, 24)]
    room = simulate_points(read_point_config(WALL_CONFIG).profile, 60, seed=0, people=4)
    crowd = b"".join(encode_packet(frame, frame.number, Firmware.PEOPLE_TRACKING) for frame in room)
    dumps = {
        "Real, one sitter": real,
        "The same twice, which fills a block of a long dump": real * 2,
        "Simulated, four people": crowd,
    }
    rows, ratios = zip(*(_speed(name, data) for name, data in dumps.items()), strict=True)
    return Report(
        "Parsing point clouds",
        [
            "This is the CPU time to parse People Tracking's packets from memory, against `struct.unpack` "
            "for each point.",
            Table(["Dump", "Points a frame", "Baseline, µs a frame", "radaredge, µs a frame", "Ratio"], rows),
            verdict("At least 10× faster on each", min(ratios) >= 10),
            "The real dump, repeated, takes this much memory to read.",
            Table(["Hours", "File, MB", "Peak of the process, MB"], memory),
        ],
    )
