"""A minute of live capture at 300 Mbit/s, from the emulator in another process."""

import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import Report, Table, verdict
from edge.boards import open_board
from edge.boards.settings import Dca1000Settings
from edge.boards.ti.dca1000_card import enlarge_receive_buffer
from edge.config.site import load_site
from edge.recordings import read_profile
from tests.sites import wait_for
from tests.ti_files import room_samples, write_cfg

SECONDS = 60
TARGET_MBIT_S = 300
CYCLE_FRAMES = 17
FAST_CHIRPS = {
    "channelCfg": "15 7 0",
    "profileCfg": "0 60.3 10 7 40 0 0 60 1 256 8000 0 0 30",
    "frameCfg": "0 2 64 0 20 1 0",
}


def run() -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        cfg = write_cfg(folder / "fast.cfg", "chirpCfg 2 2 0 0 0 0 0 2", **FAST_CHIRPS)
        profile, site = read_profile(cfg), folder / "site.yaml"
        sent = room_samples(profile, CYCLE_FRAMES)
        np.save(folder / "frames.npy", sent)
        command = [sys.executable, "-m", "edge", "emulate", "iwr6843", "--recording", folder / "frames.npy"]
        with subprocess.Popen([*command, "--site", site], stderr=subprocess.DEVNULL) as emulator:
            try:
                wait_for(site.exists)
                settings = load_site(site).sensors["iwr6843"].source
                assert isinstance(settings, Dca1000Settings)
                frames, lost, altered, seconds, cpu_s = _capture(settings, sent)
            finally:
                emulator.terminate()
    mbit_s = (frames - 1) * sent[0].size * 32 / seconds / 1e6
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        buffer_mib = enlarge_receive_buffer(udp) / 2**20
    row = [f"{seconds:.1f}", f"{mbit_s:.0f}", frames, lost, altered, f"{cpu_s / seconds:.0%}"]
    return Report(
        "Live capture from a DCA1000",
        [
            f"The emulator, not a real card, sends synthetic frames over loopback ({profile.describe()}) "
            f"into a {buffer_mib:g} MiB receive buffer. CPU is of one core, and includes checking each "
            "frame.",
            Table(["Seconds", "Mbit/s", "Frames", "Lost", "Altered", "Receiver's CPU"], [row]),
            verdict(
                f"{TARGET_MBIT_S} Mbit/s for {SECONDS} s with no frame lost",
                mbit_s >= TARGET_MBIT_S and not lost and not altered,
            ),
        ],
    )


def _capture(settings: Dca1000Settings, sent: np.ndarray) -> tuple[int, int, int, float, float]:
    frames = altered = 0
    faster = settings.model_copy(update={"packet_gap_us": 10.0})
    with open_board(faster, threading.Event(), wait_for_board=False) as board:
        began_cpu_s = time.process_time()
        for frame in board:
            frames += 1
            altered += not np.array_equal(frame.samples, sent[frame.number % CYCLE_FRAMES])
            if frame.time_s >= SECONDS:
                break
        return frames, frame.number + 1 - frames, altered, frame.time_s, time.process_time() - began_cpu_s
