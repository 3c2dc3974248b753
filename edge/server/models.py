"""Which model counts each sensor. A new version is warmed aside, then swapped in between frames."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from edge.counting import SHIPPED_MODEL, CountingModel, load_counting_model
from edge.errors import RadarEdgeError
from edge.radar import Profile
from edge.runtime import ModelStore
from edge.runtime.card import CARD_FILE, GRAPH_FILE
from edge.runtime.providers import Provider
from edge.runtime.store import is_model

log = logging.getLogger(__name__)

SITE = ""


class ServingModels:
    """`sources` gives a model folder or store for the site, under `SITE`, and for sensors with their own."""

    def __init__(self, sources: Mapping[str, Path | None], provider: Provider) -> None:
        self.sources = sources
        self._provider = provider
        self._store = lru_cache(maxsize=64)(ModelStore)
        self._loaded: dict[object, CountingModel | RadarEdgeError] = {}
        self._refusals: dict[str, str] = {}
        self._profiles: dict[str, Profile | None] = {}
        self._refreshing = threading.Lock()
        self._serving = {name: self._first_model(name) for name in sources}

    def model_for(self, sensor: str) -> CountingModel:
        serving = self._serving
        return serving.get(sensor) or serving[SITE]

    def refusal(self, sensor: str) -> str | None:
        return self._refusals.get(sensor)

    def store_for(self, sensor: str) -> ModelStore | None:
        source = self._source(sensor)
        return None if is_model(source) else self._store(source)

    def refresh(self, profiles: Mapping[str, Profile | None]) -> None:
        """Take up what was deployed since. `profiles` has every sensor, with its profile once known."""
        with self._refreshing:
            known = {name: profile or self._profiles.get(name) for name, profile in profiles.items()}
            self._swap_in({SITE: None, **known})
            self._profiles = known

    def _swap_in(self, profiles: Mapping[str, Profile | None]) -> None:
        serving, refusals = {}, {}
        for name, profile in profiles.items():
            serving[name] = self.model_for(name)
            if profile and profile != self._profiles.get(name):
                serving[name] = self._latest_covering(name, profile)
            try:
                model = self._load(self._wanted(name))
                if profile and not model.reads(profile) and not self.sources.get(name):
                    # A site's model serves the sensors of its own kind, chirps or points.
                    model = self._stored_covering(name, profile) or serving[name]
                elif profile and model is not serving[name]:
                    model.check_covers(profile)
                serving[name] = model
            except RadarEdgeError as error:
                refusals[name] = str(error)
        for text in set(refusals.values()) - set(self._refusals.values()):
            log.warning("Refused a model; the old one keeps counting. %s", text)
        for model in set(serving.values()) - set(self._serving.values()):
            log.info("Now counting with %s", model.card.identity)
        retired = set(self._serving.values()) - set(serving.values())
        self._loaded = {key: model for key, model in self._loaded.items() if model not in retired}
        self._serving, self._refusals = serving, refusals

    def _source(self, name: str) -> Path:
        return self.sources.get(name) or self.sources[SITE] or SHIPPED_MODEL

    def _wanted(self, name: str) -> Path:
        if not (source := self._source(name)).is_dir():
            raise RadarEdgeError(
                f"The model {source} is not a folder. Name a model, a store or an empty folder."
            )
        store = self.store_for(name)
        return store.current(name or None) or SHIPPED_MODEL if store else source

    def _first_model(self, name: str) -> CountingModel:
        try:
            return self._load(self._wanted(name))
        except RadarEdgeError as error:
            # A restart must not turn a refused version into an outage.
            for folder in self._earlier(name):
                with suppress(RadarEdgeError):
                    model = self._load(folder)
                    log.warning("Refused a model; %s counts instead. %s", model.card.identity, error)
                    self._refusals[name] = str(error)
                    return model
            raise

    def _latest_covering(self, name: str, profile: Profile) -> CountingModel:
        """The model in use if it covers the profile, or else the newest that does."""
        in_use = self.model_for(name)
        with suppress(RadarEdgeError):
            in_use.check_covers(profile)
            return in_use
        return self._stored_covering(name, profile) or in_use

    def _stored_covering(self, name: str, profile: Profile) -> CountingModel | None:
        for folder in self._earlier(name):
            with suppress(RadarEdgeError):
                (model := self._load(folder)).check_covers(profile)
                return model
        return None

    def _earlier(self, name: str) -> Iterator[Path]:
        if (store := self.store_for(name)) and store.root.is_dir():
            with suppress(RadarEdgeError):
                yield from store.fallbacks(name or None)
            yield SHIPPED_MODEL

    def _load(self, folder: Path) -> CountingModel:
        files = (folder / CARD_FILE, folder / GRAPH_FILE)
        key = (folder, *(file.stat().st_ctime_ns for file in files if file.exists()))
        if key not in self._loaded:
            try:
                self._loaded[key] = loaded = load_counting_model(folder, self._provider)
                loaded.warm_up()
            except RadarEdgeError as error:
                self._loaded[key] = error
        if isinstance(model := self._loaded[key], RadarEdgeError):
            raise RadarEdgeError(str(model))
        return model
