"""site.yaml: the one file that sets up capture, serve and run."""

import re
import ssl
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from edge.boards.settings import BoardSettings
from edge.clips.settings import FrameLogSettings
from edge.config.strict_yaml import load_settings
from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.network import is_loopback
from edge.rooms.settings import Name, RoomSettings, distinct_names
from edge.section import LocalPath, Section, beside_the_file
from edge.stream.keys import KeyFolder
from edge.times import zone_named

DEFAULT_PORT = 8060
_FARTHEST_FROM_ROOM_M = 8.0


def _address(text: str, info: ValidationInfo) -> str:
    match = re.fullmatch(r"tcp://(?:[\w.*-]+|\[[\da-fA-F:]+\]):(\d{1,5})|ipc://.+", text)
    if not match or (match[1] and not 0 < int(match[1]) < 65536):
        raise ValueError(f"{text!r} is not an address. Write it as tcp://127.0.0.1:5555 or ipc:///run/radar.")
    return text if match[1] else f"ipc://{beside_the_file(Path(text.removeprefix('ipc://')), info)}"


def _range(ends_m: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= ends_m[0] < ends_m[1]:
        raise ValueError("Write a range as [near, far] in metres, near first.")
    return ends_m


def _time_zone(name: str) -> str:
    try:
        zone_named(name)
    except RadarEdgeError as error:
        raise ValueError(str(error)) from error
    return name


def _word(text: object) -> object:
    return text.lower() if isinstance(text, str) else text


Address = Annotated[str, AfterValidator(_address)]
Port = Annotated[int, Field(ge=1, le=65535)]
Topic = Annotated[str, Field(pattern=r"^[^#+$\x00]*$", max_length=200)]
TimeZone = Annotated[str, AfterValidator(_time_zone)]


class RecordingSource(Section):
    type: Literal["recording"]
    path: LocalPath
    profile: LocalPath | None = None
    board: str | None = None
    frame_s: float | None = Field(None, gt=0)
    realtime: bool = True
    loop: bool = False


class SimulatorSource(Section):
    """`people` is a count, or pairs of seconds and the count from then on. By default they come and go."""

    type: Literal["simulator"]
    profile: LocalPath | None = None
    board: str | None = None
    points: bool = False
    people: Annotated[int, Field(ge=0)] | list[tuple[float, int]] | None = None
    seed: int = Field(0, ge=0)


SourceSettings = Annotated[RecordingSource | SimulatorSource | BoardSettings, Field(discriminator="type")]


class MountSettings(Section):
    """The fields of `edge.radar.Mount`. One that is left out keeps what the board's config states."""

    x_m: float | None = Field(None, ge=-1e4, le=1e4)
    y_m: float | None = Field(None, ge=-1e4, le=1e4)
    height_m: float | None = Field(None, ge=0, le=100)
    facing_deg: float | None = Field(None, ge=-360, le=360)
    tilt_deg: float | None = Field(None, ge=-90, le=90)

    def given(self) -> dict[str, float]:
        return self.model_dump(exclude_none=True)


class SensorSettings(Section):
    """A sensor without a `source` is captured on another machine."""

    source: SourceSettings | None = None
    max_range_m: float | None = Field(None, gt=0)
    excluded_ranges_m: tuple[Annotated[tuple[float, float], AfterValidator(_range)], ...] = Field(
        (), max_length=64
    )
    room: Name | None = None
    mount: MountSettings = Field({}, validate_default=True)
    model: LocalPath | None = None


class HttpSettings(Section):
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Port = DEFAULT_PORT
    allowed_hosts: tuple[str, ...] = ()
    tls_certificate: LocalPath | None = None
    tls_key: LocalPath | None = None

    @model_validator(mode="after")
    def _tls_is_whole(self) -> Self:
        if bool(self.tls_certificate) != bool(self.tls_key):
            raise ValueError("TLS needs both tls_certificate and tls_key.")
        return self

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"http{'s' if self.tls_key else ''}://{host}:{self.port}"


class MqttSettings(Section):
    host: str = Field(min_length=1)
    port: Port | None = None
    username: str | None = None
    password: SecretStr | None = None
    password_file: LocalPath | None = None
    tls: bool | None = None
    ca_certificate: LocalPath | None = None
    topic: Topic = Field("radaredge", min_length=1)
    discovery_prefix: Topic = "homeassistant"

    @model_validator(mode="after")
    def _nothing_is_ignored(self) -> Self:
        if self.ca_certificate and not self.uses_tls:
            raise ValueError("ca_certificate is set but TLS is off. Add `tls: true`.")
        if (self.password or self.password_file) and not self.username:
            raise ValueError("A password needs a username. Add it.")
        return self

    @property
    def uses_tls(self) -> bool:
        """Whether to connect over TLS: by default, whenever a password would leave this machine."""
        has_password = bool(self.password or self.password_file)
        return has_password and not is_loopback(self.host) if self.tls is None else self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    def secret(self) -> str | None:
        if self.password_file:
            if not self.password_file.is_file():
                raise RadarEdgeError(f"{self.password_file} is missing. Write the MQTT password to it.")
            return self.password_file.read_text("utf-8-sig").rstrip("\r\n")
        return self.password.get_secret_value() if self.password else None

    def tls_context(self) -> ssl.SSLContext | None:
        try:
            return ssl.create_default_context(cafile=self.ca_certificate) if self.uses_tls else None
        except OSError as error:
            raise RadarEdgeError(
                f"{self.ca_certificate} does not load: {error}. Give a PEM certificate."
            ) from error


class HistorySettings(Section):
    keep_days: float = Field(400, ge=1, le=36_500)


class UplinkSettings(Section):
    address: Address
    keys: LocalPath | None = None


class SiteSettings(Section):
    rooms: Annotated[dict[Name, RoomSettings], AfterValidator(distinct_names)] = Field({}, max_length=1024)
    sensors: dict[Name, SensorSettings] = Field({})
    rooms_folder: LocalPath | None = None
    history: HistorySettings | None = Field({}, validate_default=True)
    timezone: TimeZone | None = None
    max_sensors: int = Field(256, ge=1)
    stream: Address = "tcp://127.0.0.1:5555"
    counts: Address = "tcp://127.0.0.1:5556"
    http: HttpSettings = HttpSettings()
    keys: LocalPath | None = None
    model: LocalPath | None = None
    provider: Annotated[Literal["auto", "cpu", "cuda", "tensorrt"], BeforeValidator(_word)] = "auto"
    log: FrameLogSettings | None = Field({}, validate_default=True)
    mqtt: MqttSettings | None = None
    uplink: UplinkSettings | None = None

    @field_validator("log", "history", "mqtt", "uplink", mode="before")
    @classmethod
    def _switched(cls, value: object) -> object:
        word = str(value).lower() if isinstance(value, str | bool) else None
        return None if word in ("off", "false", "no") else {} if word in ("on", "true", "yes") else value

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.keys is None and not is_loopback(self.http.host):
            raise ValueError(
                f"http.host {self.http.host} is open to the network, which needs tokens. "
                "Run `radaredge keys` and set `keys`, or use 127.0.0.1."
            )
        if len(self.sensors) > self.max_sensors:
            raise ValueError(
                f"It lists {len(self.sensors)} sensors. Raise max_sensors from {self.max_sensors}."
            )
        return self

    @field_validator("sensors")
    @classmethod
    def _in_their_rooms(
        cls, sensors: dict[str, SensorSettings], info: ValidationInfo
    ) -> dict[str, SensorSettings]:
        if "rooms" not in info.data:  # they have an error of their own
            return sensors
        return {name: _in_its_room(name, sensor, info.data["rooms"]) for name, sensor in sensors.items()}

    @property
    def key_folder(self) -> KeyFolder | None:
        return KeyFolder(self.keys) if self.keys else None


def _in_its_room(name: str, sensor: SensorSettings, rooms: dict[str, RoomSettings]) -> SensorSettings:
    """With the room's name spelt as it is under `rooms`."""
    if sensor.room is None:
        return sensor
    from shapely import Point, Polygon

    key = name_key(sensor.room)
    if (room := next((each for each in rooms if name_key(each) == key), None)) is None:
        raise ValueError(
            f"{name!r} is in the room {sensor.room!r}, which is not under `rooms`. "
            f"The rooms are: {', '.join(rooms) or 'none'}."
        )
    place = Point(sensor.mount.x_m or 0, sensor.mount.y_m or 0)
    if (away_m := Polygon(rooms[room].outline_m).distance(place)) > _FARTHEST_FROM_ROOM_M:
        raise ValueError(
            f"{name!r} is {away_m:.0f} m outside {room!r}. "
            "Give its mount's x_m and y_m in metres, in the axes of outline_m."
        )
    return sensor.model_copy(update={"room": room})


def rooms_folder_of(site: SiteSettings, path: Path) -> Path:
    """Where history and drawings are kept: by default beside the log, where serve can write."""
    return site.rooms_folder or (site.log.folder if site.log else path.absolute()).parent / "rooms"


def load_site(path: Path) -> SiteSettings:
    return load_settings(path, SiteSettings)
