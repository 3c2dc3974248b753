"""Real radaredge processes on free loopback ports, for tests and benchmarks."""

import itertools
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import cache

import httpx
import yaml
import zmq
from prometheus_client.parser import text_string_to_metric_families

from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.simulation import WALKING, simulate_room
from edge.stream.keys import KeyFolder
from edge.stream.link import Link

FIRST_PORT = 20_000 + os.getpid() % 23 * 500
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 500))


def free_ports(count):
    """Each is handed out once, from below the range that the system picks from, so nothing takes it first."""
    return list(itertools.islice(filter(is_free, PORTS), count))


def is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)


def simulated(people=1):
    return {"source": {"type": "simulator", "people": people}}


@cache
def walker_rdis(frames=80, profile=REFERENCE_PROFILE):
    front_end = FrontEnd(profile)
    room = simulate_room(profile, frames * profile.frame_period_s, 1, 1, habits=WALKING)
    return [front_end.process(frame) for frame in room]


class TestSite:
    """A site.yaml and the processes started on it. Leaving the `with` block ends them."""

    __test__ = False

    def __init__(self, folder, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        stream, counts, self.port = free_ports(3)
        self.folder, self.path = folder, folder / "site.yaml"
        self.settings = {
            "stream": f"tcp://127.0.0.1:{stream}",
            "counts": f"tcp://127.0.0.1:{counts}",
            "http": {"port": self.port},
        }
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=20, verify=False)
        self.context = zmq.Context()
        self._processes = []
        self.update(**settings)

    def update(self, **settings):
        self.settings |= settings
        self.path.write_text(yaml.safe_dump(self.settings))

    def start(self, command, *arguments, **options):
        """`serve` and `run` return once they are ready."""
        with (self.folder / "output.txt").open("a") as output:
            line = [sys.executable, "-m", "edge", command, "-c", str(self.path), *arguments]
            process = subprocess.Popen(line, stdout=output, stderr=output, **options)
        self._processes.append(process)
        if command != "capture":
            wait_for(lambda: process.poll() is not None or self.http.get("/readyz").is_success)
            assert process.poll() is None, self.output()
        return process

    def link(self, sensor, keys=None):
        return Link(self.context, self.settings["stream"], sensor, KeyFolder(keys) if keys else None)

    def output(self):
        return (self.folder / "output.txt").read_text()

    def samples(self):
        text = self.http.get("/metrics").raise_for_status().text
        return [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def metric(self, name, **labels):
        """The sum of the matching series of radaredge_NAME, or None if there is none."""
        name = f"radaredge_{name}"
        values = [s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items()]
        return sum(values) if values else None

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for process in self._processes:
            process.terminate()
        for process in self._processes:
            with suppress(subprocess.TimeoutExpired):
                process.wait(15)
            process.kill()
        self.http.close()
        self.context.destroy(linger=0)
        if self._processes:
            print(self.output() if failure else "", end="")
            assert "Traceback" not in self.output(), self.output()
