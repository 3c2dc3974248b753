"""How a site's file describes a sensor's board."""

from ipaddress import IPv4Address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from edge.recordings.board_config import locate_config
from edge.section import LocalPath

UdpPort = Annotated[int, Field(ge=1, le=65535)]


class _Board(BaseModel):
    """With neither `port` nor `serial_number`, the only such board that is plugged in is used."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    config: Annotated[LocalPath, AfterValidator(locate_config)]
    board: str | None = None
    port: str | None = None
    serial_number: str | None = None
    silence_s: Annotated[float, Field(gt=0, le=600)] = 3.0

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if self.port and self.serial_number:
            raise ValueError("give either port or serial_number")
        return self


class Dca1000Settings(_Board):
    """A TI board whose `port` takes commands. The addresses default to the card's factory settings."""

    type: Literal["dca1000"] = "dca1000"
    card_address: IPv4Address = IPv4Address("192.168.33.180")
    host_address: IPv4Address = IPv4Address("192.168.33.30")
    card_port: UdpPort = 4096
    reply_port: UdpPort = 4096
    data_port: UdpPort = 4098
    packet_gap_us: Annotated[float, Field(ge=5, le=500)] = 25.0


class TiUartSettings(_Board):
    """A bare TI board that sends point clouds. `port` takes commands; `data_port` is found beside it."""

    type: Literal["ti_uart"] = "ti_uart"
    data_port: str | None = None


class InfineonSdkSettings(_Board):
    """A DEMO-BGT60TR13C, through the vendor's SDK. Its serial number is the SDK's UUID."""

    type: Literal["infineon_sdk"] = "infineon_sdk"


class InfineonSerialSettings(_Board):
    """A kit that runs Infineon's streaming firmware. `config` is what the firmware was built with."""

    type: Literal["infineon_serial"] = "infineon_serial"
    # The firmware gives every kit the same serial number, so several are told apart by their USB sockets.
    usb_location: str | None = None
    baud: Annotated[int, Field(ge=9600, le=12_000_000)] = 1_000_000


BoardSettings = Annotated[
    TiUartSettings | Dca1000Settings | InfineonSdkSettings | InfineonSerialSettings,
    Field(discriminator="type"),
]
