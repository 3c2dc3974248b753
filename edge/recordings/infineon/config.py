"""Infineon's config.json."""

from typing import Annotated, Any, Literal

import msgspec

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, bgt60

_OLD_NAMES = {"lower_frequency_Hz": "start_frequency_Hz", "upper_frequency_Hz": "end_frequency_Hz"}


class InfineonConfig(msgspec.Struct, frozen=True, kw_only=True):
    """The `fmcw_single_shape` section, under the vendor's names."""

    start_frequency_Hz: float
    end_frequency_Hz: float
    sample_rate_Hz: float
    num_samples_per_chirp: int
    num_chirps_per_frame: int
    chirp_repetition_time_s: float
    frame_repetition_time_s: float
    rx_antennas: tuple[Annotated[int, msgspec.Meta(ge=1)], ...]
    tx_antennas: tuple[Annotated[int, msgspec.Meta(ge=1)], ...] = (1,)
    tx_power_level: int = 31
    if_gain_dB: float = 33
    hp_cutoff_Hz: float = 80_000
    aaf_cutoff_Hz: float = 500_000
    mimo_mode: Literal["off", "tdm"] = "off"
    names_bgt60tr13c: bool = False

    def on_board(self, name: str) -> "InfineonConfig":
        if "BGT60TR13C" not in name.upper():
            raise RadarEdgeError(
                f"It is Infineon's, and the antennas of {name} are not known. Name BGT60TR13C."
            )
        return msgspec.structs.replace(self, names_bgt60tr13c=True)

    def profile(self, on_bgt60tr13c: bool = False) -> ChirpProfile:
        on_bgt60tr13c |= self.names_bgt60tr13c
        known = on_bgt60tr13c and self.mimo_mode == "off" and set(self.rx_antennas) <= {1, 2, 3}
        return ChirpProfile(
            start_frequency_hz=self.start_frequency_Hz,
            bandwidth_hz=self.end_frequency_Hz - self.start_frequency_Hz,
            sample_rate_hz=self.sample_rate_Hz,
            samples=self.num_samples_per_chirp,
            chirps=self.num_chirps_per_frame,
            rx=len(self.rx_antennas),
            tx=len(self.tx_antennas) if self.mimo_mode == "tdm" else 1,
            chirp_period_s=self.chirp_repetition_time_s,
            frame_period_s=self.frame_repetition_time_s,
            adc_range=bgt60.ADC_RANGE,
            antenna_positions_m=bgt60.antenna_positions_m(sorted(self.rx_antennas)) if known else None,
        )


def parse_infineon_config(document: dict[str, Any]) -> InfineonConfig:
    match document["device_config"]:
        case {"fmcw_single_shape": dict(section)}:
            fields = {_OLD_NAMES.get(key, key): value for key, value in section.items()}
            fields["names_bgt60tr13c"] = "BGT60TR13C" in str(document.get("device_info"))
            try:
                config = msgspec.convert(fields, InfineonConfig, strict=False)
            except msgspec.ValidationError as error:
                raise RadarEdgeError(f"{error}. Correct it under fmcw_single_shape.") from error
            if len(set(config.rx_antennas)) < len(config.rx_antennas):
                raise RadarEdgeError("rx_antennas lists a receiver twice. List each once.")
            return config
        case {"fmcw_scene": _}:
            raise RadarEdgeError(
                "It states goals (fmcw_scene), from which only the vendor's SDK derives the chirp. "
                "Export the settings as fmcw_single_shape."
            )
    raise RadarEdgeError("It has no device_config.fmcw_single_shape. Use the recorder's config.json.")
