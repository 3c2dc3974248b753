import json
import os
import sys
import threading
from contextlib import ExitStack
from itertools import islice

import pytest

from edge.boards import open_board
from edge.boards.emulated import create_emulator, room_config
from edge.radar import Frame
from edge.recordings import read_profile
from tests.ti_files import room_samples, write_cfg

PATIENT_S = 20


class Rig:
    """An emulator that sends 64 distinct frames in a cycle, and the settings that reach it."""

    def __init__(self, board, config, stack, network, transform):
        self.profile = read_profile(config)
        self.samples = transform(room_samples(self.profile, 64))
        self._places = {samples.tobytes(): place for place, samples in enumerate(self.samples)}
        self.emulator = stack.enter_context(create_emulator(board, self, config, network))
        self.settings = self.emulator.settings(config).model_copy(update={"silence_s": PATIENT_S})
        self.stop = threading.Event()

    def __iter__(self):
        return (Frame(samples, number, 0.0) for number, samples in enumerate(self.samples))

    def changed(self, **settings):
        return self.settings.model_copy(update=settings)

    def open(self, wait_for_board=False, **settings):
        return open_board(self.changed(**settings), self.stop, wait_for_board=wait_for_board, backlog_s=60)

    def take(self, count, **settings):
        with self.open(**settings) as board:
            return list(islice(board, count))

    def places(self, frames):
        """Where each frame is in the cycle. It fails for one that was not sent, bit for bit."""
        return [self._places[frame.samples.tobytes()] for frame in frames]

    def assert_numbered_as_sent(self, frames):
        assert (
            len({(place - f.number) % 64 for place, f in zip(self.places(frames), frames, strict=True)}) == 1
        )


def quick_config(board, folder):
    """The room profile with 8 chirps, every 10 ms."""
    path = room_config(board)
    if path.suffix == ".cfg":
        return write_cfg(folder / "board.cfg", base=path.read_text(), frameCfg="0 1 8 0 10 1 0")
    document = json.loads(path.read_text())
    document["device_config"]["fmcw_single_shape"] |= {
        "num_chirps_per_frame": 8,
        "frame_repetition_time_s": 0.01,
    }
    (folder / "board.json").write_text(json.dumps(document))
    return folder / "board.json"


@pytest.fixture
def rig(tmp_path, monkeypatch):
    with ExitStack() as stack:

        def build(board="iwr6843", config=None, network=None, transform=lambda samples: samples):
            built = Rig(board, config or quick_config(board, tmp_path), stack, network, transform)
            monkeypatch.syspath_prepend(built.emulator.folder)
            monkeypatch.setenv("PYTHONPATH", str(built.emulator.folder), prepend=os.pathsep)
            return built

        yield build
    for name in [name for name in sys.modules if name.startswith("ifxradarsdk")]:
        del sys.modules[name]
