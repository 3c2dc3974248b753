"""Runs an ONNX graph on the CPU, on CUDA or with TensorRT."""

import contextlib
import ctypes
import hashlib
import io
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np

from edge.errors import RadarEdgeError

Provider = Literal["auto", "cpu", "cuda", "tensorrt"]
Shapes = Mapping[str, tuple[int, ...]]

TENSORRT_MAX_BATCH = 64

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_CHAINS = {"cpu": [_CPU], "cuda": [_CUDA, _CPU], "tensorrt": [_TENSORRT, _CUDA, _CPU]}
_FATAL_ONLY = 4
_WARM_UP_RUNS = 2


class Session:
    """A graph on one provider, which it never leaves. The first axis of each input is the batch."""

    def __init__(
        self, graph: bytes, provider: str, threads: int, provider_options: Mapping[str, str] | None = None
    ) -> None:
        import onnxruntime as ort  # slow to load, and `info` reads cards without it

        self.provider = provider
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        ort.set_default_logger_severity(_FATAL_ONLY)
        first, *others = _CHAINS[provider]
        if first not in ort.get_available_providers():
            raise RuntimeError("this build of ONNX Runtime does not have it")
        # ONNX Runtime prints its own fallback to stdout, where results go.
        with contextlib.redirect_stdout(io.StringIO()):
            if provider != "cpu":
                ort.preload_dlls()
            chain = [(first, dict(provider_options or {})), *others]
            self._session = ort.InferenceSession(graph, options, providers=chain)
        # CUDA is listed as available even without a GPU, so only the session knows whether it started.
        if self._session.get_providers()[0] != first:
            raise RuntimeError("there is no usable GPU, or a library is missing")
        self._session.disable_fallback()
        self._outputs = [output.name for output in self._session.get_outputs()]

    @property
    def only_batch_varies(self) -> bool:
        return all(isinstance(size, int) for each in self._session.get_inputs() for size in each.shape[1:])

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if self.provider == "tensorrt" and (batch := max(map(len, inputs.values()))) > TENSORRT_MAX_BATCH:
            parts = [
                self.run(
                    {name: values[start : start + TENSORRT_MAX_BATCH] for name, values in inputs.items()}
                )
                for start in range(0, batch, TENSORRT_MAX_BATCH)
            ]
            return {name: np.concatenate([part[name] for part in parts]) for name in self._outputs}
        return dict(zip(self._outputs, self._session.run(self._outputs, inputs), strict=True))

    def warm_up(self, shapes: Shapes) -> None:
        for _ in range(_WARM_UP_RUNS):
            self.run({name: np.zeros(shape, np.float32) for name, shape in shapes.items()})


def open_session(graph: bytes, provider: Provider, threads: int, warm_up_shapes: Shapes) -> Session:
    """A warmed-up session. Only `auto` may fall back to the CPU."""
    # The CPU goes first, so that a broken graph is not blamed on the GPU.
    on_cpu = Session(graph, "cpu", threads)
    on_cpu.warm_up(warm_up_shapes)
    if provider == "cpu" or (provider == "auto" and not _has_cuda_driver()):
        return on_cpu
    try:
        if provider == "tensorrt":
            ranges = _shape_ranges(warm_up_shapes) if on_cpu.only_batch_varies else {}
            on_gpu = Session(graph, "tensorrt", threads, _engine_cache(graph) | ranges)
        else:
            on_gpu = Session(graph, "cuda", threads)
        on_gpu.warm_up(warm_up_shapes)  # cuDNN is loaded only by the first convolution
    except Exception as error:  # ONNX Runtime's errors share no base class
        if provider == "auto":
            return on_cpu
        raise RadarEdgeError(
            f"The {provider} provider did not start: {error}. Install NVIDIA's driver 580 or newer and "
            f"radaredge's gpu extra{' and TensorRT 10' if provider == 'tensorrt' else ''}, or set the "
            "provider to auto or cpu."
        ) from error
    return on_gpu


def _shape_ranges(shapes: Shapes) -> dict[str, str]:
    """Without these, TensorRT stops to build a new engine whenever a batch is larger than any before."""
    batches = {"min": 1, "opt": TENSORRT_MAX_BATCH // 2, "max": TENSORRT_MAX_BATCH}
    return {
        f"trt_profile_{bound}_shapes": ",".join(
            f"{name}:{'x'.join(map(str, (batch, *shape[1:])))}" for name, shape in shapes.items()
        )
        for bound, batch in batches.items()
    }


def _engine_cache(graph: bytes) -> dict[str, str]:
    """A folder for each graph: ONNX Runtime's own key ignores weights, so retraining would change nothing."""
    import onnxruntime as ort

    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = caches / "radaredge" / "tensorrt" / ort.__version__ / hashlib.sha256(graph).hexdigest()
    folder.mkdir(parents=True, exist_ok=True)
    return {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
