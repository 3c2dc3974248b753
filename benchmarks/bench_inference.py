"""Whether int8 and batching pay for the shipped counting model."""

import logging
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from benchmarks.harness import Report, Table, median_seconds
from edge.counting import SHIPPED_MODEL, SensorMemory
from edge.counting.model import DETECTOR_OUTPUT, GRAPH_INPUT
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.runtime.card import GRAPH_FILE
from edge.runtime.providers import Session
from edge.simulation import MIXED, simulate_room

BATCHES = (1, 32)


def run() -> Report:
    from onnxruntime.quantization import quantize_static

    calibration, _ = _inputs(range(500, 509))
    inputs, truth = _inputs(range(600, 627))
    feeds = ({GRAPH_INPUT: one[None]} for one in calibration[::8])
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)
        int8 = Path(folder) / GRAPH_FILE
        quantize_static(
            SHIPPED_MODEL / GRAPH_FILE,
            int8,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
        )
        logging.disable(logging.NOTSET)
        graphs = {"float32, as shipped": (SHIPPED_MODEL / GRAPH_FILE).read_bytes(), "int8": int8.read_bytes()}
    rows, shipped = [], None
    for name, graph in graphs.items():
        infer = Session(graph, "cpu", 1).run
        counts = (
            np.concatenate(
                [infer({GRAPH_INPUT: part})[DETECTOR_OUTPUT] for part in np.array_split(inputs, 32)]
            )
            .sum(axis=(1, 2))
            .round()
        )
        shipped = counts if shipped is None else shipped
        cases = {str(n): partial(infer, {GRAPH_INPUT: inputs[:n]}) for n in BATCHES}
        seconds = median_seconds(cases, 5, clock=time.process_time)
        times_ms = [f"{seconds[str(n)] / n * 1e3:.3f}" for n in BATCHES]
        rows.append((name, *times_ms, f"{np.mean(counts == truth):.1%}", f"{np.mean(counts != shipped):.1%}"))
    return Report(
        "int8 and batching",
        [
            f"The graph alone, in CPU time, for {len(inputs):,} inputs from 27 simulated rooms with 0 to 8 "
            "people. int8 is ONNX Runtime's static quantisation, per channel, calibrated on 9 other rooms. "
            "Answers are the map's sum, without the tracker. serve batches only frames that are already "
            "waiting, so batching adds no delay.",
            Table(["Graph", *(f"ms an input, batch {n}" for n in BATCHES), "Exact", "Answers changed"], rows),
        ],
    )


def _inputs(seeds: range) -> tuple[np.ndarray, np.ndarray]:
    inputs, truth = [], []
    for seed in seeds:
        room, memory = (
            simulate_room(REFERENCE_PROFILE, 8, seed, seed % 9, habits=MIXED),
            SensorMemory(REFERENCE_PROFILE),
        )
        for rdi, places in room.rdi_frames(lambda number: number % 5 == 0):
            if steps := memory.advance(rdi, 0.25, locates=True):
                inputs.append(memory.counter.observe(rdi, steps))
                truth.append(len(places))
    return np.stack(inputs), np.array(truth)
