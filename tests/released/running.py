"""A service as a user starts it. Nothing here imports radaredge."""

import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress

import httpx
import yaml


def free_ports(count):
    with ExitStack() as held:
        servers = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in servers]


def wait_for(condition, timeout_s=90):
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.1)


class Service:
    def __init__(self, folder, command, settings):
        stream, counts, http = free_ports(3)
        self.stream, self.counts = f"tcp://127.0.0.1:{stream}", f"tcp://127.0.0.1:{counts}"
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{http}", trust_env=False, timeout=20)
        addresses = {"stream": self.stream, "counts": self.counts, "http": {"port": http}}
        (folder / "site.yaml").write_text(yaml.safe_dump(addresses | settings))
        self._output = folder / "output.txt"
        with self._output.open("w") as output:
            line = [sys.executable, "-m", "edge", command, "-c", str(folder / "site.yaml")]
            self._process = subprocess.Popen(line, stdout=output, stderr=output)

    def wait_until_ready(self):
        wait_for(lambda: self._process.poll() is not None or self.http.get("/readyz").is_success)
        assert self._process.poll() is None, self._output.read_text()

    def sensors(self):
        return {sensor["name"]: sensor for sensor in self.http.get("/api/sensors").json()["sensors"]}

    def stop(self):
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(20)
        self._process.kill()
        self.http.close()
        assert "Traceback" not in self._output.read_text(), self._output.read_text()
