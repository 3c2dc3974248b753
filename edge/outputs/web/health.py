"""A sensor's state, in words for the person who has to fix it."""

from typing import Literal

import msgspec

from edge.outputs.result import Result


class Health(msgspec.Struct, frozen=True):
    level: Literal["ok", "starting", "fault", "offline"]
    title: str
    advice: str


_COUNTING = Health("ok", "Counting", "")
_BEHIND = Health(
    "fault", "Falling behind", "Frames arrive, but are not counted in time. Check the server's load."
)
_NO_KEY = Health(
    "offline",
    "No key",
    "Its key was revoked or never made, so it is refused. Make one with `radaredge keys`, and copy it over.",
)
_BY_REASON = {
    "warming_up": Health("starting", "Warming up", "It takes a few seconds to be sure that a room is empty."),
    "never_connected": Health(
        "offline",
        "Never connected",
        "Nothing has come from it since serve started. Check that it runs, and its name, address and key.",
    ),
    "stale": Health("offline", "Silent", "Its frames have stopped. Check its power, cable and network."),
    "ended": Health("offline", "Stopped", "Its capture was stopped, or its recording has ended."),
    "not_covered": Health(
        "fault",
        "No model for its profile",
        "The model was not trained on this chirp profile. Use a profile that it covers, or train a model.",
    ),
    "not_finite": Health(
        "fault", "Invalid samples", "The samples are not finite numbers. Check the board and its config file."
    ),
    "constant": Health("fault", "Flat signal", "The samples do not vary. Power the board off and on."),
    "repeated": Health("fault", "Frozen", "The board repeats the same frame. Power it off and on."),
    "saturated": Health(
        "fault", "Saturated", "The echo is too strong. Move metal away from the antenna, or lower the gain."
    ),
    "interference": Health(
        "fault", "Interference", "Another radar's sweeps reach it. Turn one away, or give each its own band."
    ),
    "covered": Health("fault", "Covered", "Something is blocking the antenna. Clear its view of the room."),
    "other": Health("fault", "Cannot count", "The cause is in the log of serve, or of the sensor itself."),
}


def health_of(result: Result, has_key: bool) -> Health:
    if result.count.count is not None:
        return _COUNTING
    if not has_key:
        return _NO_KEY
    if result.count.reason == "stale" and result.connected:
        return _BEHIND
    return _BY_REASON.get(result.count.reason or "", _BY_REASON["other"])
