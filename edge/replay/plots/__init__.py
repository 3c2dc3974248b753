"""Pictures and videos of what a recording holds. Only the modules that draw import matplotlib."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edge.errors import RadarEdgeError
from edge.files import atomic_file, check_outputs, check_picture_name, printable
from edge.recordings.inputs import recording_files
from edge.recordings.notes import open_with_notes
from edge.recordings.recording import AnyRecording, Recording
from edge.replay.selection import Selection
from edge.replay.views import viewer_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VIDEO_SUFFIXES = (".mp4", ".gif")


def plot(
    recording: AnyRecording | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    model: str | PathLike[str] | None = None,
    force: bool = False,
    **part: Any,
) -> "Figure | None":
    """Return a one-page overview, and save it if `out` is given. For an .mp4 or .gif, write a video instead.

    `model` finds the video's tracks, in place of the shipped one. `part` takes the fields of `Selection`.
    """
    selection = Selection(**part)
    opened = recording if isinstance(recording, Recording) else open_with_notes(Path(recording))
    path, model = None if out is None else Path(out), None if model is None else Path(model)
    if path:
        _check_name(path)
        check_outputs([path], force, opened.files, recording_files([opened.path]), [model])
    viewer = viewer_of(opened, selection)
    title = f"{printable(opened.path.resolve().name)}: {opened.profile.describe()}"
    if path and path.suffix.lower() in _VIDEO_SUFFIXES:
        from edge.replay.plots.video import write_video
        from edge.replay.tracks import counts_of

        write_video(viewer, counts_of(opened, selection, model), title, path)
        return None
    if model:
        raise RadarEdgeError("Only a video shows tracks. Leave out --model, or name an .mp4 or .gif.")
    from edge.replay.plots.overview import draw_overview

    figure = draw_overview(viewer, title)
    if path:
        with atomic_file(path) as scratch:
            figure.savefig(scratch)
    return figure


def _check_name(path: Path) -> None:
    try:
        if path.suffix.lower() not in _VIDEO_SUFFIXES:
            check_picture_name(path)
    except RadarEdgeError as error:
        raise RadarEdgeError(f"{error} For a video, end it in .mp4 or .gif.") from None
