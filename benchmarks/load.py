"""Many live sensors from one process, sending ready-made steps through the real sender."""

import time
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.workloads import steps_of
from edge.radar import Profile
from edge.radar.step import STEP_S
from edge.stream import CountMessage, StepSender, Subscriber
from tests.sites import TestSite

RATE_HZ = round(1 / STEP_S)


class FakeSensor:
    def __init__(self, site: TestSite, index: int, profile: Profile) -> None:
        self.name, self.profile = f"room{index}", profile
        self.link = site.link(self.name)
        self.sender = StepSender(self.link, profile, live=True)
        self.clock_offset_s = 0.0
        self.frames_per_step = round(STEP_S / profile.frame_period_s)
        self.offered_frames = 0
        self.step_number = 7 * index  # so that sensors show different moments of the scene

    def offer(self) -> None:
        self.step_number += 1
        self.offered_frames += self.frames_per_step
        steps = steps_of(self.profile)
        step = replace(
            steps[self.step_number % len(steps)],
            number=self.step_number * self.frames_per_step,
            time_s=self.step_number * STEP_S,
            utc_s=time.time() + self.clock_offset_s,
        )
        self.sender.offer(step, self.frames_per_step)
        self.sender.exchange()


@dataclass(frozen=True)
class Phase:
    offered: int
    latencies_s: list[float]
    counted_by_sensor: Counter[str]
    seconds: float

    @property
    def dropped(self) -> int:
        return self.offered - len(self.latencies_s)

    def latency_ms(self, percentile: float) -> float:
        return float(np.percentile(self.latencies_s, percentile)) * 1e3


def drive(sensors: list[FakeSensor], reader: Subscriber, rate_hz: float, seconds: float) -> Phase:
    """Latency runs from a step's offer to its count's arrival at a subscriber."""
    latencies_s, counted = [], Counter[str]()
    started_utc_s, started_s = time.time(), time.perf_counter()

    def listen(until_s: float) -> None:
        while True:
            message = reader.receive(max(0, until_s - time.perf_counter() + 0.001))
            if isinstance(message, CountMessage) and message.frame and message.utc_s >= started_utc_s:
                latencies_s.append(time.time() - message.utc_s)
                counted[message.sensor] += 1
            elif message is None:
                return
            if message and time.perf_counter() > until_s > started_s:
                until_s = 0  # take only what has already arrived

    steps = round(seconds * rate_hz) * len(sensors)
    for index in range(steps):
        listen(started_s + index / (rate_hz * len(sensors)) - 0.001)
        sensors[index % len(sensors)].offer()
    elapsed_s = time.perf_counter() - started_s
    for _ in range(10):
        listen(time.perf_counter() + 0.05)
        for sensor in sensors:
            sensor.sender.exchange()
    return Phase(steps, latencies_s, counted, elapsed_s)
