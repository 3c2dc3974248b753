"""Small made-up streams of RDIs, fed to a frame log faster than time."""

import time

import msgspec
import numpy as np

from edge.clips import FrameLog, FrameLogSettings
from edge.counting import Count
from edge.radar import RdiFrame
from edge.radar.bgt60 import REFERENCE_PROFILE

SMALL = msgspec.structs.replace(
    REFERENCE_PROFILE, rx=1, chirps=8, samples=16, frame_period_s=0.25, antenna_positions_m=None
)
EPOCH = float(int(time.time()) - 86400)


def open_log(folder, **settings):
    return FrameLog(FrameLogSettings(folder=folder, **{"samples_per_hour": 0} | settings))


def rdi_at(number, profile=SMALL, epoch=EPOCH, level=1.0, fault=None):
    shape = profile.antennas, 4, profile.chirps, profile.range_bins
    values = np.random.default_rng(number).integers(-300, 300, shape, np.int16)
    time_s = number * profile.frame_period_s
    return RdiFrame(values, level, level, profile.chirps, number, time_s, epoch + time_s, fault)


def feed(log, start_s, end_s, count=1, confidence=0.9, sensor="hall", skew_s=0.0, profile=SMALL, **frame):
    for number in range(round(start_s / profile.frame_period_s), round(end_s / profile.frame_period_s)):
        log.observe(
            sensor, profile, rdi_at(number, profile, **frame), Count(count, confidence), "m-1", skew_s
        )
    log.flush()


def clip_ending(log, end_s, sensor="hall", **options):
    """A clip of the 10 s before `end_s`, with no history, or None if the log could not keep it."""
    log.forget(sensor)
    feed(log, end_s - 10, end_s, sensor=sensor, **options)
    kept = log.keep_recent(sensor)
    return None if kept.exception(60) else kept.result()


def metric(log, name, **labels):
    samples = [sample for family in log.collect() for sample in family.samples]
    return sum(
        s.value for s in samples if s.name == f"radaredge_log_{name}" and labels.items() <= s.labels.items()
    )
