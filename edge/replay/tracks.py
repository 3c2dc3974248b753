"""The counts and tracks that go with a selection's frames, where a model covers the recording."""

import logging
from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path

from edge.counting import HISTORY_S, Count, load_counting_model
from edge.errors import RadarEdgeError
from edge.radar.step import range_bins_of
from edge.recordings.recording import AnyRecording
from edge.replay.playback import ReplayOptions, replay
from edge.replay.selection import Selection

log = logging.getLogger(__name__)


def counts_of(recording: AnyRecording, selection: Selection, model: Path | None) -> Iterator[Count | None]:
    """A count for each selected frame. If the shipped model does not cover them, each is None."""
    profile, counter = recording.profile, load_counting_model(model, "cpu")
    excluded_m = ((0.0, selection.min_range_m),) if selection.min_range_m else ()
    try:
        counter.check_covers(profile, range_bins_of(profile, selection.max_range_m), excluded_m)
    except RadarEdgeError as error:
        if model:
            raise
        log.warning("note: There are no counts or tracks. %s", error)
        return repeat(None, len(selection.span(recording)))
    start_s = None if selection.from_s is None else selection.from_s - HISTORY_S
    options = ReplayOptions(max_range_m=selection.max_range_m, excluded_ranges_m=excluded_m)
    results = replay(recording.between(start_s, selection.to_s), counter, options)
    return (result.count for result in islice(results, len(selection.lead_in(recording, HISTORY_S)), None))
