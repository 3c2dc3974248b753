"""GPU providers, against a stand-in for ONNX Runtime's session that computes on the CPU."""

import tomllib
from pathlib import Path

import numpy as np
import onnxruntime as ort
import pytest
from packaging.requirements import Requirement

from edge.errors import RadarEdgeError
from edge.runtime import load_model, providers
from edge.sar import load_sar_model
from tests.runtime.toy import toy_model

CPU, CUDA, TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
RealSession = ort.InferenceSession


class Gpu:
    has_cudnn, lost, engines_built = True, False, 0


class StandIn:
    """As in ONNX Runtime: cuDNN is missed only in a run, a failed run moves to the CPU unless that is
    disabled, TensorRT builds an engine for a batch outside its range, and its cache ignores weights."""

    def __init__(self, gpu, graph, options, chain):
        self._gpu, self._fallback, self._largest_batch = gpu, True, 0
        self._provider, settings = chain[0]
        if limit := settings.get("trt_profile_max_shapes"):
            assert {"trt_profile_min_shapes", "trt_profile_opt_shapes"} <= settings.keys()
            self._largest_batch = int(limit.partition(":")[2].partition("x")[0])
        self._has_profile = bool(limit)
        cached = settings.get("trt_engine_cache_enable") == "True"
        engine = Path(settings["trt_engine_cache_path"], "graph.engine") if cached else None
        if engine and engine.exists():
            graph = engine.read_bytes()
        elif self._provider == TENSORRT:
            gpu.engines_built += 1
            if engine:
                engine.write_bytes(graph)
        self._real = RealSession(graph, options, providers=[CPU])
        self.get_inputs, self.get_outputs = self._real.get_inputs, self._real.get_outputs

    def get_providers(self):
        return [self._provider]

    def disable_fallback(self):
        self._fallback = False

    def run(self, names, inputs):
        if self._provider != CPU and not self._gpu.has_cudnn:
            raise NotImplementedError("cuDNN is unavailable for CUDA Execution Provider")
        if self._provider != CPU and self._gpu.lost:
            if not self._fallback:
                raise RuntimeError("EP_FAIL")
            self._provider = CPU
        if self._provider == TENSORRT and (batch := max(map(len, inputs.values()))) > self._largest_batch:
            assert not self._has_profile, "the input is outside the engine's profile"
            self._largest_batch = batch
            self._gpu.engines_built += 1
        return self._real.run(names, inputs)


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = Gpu()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(providers, "_has_cuda_driver", lambda: True)
    monkeypatch.setattr(ort, "preload_dlls", lambda: None)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(
        ort, "InferenceSession", lambda graph, options, providers: StandIn(gpu, graph, options, providers)
    )
    return gpu


@pytest.fixture
def folder(tmp_path):
    return toy_model(tmp_path / "model")


def test_without_cudnn_auto_takes_the_cpu_and_cuda_names_the_cause(gpu, folder):
    assert load_model(folder, "toy", "auto").provider == "cuda"
    gpu.has_cudnn = False
    assert load_model(folder, "toy", "auto").provider == "cpu"
    with pytest.raises(RadarEdgeError, match="cuda provider did not start: cuDNN"):
        load_model(folder, "toy", "cuda")


def test_a_session_never_moves_to_the_cpu_unnoticed(gpu, folder):
    model = load_model(folder, "toy", "cuda")
    gpu.lost = True
    with pytest.raises(RuntimeError, match="EP_FAIL"):
        model.run({"x": np.ones((1, 3), np.float32)})


def test_tensorrt_builds_one_engine_for_every_batch_size_and_restart(gpu, folder):
    for _ in range(2):
        model = load_model(folder, "toy", "tensorrt")
        for batch in (1, 2, 7, 32, 64, 150):
            x = np.arange(3 * batch, dtype=np.float32).reshape(-1, 3)
            assert np.array_equal(model.run({"x": x})["y"], 2 * x)
    assert gpu.engines_built == 1


def test_a_retrained_model_does_not_get_its_predecessors_engine(gpu, folder, tmp_path):
    load_model(folder, "toy", "tensorrt")
    retrained = load_model(toy_model(tmp_path / "retrained", 3), "toy", "tensorrt")
    assert retrained.run({"x": np.ones((1, 3), np.float32)})["y"].tolist() == [[3, 3, 3]]


def test_a_graph_that_takes_any_image_size_gets_no_fixed_profile(gpu):
    assert not load_sar_model(provider="tensorrt")._session._session._has_profile


@pytest.mark.parametrize(
    ("machine", "system"),
    [
        ("x86_64", "linux"),
        ("aarch64", "linux"),
        ("AMD64", "win32"),
        ("arm64", "darwin"),
        ("x86_64", "darwin"),
    ],
)
def test_the_gpu_extra_never_installs_both_onnx_runtime_wheels(machine, system):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, project["dependencies"] + project["optional-dependencies"]["gpu"])
    platform = {"platform_machine": machine, "sys_platform": system}
    names = {each.name for each in wanted if not each.marker or each.marker.evaluate(platform)}
    assert len(names & {"onnxruntime", "onnxruntime-gpu"}) == 1
