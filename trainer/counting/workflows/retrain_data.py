"""A site's labelled data, from recordings and from the log: who it trains, and what is held out. No torch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from edge.clips.survey import Survey
from edge.config.site_folders import SiteFolders
from edge.counting import SHIPPED_MODEL
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.labels import read_labels
from edge.recordings.splits import folds_by_group
from edge.runtime import ModelStore
from trainer.counting.data.recorded import LabelledRecording, open_labelled
from trainer.counting.data.runs import Run
from trainer.counting.workflows.retrain_logs import logged_groups

_FOLDS = 4


@dataclass(frozen=True, eq=False)
class Part:
    """Some or all of a group. `sensor` is None for a recording. Logged groups of one label share a `stay`."""

    group: str
    sensor: str | None
    counts: frozenset[int]
    profile: ChirpProfile
    sha256: Sequence[str]
    runs: Callable[[], Iterator[Run]]
    stay: str | None = None

    @property
    def count(self) -> int:
        """Lets a split span the counts."""
        return max(self.counts)


@dataclass(frozen=True)
class Site:
    """`sensors` are all that the store is known to serve, labelled or not. `only` limits a run to some."""

    store: ModelStore
    recordings: Sequence[LabelledRecording] = ()
    survey: Survey | None = None
    sensors: Sequence[str] = ()
    only: Sequence[str] = ()


@dataclass
class Cohort:
    """The data of the sensors that one version serves now. `serving` is None for the shipped model."""

    serving: Path | None
    parts: list[Part] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.serving or SHIPPED_MODEL


def open_site(folders: SiteFolders, labels: Path | None, profile: Path | None, only: Sequence[str]) -> Site:
    store = ModelStore(folders.need_store())
    if not labels and not folders.log:
        raise RadarEdgeError("There is nothing to learn from. Give LABELS.csv, --log DIR, or -c site.yaml.")
    recordings = open_labelled(read_labels(labels), profile) if labels else []
    # A site's log may not exist yet, which matters only if there is nothing else.
    unused = labels and folders.sensors and folders.log and not folders.log.exists()
    survey = Survey(folders.log) if folders.log and not unused else None
    known = dict.fromkeys([*folders.sensors, *(survey.clips if survey else ())])
    sensors = [sensor for sensor in known if sensor not in folders.pinned]
    if known and (strangers := [sensor for sensor in only if sensor not in sensors]):
        raise RadarEdgeError(
            f"The store {store.root} serves no sensor named {strangers[0]!r}. "
            f"Choose from: {', '.join(sensors)}."
        )
    return Site(store, recordings, survey, sensors, list(dict.fromkeys(only)))


def cohorts_of(site: Site) -> list[Cohort]:
    cohorts: dict[Path | None, Cohort] = {}

    def add(sensor: str | None, parts: Sequence[Part]) -> None:
        if parts:
            serving = site.store.current(sensor)
            cohorts.setdefault(serving, Cohort(serving)).parts.extend(parts)

    for sensor in site.only or site.sensors:
        add(sensor, list(_logged_parts(site.survey, sensor)) if site.survey else [])
    recorded = [part for recording in site.recordings for part in _recorded_parts(recording)]
    owners: Sequence[str | None] = site.only or [None]
    for owner in {site.store.current(owner): owner for owner in owners}.values():
        add(owner, recorded)
    return list(cohorts.values())


def split(parts: Sequence[Part], seen_sha256: Sequence[str]) -> tuple[list[Part], list[Part]]:
    """Parts to train on, and a quarter or more of each sensor's groups that the serving model never saw.

    Whole labels are held out if that tests as many sensors, and leaves training every count.
    """
    by_minute = _split(parts, seen_sha256)
    training, held_out = _split([replace(part, group=part.stay or part.group) for part in parts], seen_sha256)
    enough = _counts(training) == _counts(parts) and well_tested(held_out) == well_tested(by_minute[1])
    return (training, held_out) if enough and held_out else by_minute


def shares_a_label(training: Sequence[Part], held_out: Sequence[Part]) -> bool:
    return bool({part.stay for part in training if part.stay} & {part.stay for part in held_out})


def _split(parts: Sequence[Part], seen_sha256: Sequence[str]) -> tuple[list[Part], list[Part]]:
    """The held-out parts take a group of each count that training can spare."""
    seen = set(seen_sha256)
    trained = {part.group for part in parts if seen.intersection(part.sha256)}
    held_out: list[Part] = []
    for sensor in dict.fromkeys(part.sensor for part in parts):
        fresh = [part for part in parts if part.sensor == sensor and part.group not in trained]
        folds = min(_FOLDS, len({part.group for part in fresh}))
        chosen = folds_by_group(fresh, folds)[folds // 2][1] if folds > 1 else fresh
        own = [part for part in parts if part.sensor == sensor]
        for group in dict.fromkeys(part.group for part in fresh):
            more = [part for part in fresh if part.group == group]
            left = _counts([part for part in own if part not in chosen + more])
            new = _counts(more) - _counts(chosen)
            if new and (new <= left or len(_counts(chosen)) < 2 <= len(left)):
                chosen = chosen + more
        held_out += chosen
    groups = {part.group for part in held_out}
    return [part for part in parts if part.group not in groups], held_out


def well_tested(held_out: Sequence[Part]) -> list[str | None]:
    """The sensors whose held-out groups show two counts or more."""
    sensors = dict.fromkeys(part.sensor for part in held_out)
    return [each for each in sensors if len(_counts([p for p in held_out if p.sensor == each])) > 1]


def lacking(training: Sequence[Part], held_out: Sequence[Part]) -> str | None:
    """What else must be labelled before the gate's answer would mean anything."""
    if not held_out:
        return "a new group, which the serving model was not trained on"
    if not training:
        return "a second group"
    if not well_tested(held_out):
        return "a second count in two groups, or a model that always gives the first would pass"
    return None


def audience(site: Site, cohort: Cohort, tested: Sequence[str]) -> list[str]:
    """The sensors that the candidate would serve; none stands for the site's default.

    A sensor without held-out labels keeps its model, since nothing shows that it would be no worse off.
    Recordings name no sensor, so alone they speak for the site, or for the sensors that were asked for.
    """
    if site.only:
        asked = [sensor for sensor in site.only if site.store.current(sensor) == cohort.serving]
        return asked if site.recordings else list(tested)
    own = site.store.own_models()
    followers = {sensor for sensor in site.sensors if sensor not in own}
    return [] if set(tested) == followers and cohort.serving == site.store.current() else list(tested)


def _counts(parts: Sequence[Part]) -> set[int]:
    return {count for part in parts for count in part.counts}


def _logged_parts(survey: Survey, sensor: str) -> Iterator[Part]:
    for group in logged_groups(survey, sensor):
        if counts := group.counts:
            yield Part(group.group, sensor, counts, group.profile, group.sha256(), group.runs, group.stay)


def _recorded_parts(recording: LabelledRecording) -> Iterator[Part]:
    sha256 = recording.sha256()
    for group, own in recording.groups.items():
        counts, runs = frozenset(label.count for label in own), partial(recording.runs_of_group, own)
        yield Part(group, None, counts, recording.recording.profile, sha256, runs)
