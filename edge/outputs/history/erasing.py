"""What `erase` does to the history."""

from pathlib import Path

from edge.config.site import load_site, rooms_folder_of
from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.outputs.history.store import HistoryStore


def history_to_erase(config: Path, sensor: str | None, room: str | None) -> tuple[HistoryStore, list[str]]:
    """The site's history, and the rooms in it that are meant: this one, the sensor's, or else all."""
    site = load_site(config)
    store = HistoryStore(rooms_folder_of(site, config))
    stored = sorted(store.rooms())
    if sensor is None and room is None:
        return store, stored
    own = [each.room for name, each in site.sensors.items() if sensor and name_key(name) == name_key(sensor)]
    wanted = {name_key(name) for name in (room, *own) if name}
    rooms = [name for name in stored if name_key(name) in wanted]
    if room and not rooms:
        raise RadarEdgeError(f"The history has no room named {room!r}, only: {', '.join(stored) or 'none'}.")
    return store, rooms
