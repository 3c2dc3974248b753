"""The built wheel, as a sensor has it: without the extras, and away from this folder."""

import json
import os
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions, requires, version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.sites import free_ports

ROOT = Path(__file__).parents[1]
# These need an extra, and are loaded only by the commands that say so.
OPTIONAL = ("av", "matplotlib", "rasterio", "sarkit", "pyogrio", "affine")

HIDE = """
import sys
from importlib.metadata import version
class Hide:
    def find_spec(self, name, path=None, target=None):
        if name in {hidden!r}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)
sys.meta_path.insert(0, Hide())
# Asking for a package that is not installed gives None, and no error.
import importlib.util
find_spec = importlib.util.find_spec
importlib.util.find_spec = lambda name, *rest: None if name in {hidden!r} else find_spec(name, *rest)
"""
IMPORT_ALL = f"""
import importlib, pkgutil, edge
for module in pkgutil.walk_packages(edge.__path__, "edge."):
    try:
        importlib.import_module(module.name)
    except ModuleNotFoundError as error:
        assert error.name in {OPTIONAL!r}, (module.name, error.name)
print(edge.__file__)
"""


def base_requirements(name, found):
    for requirement in map(Requirement, requires(name) or ()):
        wanted = not requirement.marker or requirement.marker.evaluate({"extra": ""})
        if wanted and (needed := canonicalize_name(requirement.name)) not in found:
            found.add(needed)
            base_requirements(needed, found)
    return found


@pytest.fixture(scope="module")
def sensor(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(installed := folder / "installed")
    base = base_requirements("radaredge", {"radaredge"})
    owners = packages_distributions().items()
    hidden = {module for module, names in owners if not base & set(map(canonicalize_name, names))}
    assert "torch" in hidden
    (installed / "sitecustomize.py").write_text(HIDE.format(hidden=hidden))
    (work := folder / "work").mkdir()
    return {"cwd": work, "env": os.environ | {"PYTHONPATH": str(installed)}}


def test_everything_in_edge_imports(sensor):
    result = subprocess.run([sys.executable, "-c", IMPORT_ALL], capture_output=True, text=True, **sensor)
    assert "/installed/edge/" in result.stdout, result.stderr


def test_demo_replay_and_the_board_profiles_work(sensor, radaredge):
    assert "occupied" in radaredge("demo", "--seconds", 2, "--port", *free_ports(1), **sensor).stdout
    radaredge(
        "simulate", "--out", "a.mcap", "--seconds", 1, "--profile", "firmware_cfg/iwr6843_room.cfg", **sensor
    )
    assert json.loads(radaredge("replay", "a.mcap", "--json", **sensor).stdout.splitlines()[0])["frame"] == 0


def test_loading_a_model_leaves_no_telemetry(sensor, tmp_path):
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    environment = {name: value for name, value in sensor["env"].items() if name not in unset}
    code = "from edge.counting import load_counting_model; load_counting_model()"
    subprocess.run([sys.executable, "-c", code], check=True, env=environment | {"HOME": str(tmp_path)})
    assert not list(tmp_path.iterdir())


def test_it_names_its_release(sensor, radaredge):
    assert radaredge("--version", **sensor).stdout.split() == ["radaredge", version("radaredge")]


def test_a_missing_extra_is_named(sensor, radaredge):
    assert (
        "'.[train]'"
        in radaredge(
            "train", "--simulate", "firmware_cfg/iwr6843_room.cfg", "--out", "m", fails=True, **sensor
        ).stderr
    )
