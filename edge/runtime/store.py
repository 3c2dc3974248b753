"""Versioned models in a folder, with one atomic file that says which are deployed.

A version changes only to be repaired, so the folder can be copied with any tool, in any order.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import msgspec

from edge.errors import RadarEdgeError
from edge.files import atomic_folder, refuse_overwrite, scratch_in, write_file
from edge.runtime.card import CARD_FILE, GRAPH_FILE, MODEL_FILES, ModelCard, read_card
from edge.runtime.checksums import verify_checksums
from edge.runtime.copying import copy_model, match_or_repair
from edge.runtime.model import Model
from edge.runtime.providers import Provider
from edge.runtime.weights import check_weights

STORE_VERSION = 1
CURRENT_FILE = "current.json"
REPORT_FILE = "report.md"

_VERSION_NAME = r"^[0-9]{4,9}-[0-9a-f]{8}\Z"
_History = list[Annotated[str, msgspec.Meta(pattern=_VERSION_NAME)]]


class _Deployments(msgspec.Struct, kw_only=True):
    """The contents of current.json. Each history is oldest first, and ends with the current version."""

    format_version: int
    site: _History = []
    sensors: dict[str, _History] = {}

    def history(self, sensor: str | None) -> list[str]:
        return self.site if sensor is None else self.sensors.setdefault(sensor, [])


@dataclass(frozen=True)
class Version:
    """A stored model. If `fault` says why it is unusable, `card` is None. It is deployed for `sensors`."""

    name: str
    folder: Path
    card: ModelCard | None
    fault: str | None
    site_default: bool
    sensors: tuple[str, ...]


def is_store(path: Path) -> bool:
    return any((path / entry).exists() for entry in ("versions", "reports", CURRENT_FILE))


class ModelStore:
    """A folder of model versions. One that does not exist yet is empty, and reading does not create it."""

    def __init__(self, root: Path) -> None:
        if is_model(root):
            raise RadarEdgeError(f"{root} is a model, not a store. Give the store a folder of its own.")
        self.root = root
        self._versions = root / "versions"
        self._verified: dict[Path, object] = {}

    def current(self, sensor: str | None = None) -> Path | None:
        """The sensor's own version, else the site's. Raises if it is damaged or still being copied.

        Checksums are computed again only after a file has changed, so this is cheap to poll.
        """
        history = self._history_for(sensor)
        return self._verified_folder(self._versions / history[-1]) if history else None

    def fallbacks(self, sensor: str | None = None) -> Iterator[Path]:
        """Every undamaged version deployed so far, newest first, to start with if `current` is refused."""
        for name in reversed(self._history_for(sensor)):
            with suppress(RadarEdgeError):
                yield self._verified_folder(self._versions / name)

    def own_models(self) -> dict[str, str]:
        """The version of each sensor that does not follow the site's default."""
        return {sensor: history[-1] for sensor, history in self._read().sensors.items() if history}

    def versions(self) -> list[Version]:
        """Every version, oldest first, damaged ones included."""
        site, own = self._read().site[-1:], self.own_models()
        found = []
        for name in sorted({*self._names(), *site, *own.values()}):
            folder, card, fault = self._versions / name, None, None
            try:
                card = read_card(self._verified_folder(folder))
            except RadarEdgeError as error:
                fault = str(error)
            sensors = tuple(sorted(sensor for sensor in own if own[sensor] == name))
            found.append(Version(name, folder, card, fault, name in site, sensors))
        return found

    def find(self, wanted: str) -> Path:
        """A version by its name (0003-1a2b3c4d), its number (3) or its model's identity."""
        number = wanted.lower().removeprefix("v").zfill(4)
        matches = [
            name
            for name in self._names()
            if name == wanted or name.startswith(f"{number}-") or wanted.endswith(name[-9:])
        ]
        if exact := [name for name in matches if name == wanted]:
            matches = exact
        if len(matches) != 1:
            problem = f"has several versions {wanted}" if matches else f"has no version {wanted}"
            raise RadarEdgeError(f"{self.root} {problem}. Give a name from `radaredge models list`.")
        return self._versions / matches[0]

    def add(self, model: Path, report: str | None = None) -> str:
        """Copy a model folder in, without deploying it, and return the version's name.

        If the store has that model already, its version is returned, and repaired if it is damaged.
        """
        card = _checked_card(model)
        with self._locked():
            for version in self.versions():
                if match_or_repair(version.folder, model, card):
                    return version.name
                if version.card and version.card.task != card.task:
                    raise RadarEdgeError(
                        f"{self.root} holds {version.card.task} models and {model} is a {card.task} model. "
                        "Use one store for each task."
                    )
            number = 1 + max((int(name.partition("-")[0]) for name in self._names()), default=0)
            name = f"{number:04d}-{card.graph_sha256[:8]}"
            with atomic_folder(self._versions / name) as scratch:
                copy_model(model, scratch)
                if report is None and (model / REPORT_FILE).is_file():
                    report = (model / REPORT_FILE).read_text(encoding="utf-8", errors="replace")
                if report is not None:
                    # Owner-only, as it names labelled times. No checksum lists it, so serving can do without.
                    write_file(scratch / REPORT_FILE, report.encode())
        return name

    def deploy(
        self, version: str, sensors: Sequence[str] = (), replacing: Mapping[str | None, Path | None] = {}
    ) -> str:
        """Make a version current for these sensors, or else for the site, in one step. Returns its name.

        `replacing` is what the caller believes to be current: nothing is deployed if that has changed.
        """
        folder = self._verified_folder(self.find(version))
        _checked_card(folder)
        with self._editing() as deployments:
            if any(self.current(sensor) != expected for sensor, expected in replacing.items()):
                raise RadarEdgeError(
                    f"Another version was deployed in {self.root} meanwhile, so {folder.name} was not. "
                    "Run the command again to compare with that one."
                )
            for history in [deployments.history(sensor) for sensor in sensors] or [deployments.site]:
                if history[-1:] != [folder.name]:
                    history.append(folder.name)
        return folder.name

    def rollback(self, sensor: str | None = None, every: bool = False) -> Path | None:
        """Undo the latest deployment, or `every` one, and any damaged before it. Returns the current one."""
        with self._editing() as deployments:
            history = deployments.history(sensor)
            if not history:
                owner = "the site" if sensor is None else f"{sensor} alone"
                raise RadarEdgeError(
                    f"Nothing in {self.root} is deployed for {owner}, so there is nothing to roll back. "
                    "See `radaredge models list`."
                )
            undamaged = set() if every else set(self.fallbacks(sensor))
            history.pop()
            while history and self._versions / history[-1] not in undamaged:
                history.pop()
        return next(self.fallbacks(sensor), None)

    def save_report(self, text: str) -> Path:
        path = self.root / "reports" / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.md"
        write_file(path, text.encode())
        return path

    def _names(self) -> list[str]:
        entries = self._versions.iterdir() if self._versions.is_dir() else ()
        return [entry.name for entry in entries if re.match(_VERSION_NAME, entry.name)]

    def _history_for(self, sensor: str | None) -> list[str]:
        deployments = self._read()
        return deployments.site + (deployments.history(sensor) if sensor is not None else [])

    def _verified_folder(self, folder: Path) -> Path:
        try:
            stats = [(entry.name, entry.stat()) for entry in os.scandir(folder)]
            stamp = {(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in stats}
            if self._verified.get(folder) != stamp:
                verify_checksums(folder)
                self._verified[folder] = stamp
        except OSError as error:
            raise RadarEdgeError(
                f"{folder} cannot be read: {error.strerror}. Finish the copy, and check its permissions."
            ) from error
        return folder

    def _read(self) -> _Deployments:
        path = self.root / CURRENT_FILE
        try:
            deployments = msgspec.json.decode(path.read_bytes(), type=_Deployments)
        except FileNotFoundError:
            return _Deployments(format_version=STORE_VERSION)
        except (OSError, ValueError, RecursionError) as error:
            raise RadarEdgeError(
                f"{path} is damaged or half copied: {error}. Copy it again, or delete it and deploy."
            ) from error
        if deployments.format_version > STORE_VERSION:
            raise RadarEdgeError(
                f"{path} has format {deployments.format_version}, newer than {STORE_VERSION}. "
                "Upgrade radaredge."
            )
        return deployments

    @contextmanager
    def _editing(self) -> Iterator[_Deployments]:
        if not is_store(self.root):
            raise RadarEdgeError(f"{self.root} holds no versions. Check the path, or deploy a model to it.")
        with self._locked():
            deployments = self._read()
            yield deployments
            deployments.sensors = {name: history for name, history in deployments.sensors.items() if history}
            write_file(
                self.root / CURRENT_FILE,
                msgspec.json.format(msgspec.json.encode(deployments)) + b"\n",
                public=True,
            )

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock  # slow to load, and readers do without it

        self._versions.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / ".lock"):
            for leftover in scratch_in(self._versions):
                shutil.rmtree(leftover)
            yield


def is_model(path: Path) -> bool:
    """Whether the folder is a model, even a damaged one. Any other is a store, perhaps still empty."""
    return (path / CARD_FILE).exists() or (path / GRAPH_FILE).exists()


def refuse_model_overwrite(folder: Path, force: bool) -> None:
    """Even --force replaces only a model, since the whole folder goes."""
    names = {entry.name for entry in folder.iterdir()} if folder.is_dir() else set()
    if folder.is_file() or names - {*MODEL_FILES, REPORT_FILE}:
        raise RadarEdgeError(
            f"{folder} is not a model, or also holds files other than a model's. Choose another --out."
        )
    refuse_overwrite(folder, force)


def model_folder(path: Path, sensor: str | None = None) -> Path:
    """What `--model` means: the folder itself, or a store's current version."""
    if is_store(path):
        if (folder := ModelStore(path).current(sensor)) is None:
            raise RadarEdgeError(
                f"The store {path} has no current version. Run `radaredge models deploy`, "
                "or leave the model out to use the shipped one."
            )
        return folder
    if path.parent.name == "versions" and re.match(_VERSION_NAME, path.name):
        verify_checksums(path)
    return path


def load_model(path: Path, task: str, provider: Provider = "auto", threads: int = 1) -> Model:
    """Load a model folder, or a store's current version."""
    folder = model_folder(path)
    card = read_card(folder)
    if card.task != task:
        raise RadarEdgeError(f"{path} is a {card.task} model. This command needs a {task} model.")
    return Model(folder, card, provider, threads)


def _checked_card(folder: Path) -> ModelCard:
    """The card of a model whose graph runs and whose weights are whole."""
    card = Model(folder, read_card(folder), "cpu", 1).card
    check_weights(folder, card)
    return card
