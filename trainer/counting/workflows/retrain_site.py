"""A site's labelled data, from recordings and from the log, and the sensors that it is for. No torch."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from edge.clips.survey import Survey
from edge.config.site_folders import SiteFolders
from edge.errors import RadarEdgeError
from edge.files import write_file
from edge.recordings.labels import read_labels
from edge.runtime import ModelStore
from trainer.counting.data.logged import logged_spans
from trainer.counting.data.recorded import recorded_spans
from trainer.counting.data.spans import Span

_LAST_TRIED_FILE = "last-retrain.sha256"


@dataclass(frozen=True)
class LabelledSite:
    """`sensors` are all that the store is known to serve, labelled or not. `only` limits a run to some."""

    store: ModelStore
    recorded: Sequence[Span] = ()
    survey: Survey | None = None
    sensors: Sequence[str] = ()
    only: Sequence[str] = ()

    def fingerprint(self) -> str:
        """Changes with the labels that could be trained on, and with the frames that they cover."""
        facts: list[object] = [sorted(self.only)]
        facts += [(span.sha256(), span.count, span.start_s, span.end_s, span.group) for span in self.recorded]
        if survey := self.survey:
            sensors = sorted(self.only or self.sensors)
            facts += [
                each for each in survey.labels if each.sensor in sensors and survey.status(each) == "usable"
            ]
            facts += [info.id for sensor in sensors for info in survey.trainable(sensor)]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def was_tried(self, fingerprint: str) -> bool:
        path = self.store.root / _LAST_TRIED_FILE
        return path.is_file() and path.read_bytes().strip() == fingerprint.encode()

    def note_tried(self, fingerprint: str) -> None:
        write_file(self.store.root / _LAST_TRIED_FILE, f"{fingerprint}\n".encode(), public=True)


class Cohort(NamedTuple):
    """The data of one kind of sensor that one version serves. `serving` is None for the shipped model."""

    serving: Path | None
    spans: Sequence[Span] = ()


def open_site(
    folders: SiteFolders, labels: Path | None, profile: Path | None, only: Sequence[str]
) -> LabelledSite:
    store = ModelStore(folders.need_store())
    if not labels and not folders.log:
        raise RadarEdgeError("There is nothing to learn from. Give LABELS.csv, --log DIR, or -c site.yaml.")
    recorded = recorded_spans(read_labels(labels), profile) if labels else []
    if len({type(span.source.setup.profile) for span in recorded}) > 1:
        raise RadarEdgeError(f"{labels} lists both chirps and point clouds. Retrain on each kind by itself.")
    # A site's log may not exist yet, which matters only if there is nothing else.
    unused = labels and folders.sensors and folders.log and not folders.log.exists()
    survey = Survey(folders.log) if folders.log and not unused else None
    known = dict.fromkeys([*folders.sensors, *(survey.clips if survey else ())])
    sensors = [sensor for sensor in known if sensor not in folders.pinned]
    if known and (unknown := [sensor for sensor in only if sensor not in sensors]):
        raise RadarEdgeError(
            f"The store {store.root} serves no sensor named {unknown[0]!r}. "
            f"Choose from: {', '.join(sensors)}."
        )
    return LabelledSite(store, recorded, survey, sensors, list(dict.fromkeys(only)))


def cohorts_of(site: LabelledSite) -> list[Cohort]:
    spans: dict[tuple[Path | None, type], list[Span]] = defaultdict(list)

    def add(sensor: str | None, own: Sequence[Span]) -> None:
        serving = site.store.current(sensor)
        for span in own:
            spans[serving, type(span.source.setup.profile)].append(span)

    for sensor in site.only or site.sensors:
        add(sensor, logged_spans(site.survey, sensor) if site.survey else [])
    owners: Sequence[str | None] = site.only or [None]
    for owner in {site.store.current(owner): owner for owner in owners}.values():
        add(owner, site.recorded)
    return [Cohort(serving, own) for (serving, _), own in spans.items()]


def audience(site: LabelledSite, cohort: Cohort, tested: Sequence[str]) -> list[str]:
    """The sensors that the candidate would serve; none stands for the site's default.

    A sensor without held-out labels keeps its model, since nothing shows that it would be no worse off.
    Recordings name no sensor, so alone they speak for the site, or for the sensors that were asked for.
    """
    if site.only:
        asked = [sensor for sensor in site.only if site.store.current(sensor) == cohort.serving]
        return asked if site.recorded else list(tested)
    own = site.store.own_models()
    followers = {sensor for sensor in site.sensors if sensor not in own}
    return [] if set(tested) == followers and cohort.serving == site.store.current() else list(tested)
