"""The example sites, units, image and manifests, as far as they can be checked without running them."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml

from edge.boards.infineon import serial as infineon_serial
from edge.boards.ti import console as ti_console
from edge.boards.ti import dca1000_card
from edge.capture.sources import source_profile
from edge.config.site import load_site
from edge.counting import load_counting_model
from tests.sites import TestSite, wait_for


def moved(text, root):
    """The same text with the system's folders under `root`."""
    return re.sub(r"/(etc|var/lib)/radaredge", lambda found: f"{root}{found[0]}", text)


def manifests(deploy):
    files = sorted((deploy / "kubernetes").glob("*.yaml"))
    return [document for file in files for document in yaml.safe_load_all(file.read_text())]


@pytest.mark.parametrize("name", ["one-machine", "server", "fleet-sensor", "streaming-sensor"])
def test_an_example_site_loads_and_the_shipped_model_covers_its_board(deploy, name):
    site = load_site(deploy / f"sites/{name}.yaml")
    sources = [sensor.source for sensor in site.sensors.values() if sensor.source]
    assert len(sources) == (0 if name == "server" else 1)
    for source in sources:
        load_counting_model(None, "cpu").check_covers(source_profile(source))
    if name.endswith("sensor"):
        assert site.sensors.keys() <= load_site(deploy / "sites/server.yaml").sensors.keys()


def test_systemd_accepts_the_units_and_rates_them_confined(deploy, check, tmp_path):
    units = shutil.copytree(deploy / "systemd", tmp_path / "units")
    for unit in units.glob("*.service"):
        unit.write_text(re.sub(r"(?m)^ExecStart=\S+", f"ExecStart={sys.executable}", unit.read_text()))
    instances = [units / f"radaredge@{command}.service" for command in ("run", "serve", "capture")]
    others = [unit for unit in units.glob("radaredge-*") if unit.is_file()]
    # A misspelt setting is only a warning, which names the file.
    assert "radaredge" not in check("systemd-analyze", "verify", *instances, *others)
    check("systemd-analyze", "security", "--offline=true", "--threshold=25", *instances)


def test_a_sandboxed_unit_that_may_use_a_gpu_starts_after_its_device_nodes_are_made(deploy):
    units = {unit.name: unit.read_text() for unit in (deploy / "systemd").glob("*.service")}
    maker = units.pop("radaredge-nvidia.service")
    assert "nvidia-modprobe -u" in maker
    assert not re.search(r"(?m)^(User|NoNewPrivileges|DevicePolicy|ProtectKernelModules)=", maker)
    for text in units.values():
        assert "DeviceAllow=char-nvidia*" in text
        assert all(re.search(rf"(?m)^{key}=.*radaredge-nvidia.service", text) for key in ("Wants", "After"))


def test_the_udev_rule_and_sysctl_fit_the_drivers(deploy):
    pattern = r'idVendor}=="(\w+)"(?:, ATTRS{idProduct}=="(\w+)")?'
    matched = re.findall(pattern, (deploy / "systemd/udev.rules").read_text())
    assert {":".join(filter(None, ids)) for ids in matched} == {*ti_console.USB_IDS, *infineon_serial.USB_IDS}
    assert f"rmem_max = {dca1000_card.RECEIVE_BUFFER_BYTES}\n" in (deploy / "systemd/sysctl.conf").read_text()


def test_hadolint_accepts_the_dockerfile(deploy, check):
    check("hadolint", deploy.parent / "Dockerfile")


def test_the_build_context_has_all_that_the_image_copies(deploy):
    root = deploy.parent
    lines = re.findall(r"^COPY (?!--from)(.*) \S+$", (root / "Dockerfile").read_text(), re.MULTILINE)
    copied = {path for line in lines for path in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (root / ".dockerignore").read_text(), re.MULTILINE))
    assert all((root / path).exists() for path in copied)


def test_compose_accepts_its_file(deploy, check):
    check("docker-compose", "-f", deploy / "compose.yaml", "config", "--quiet")


def test_compose_publishes_on_loopback_and_mounts_what_exists(deploy):
    compose = yaml.safe_load((deploy / "compose.yaml").read_text())
    for service in compose["services"].values():
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))
        for source in (volume.partition(":")[0] for volume in service["volumes"]):
            assert (deploy / source).exists() if source.startswith(".") else source in compose["volumes"]


def test_composes_commands_bring_up_a_healthy_site(deploy, program, tmp_path):
    (tmp_path / "var/lib/radaredge/models").mkdir(parents=True)
    setup = yaml.safe_load((deploy / "compose.yaml").read_text())["services"]["keys"]
    script = f'radaredge() {{ {shlex.quote(sys.executable)} -m edge "$@"; }}\n{setup["command"][0]}'
    subprocess.run([program("sh"), *setup["entrypoint"][1:], moved(script, tmp_path)], check=True)
    settings = yaml.safe_load(moved((deploy / "docker/site.yaml").read_text(), tmp_path))
    del settings["http"]  # a free port on loopback takes its place
    with TestSite(tmp_path / "etc/radaredge", **settings) as site:

        def health():
            url = {"RADAREDGE_HEALTH_URL": f"{site.url}/healthz", "http_proxy": site.url + "0"}
            return subprocess.run([sys.executable, deploy / "docker/healthcheck.py"], env=os.environ | url)

        assert health().returncode == 1
        site.start("run")
        assert health().returncode == 0
        token = (tmp_path / "var/lib/radaredge/read-only.token").read_text().strip()
        site.http.headers["authorization"] = f"Bearer {token}"
        wait_for(
            lambda: all(site.metric("frames_counted_total", sensor=name) for name in settings["sensors"])
        )


def test_the_manifests_match_kubernetes_schemas(deploy, check):
    output = check("kubernetes-validate", "--strict", *(deploy / "kubernetes").glob("*.yaml"))
    assert output.count("passed") == len(manifests(deploy))


def test_each_pod_has_its_own_sensors_and_address(deploy, tmp_path):
    by_name = {(each["kind"], each["metadata"]["name"]): each for each in manifests(deploy)}
    servers = by_name["StatefulSet", "radaredge"]["spec"]
    (container,) = servers["template"]["spec"]["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    names = []
    for index in range(servers["replicas"]):
        pod = f"radaredge-{index}"
        folder, _, file = container["args"][-1].replace("$(POD_NAME)", pod).rpartition("/")
        (tmp_path / file).write_text(by_name["ConfigMap", "radaredge-sites"]["data"][file])
        site = load_site(tmp_path / file)
        assert {
            folder,
            *(path.as_posix() for path in (site.keys, site.model, site.log.folder.parent)),
        } <= mounts
        assert (site.stream, site.http.port) == (f"tcp://0.0.0.0:{ports['stream']}", ports["http"])
        assert [*by_name["Service", f"radaredge-stream-{index}"]["spec"]["selector"].values()] == [pod]
        names += site.sensors
    assert len(names) == len(set(names)) > servers["replicas"]
