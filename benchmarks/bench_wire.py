"""What a sensor sends, and what picking the steps at capture saves."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.harness import Report, Table, real_data, verdict
from benchmarks.workloads import TI_PROFILE
from edge.counting import Count
from edge.outputs.result import Arrival, Result
from edge.radar import ChirpProfile, FrontEnd, Source
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording, read_profile
from edge.simulation import WALKING, simulate_room
from edge.stream import StepSender
from edge.stream.messages import Buffer, CountMessage, Message, decode

EIGHT_ANTENNAS = Path(__file__).parents[1] / "firmware_cfg/iwr6843_room.cfg"


class _Meter:
    """A link that adds up what is sent, and answers at once."""

    sensor = "meeting room"

    def __init__(self) -> None:
        self.bytes = 0
        self._answers: list[CountMessage] = []

    def send(self, parts: Sequence[Buffer]) -> bool:
        self.bytes += sum(map(len, parts))
        header = decode(parts)[0]
        result = Result(self.sensor, Count(0, 1), "", True, header.stream, Arrival(header, None, None, 0))
        self._answers.append(result.count_message())
        return True

    def receive(self, wait_s: float) -> Iterator[Message]:
        while self._answers:
            yield self._answers.pop(0)


def run() -> Report:
    points = real_data("radar/points")
    cases = [
        ("Reference, 8 simulated walkers", _walkers(REFERENCE_PROFILE, 20), 1),
        ("TI, 8 antennas, 8 simulated walkers", _walkers(read_profile(EIGHT_ANTENNAS), 10), 3),
        ("TI 12 × 128 × 256, 8 simulated walkers", _walkers(TI_PROFILE, 2), None),
        ("Real: `busy_room`", open_recording(real_data("radar/infineon/busy_room")), 1),
        ("Real points: `people_tracking.dat`", open_recording(points / "uart/people_tracking.dat"), 0.2),
        ("Real points: `sits_at_a_desk`", open_recording(points / "visualizer/sits_at_a_desk"), 0.2),
        ("Real points: `77ghz_085.csv`", open_recording(points / "walkers/77ghz_085.csv"), 0.2),
    ]
    return Report(
        "The wire",
        [
            "Rates leave out TCP and CURVE. CPU is the time to make and pack the steps, over that of "
            "making every frame's maps.",
            Table(["Source", "Mbit/s", "CPU", "Target"], [_row(*case) for case in cases]),
        ],
    )


def _walkers(profile: ChirpProfile, seconds: float) -> Source:
    return simulate_room(profile, seconds, 1, 8, habits=WALKING)


def _row(name: str, source: Source, limit_mbit_s: float | None) -> tuple[str, ...]:
    frames, profile, meter = list(source), source.profile, _Meter()
    sender, started_s = StepSender(meter, profile, live=True), time.process_time()
    for frame in frames:
        sender.feed(frame)
        sender.exchange()
    steps_s, cpu = time.process_time() - started_s, ""
    if isinstance(profile, ChirpProfile):
        front_end, started_s = FrontEnd(profile), time.process_time()
        for frame in frames:
            front_end.process(frame)
        cpu = f"{steps_s / (time.process_time() - started_s):.2f}×"
    mbit_s = 8e-6 * meter.bytes / (len(frames) * profile.frame_period_s)
    target = verdict(f"{limit_mbit_s:g} Mbit/s", mbit_s <= limit_mbit_s) if limit_mbit_s else ""
    return name, f"{mbit_s:.3g}", cpu, target
