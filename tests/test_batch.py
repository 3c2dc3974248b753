import itertools
import multiprocessing
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from PIL import Image

from benchmarks.sar_scenes import sea_with_ships
from edge.batch import Job, Workers, run_batch
from edge.errors import RadarEdgeError
from edge.processes import map_ahead
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import simulate_room
from edge.simulation.saving import save_set
from tests.batch_jobs import shout
from tests.sites import free_ports, wait_for


def jobs_for(folder, *texts):
    jobs = []
    for index, text in enumerate(texts):
        source, target = folder / f"{index}.in", folder / f"{index}.out"
        source.write_text(text)
        jobs.append(Job(source.name, shout, (source, target), [source], [target]))
    return jobs


def runs(folder):
    return [len(path.read_text()) for path in sorted(folder.glob("*.runs"))]


def test_a_rerun_does_only_what_failed(tmp_path):
    jobs = jobs_for(tmp_path, "a", "bad", "c")
    outcome = run_batch(jobs, str, Workers(1), tmp_path)
    assert (outcome.results, outcome.failures) == (["A", None, "C"], ["1.in: it is bad"])
    (tmp_path / "1.in").write_text("b")
    assert run_batch(jobs, str, Workers(1), tmp_path).results == ["A", "B", "C"]
    assert runs(tmp_path) == [1, 2, 1]
    with pytest.raises(RadarEdgeError, match="--force"):
        run_batch(jobs, str, Workers(1), tmp_path)


def test_a_changed_input_is_done_again(tmp_path):
    jobs = jobs_for(tmp_path, "a", "bad")
    run_batch(jobs, str, Workers(1), tmp_path)
    (tmp_path / "0.in").write_text("changed")
    assert run_batch(jobs, str, Workers(1), tmp_path).results == ["CHANGED", None]
    assert run_batch(jobs[:1], str, Workers(1), tmp_path).results == ["CHANGED"]
    assert runs(tmp_path) == [2, 2]


def test_outputs_that_share_a_name_are_refused_before_anything_runs(tmp_path):
    first, second = jobs_for(tmp_path, "a", "b")
    twin = Job("twin", shout, second.arguments, [], [tmp_path / "0.OUT"])
    with pytest.raises(RadarEdgeError, match=r"0\.in and twin would both write"):
        run_batch([first, twin], str, Workers(1), tmp_path)
    assert runs(tmp_path) == []


def test_a_killed_pool_process_is_reported_and_the_batch_resumes(tmp_path):
    jobs = jobs_for(tmp_path, "a", "deadly", "c")
    assert any(
        "1.in: its worker died" in text for text in run_batch(jobs, str, Workers(2), tmp_path).failures
    )
    assert not list(tmp_path.glob(".partial-*"))
    assert run_batch(jobs, str, Workers(2), tmp_path).results == ["A", "DEADLY", "C"]


def test_a_remote_cluster_needs_tls(tmp_path, monkeypatch):
    monkeypatch.setattr("distributed.Client", None)  # so that nothing can connect, whatever the guard does
    with pytest.raises(RadarEdgeError, match="TLS"):
        run_batch(jobs_for(tmp_path, "a"), str, Workers(cluster="tcp://scheduler.invalid:8786"))


@pytest.fixture
def cluster(tmp_path):
    (port,) = free_ports(1)
    address = f"tcp://127.0.0.1:{port}"
    dask, local = [sys.executable, "-m", "dask"], ["--host", "127.0.0.1", "--no-dashboard"]
    local += ["--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, *local, "--nthreads", "1", "--no-nanny"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "dask.log").open("w"))
        processes = []
        for command in ([*dask, "scheduler", "--port", str(port), *local], worker, worker):
            processes.append(stack.enter_context(subprocess.Popen(command, env=environment, stderr=log)))
            stack.callback(processes[-1].kill)
        wait_for(lambda: (tmp_path / "dask.log").read_text().count("Registered to") == 2)
        yield address, processes[1:]


def test_a_dask_cluster_loses_a_worker_and_gives_the_single_process_results(cluster, radaredge, tmp_path):
    address, workers = cluster
    outcome = run_batch(jobs_for(tmp_path, "a", "deadly", "c", "d"), str, Workers(cluster=address), tmp_path)
    assert outcome.results == ["A", "DEADLY", "C", "D"]
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    rooms = [simulate_room(REFERENCE_PROFILE, 2, people, people) for people in (1, 2)]
    labels = save_set(rooms, tmp_path / "rooms")
    scenes = [tmp_path / f"sea{seed}.png" for seed in (1, 2)]
    for seed, path in enumerate(scenes):
        Image.fromarray(sea_with_ships(104, 200, 1, seed)[0]).save(path)

    def results(name, *where):
        """Outputs are named relative to the working folder, which the workers do not share."""
        (folder := tmp_path / name).mkdir()
        printed = [
            radaredge(*command, *where, cwd=folder).stdout
            for command in (
                ["replay", *sorted(labels.parent.glob("*.mcap")), "--out", "counts"],
                ["evaluate", labels, "--json"],
                ["sar", "scan", *scenes, "--out", "scans"],
            )
        ]
        return printed, {path.name: path.read_bytes() for path in folder.glob("*/*")}

    here = results("here", "--jobs", 1)
    assert len(here[1]) == 10
    assert results("there", "--cluster", address) == here


def test_map_ahead_keeps_the_order_and_stops_its_workers_when_closed_early():
    with closing(map_ahead(abs, range(0, -1000, -1), processes=2, ahead=4)) as results:
        assert list(itertools.islice(results, 10)) == list(range(10))
        assert len(multiprocessing.active_children()) == 2
    assert not multiprocessing.active_children()
