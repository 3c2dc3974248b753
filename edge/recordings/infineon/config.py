"""Infineon's JSON: the config.json of its recorders, and the sequence that its SDK saves."""

from typing import Annotated, Any, Literal

import msgspec

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, bgt60

_OTHER_NAMES = {
    "lower_frequency_Hz": "start_frequency_Hz",
    "upper_frequency_Hz": "end_frequency_Hz",
    "num_samples": "num_samples_per_chirp",
    "lp_cutoff_Hz": "aaf_cutoff_Hz",
}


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

    @property
    def notes(self) -> list[str]:
        if self.names_bgt60tr13c or len(self.rx_antennas) == 1:
            return []
        return [
            "The Infineon config names no board, so people are counted without angles. "
            "For angles, add --board BGT60TR13C, or `board:` in site.yaml."
        ]

    def on_board(self, name: str) -> "InfineonConfig":
        if "BGT60TR13C" not in name.upper():
            raise RadarEdgeError(
                f"It is Infineon's, and the antennas of {name} are not known. Name BGT60TR13C."
            )
        return msgspec.structs.replace(self, names_bgt60tr13c=True)

    def profile(self) -> ChirpProfile:
        known = self.names_bgt60tr13c and self.mimo_mode == "off" and set(self.rx_antennas) <= {1, 2, 3}
        whole_ramp = ChirpProfile(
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
        return bgt60.with_sampled_sweep(whole_ramp)


def parse_infineon_config(document: dict[str, Any]) -> InfineonConfig:
    section = _single_shape(document) if "device_config" in document else _shape_of_sequence(document)
    fields = {_OTHER_NAMES.get(key, key): value for key, value in section.items()}
    fields["names_bgt60tr13c"] = "BGT60TR13C" in str(document.get("device_info"))
    try:
        config = msgspec.convert(fields, InfineonConfig, strict=False)
    except msgspec.ValidationError as error:
        raise RadarEdgeError(f"{error}. Correct it.") from error
    if len(set(config.rx_antennas)) < len(config.rx_antennas):
        raise RadarEdgeError("rx_antennas lists a receiver twice. List each once.")
    return config


def _shape_of_sequence(document: dict[str, Any]) -> dict[str, Any]:
    match document["sequence"]:
        case [
            {
                "sequence": [{"sequence": [{"rx_mask": int(rx), "tx_mask": int(tx)} as chirp]} as chirps]
            } as frames
        ]:
            return chirp | {
                "rx_antennas": [bit + 1 for bit in range(8) if rx >> bit & 1],
                "tx_antennas": [bit + 1 for bit in range(8) if tx >> bit & 1],
                "num_chirps_per_frame": chirps.get("num_repetitions"),
                "chirp_repetition_time_s": chirps.get("repetition_time_s"),
                "frame_repetition_time_s": frames.get("repetition_time_s"),
            }
    raise RadarEdgeError(
        "Its sequence is not a loop of frames around a loop of one chirp with rx_mask and tx_mask. "
        "Save one made with create_simple_sequence, without MIMO."
    )


def _single_shape(document: dict[str, Any]) -> dict[str, Any]:
    match document["device_config"]:
        case {"fmcw_single_shape": dict(section)}:
            return section
        case {"fmcw_scene": _}:
            raise RadarEdgeError(
                "It states goals (fmcw_scene), from which only the vendor's SDK derives the chirp. "
                "Export the settings as fmcw_single_shape."
            )
    raise RadarEdgeError("It has no device_config.fmcw_single_shape. Use the recorder's config.json.")
