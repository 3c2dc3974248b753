"""Where a graph runs."""

import contextlib
import ctypes
import io
import sys
from typing import Literal

import onnxruntime as ort

from edge.errors import RadarEdgeError

Provider = Literal["auto", "cpu", "cuda", "tensorrt"]

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_CHAINS = {"cpu": [_CPU], "cuda": [_CUDA, _CPU], "tensorrt": [_TENSORRT, _CUDA, _CPU]}
_FATAL_ONLY = 4


def open_session(graph: bytes, provider: Provider, threads: int) -> tuple[ort.InferenceSession, str]:
    """A session and the provider that really runs it. Only `auto` may fall back to the CPU."""
    wanted = provider if provider != "auto" else "cuda" if _has_cuda_driver() else "cpu"
    chain = [name for name in _CHAINS[wanted] if name in ort.get_available_providers()]
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    ort.set_default_logger_severity(_FATAL_ONLY)
    # ONNX Runtime prints its own fallback to stdout, where results go.
    with contextlib.redirect_stdout(io.StringIO()):
        if _CUDA in chain:
            ort.preload_dlls()
        session = ort.InferenceSession(graph, options, providers=chain)
    # It lists CUDA as available even without a GPU, so only the session knows.
    actual = next(name for name, (first, *_) in _CHAINS.items() if first == session.get_providers()[0])
    if provider not in ("auto", actual):
        raise RadarEdgeError(
            f"The {provider} provider did not start. Install the NVIDIA driver and radaredge's gpu extra"
            f"{' and TensorRT' if provider == 'tensorrt' else ''}, or set the provider to auto or cpu."
        )
    return session, actual


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True
