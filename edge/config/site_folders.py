"""Where a site keeps its frame log and model store: named outright, or read from its YAML file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from edge.errors import RadarEdgeError

DEFAULT_CONFIG = Path("site.yaml")


@dataclass(frozen=True)
class SiteFolders:
    """`pinned` sensors name a model of their own in the YAML file, so `store` does not serve them."""

    log: Path | None = None
    store: Path | None = None
    sensors: tuple[str, ...] = ()
    pinned: Mapping[str, Path] = field(default_factory=dict)
    file: Path | None = None
    timezone: str | None = None

    def need_log(self) -> Path:
        if self.log is None:
            raise RadarEdgeError("Which frame log? Pass --log DIR, or -c with a site file that keeps one.")
        return self.log

    def need_store(self) -> Path:
        if self.store is None:
            raise RadarEdgeError(
                "Which store? Pass --store DIR, or make a folder and name it as `model` in the site file."
            )
        return self.store

    def model_for(self, sensor: str | None, given: Path | None = None) -> Path:
        """The folder of the `given` model or store, or else of what the sensor counts with."""
        from edge.counting import SHIPPED_MODEL
        from edge.runtime.store import ModelStore, is_model, model_folder

        if given:
            return SHIPPED_MODEL if means_shipped(given) else model_folder(given, sensor)
        source = self.pinned.get(sensor or "") or self.store or SHIPPED_MODEL
        return source if is_model(source) else ModelStore(source).current(sensor) or SHIPPED_MODEL


def site_folders(config: Path | None, log: Path | None = None, store: Path | None = None) -> SiteFolders:
    if config is None and (log or store or not DEFAULT_CONFIG.is_file()):
        return SiteFolders(log, store)
    from edge.config.site import load_site

    site = load_site(config or DEFAULT_CONFIG)
    store = store or site.model
    pinned = {
        name: each.model for name, each in site.sensors.items() if each.model and not _same(each.model, store)
    }
    log = log or (site.log.folder if site.log else None)
    return SiteFolders(log, store, tuple(site.sensors), pinned, config or DEFAULT_CONFIG, site.timezone)


def means_shipped(model: Path | None) -> bool:
    """`--model shipped`, unless a folder has that name."""
    return model == Path("shipped") and not model.exists()


def _same(path: Path, other: Path | None) -> bool:
    return other is not None and path.resolve() == other.resolve()
