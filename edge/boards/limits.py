"""One named check for each physical limit that a board config must keep."""

import math
from dataclasses import dataclass
from typing import Literal

from edge.boards.ti import demo_rules
from edge.boards.ti.dca1000_card import WIRE_TIME_US
from edge.radar import ChirpProfile, bgt60
from edge.recordings.infineon.config import InfineonConfig
from edge.recordings.ti.cli_config import leading_number
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.reassembler import PAYLOAD_BYTES

_LVDS_MBIT_S = 2 * 600
_BGT60_SPI_MBIT_S = 50
_USB_FULL_SPEED_MBIT_S = 9.7


@dataclass(frozen=True)
class Finding:
    """Unless `level` is ok, `detail` ends with the fix."""

    name: str
    level: Literal["ok", "warn", "fail"]
    detail: str


def within(
    name: str,
    value: float,
    limits: tuple[float, float],
    unit: str,
    fix: str,
    otherwise: Literal["warn", "fail"] = "fail",
) -> Finding:
    low, high = limits
    allowed = (
        f"at least {low:.5g}"
        if high == math.inf
        else f"{low:.5g} to {high:.5g}"
        if low
        else f"at most {high:.5g}"
    )
    detail = f"{value:.5g} {unit} ({allowed})"
    if low <= round(value, 6) <= high:
        return Finding(name, "ok", detail)
    return Finding(name, otherwise, f"{detail}. {fix}")


def ti_limits(config: TiConfig, packet_gap_us: float) -> list[Finding]:
    ramp, layout = config.ramp, config.layout()
    band_ghz, steepest = demo_rules.band_ghz(ramp.start_ghz), 250 if config.band_ghz == 60 else 100
    end_ghz = ramp.start_ghz + ramp.slope_mhz_us * ramp.end_us / 1e3
    sampled_us = ramp.adc_start_us + ramp.samples / ramp.rate_ksps * 1e3
    chirps, chirp_us = config.loops * len(config.tx_masks), ramp.idle_us + ramp.end_us
    duty = chirps * chirp_us / config.frame_period_ms / 10
    lvds_mbit_s = 8 * layout.frame_bytes / chirps / chirp_us
    ethernet_mbit_s = 8 * layout.frame_bytes / config.frame_period_ms / 1e3
    card_mbit_s = 8 * PAYLOAD_BYTES / (packet_gap_us + WIRE_TIME_US)
    slow_down = "Use fewer loops or a longer period in frameCfg"
    return [
        within("start frequency", ramp.start_ghz, band_ghz, "GHz", "Correct it in profileCfg."),
        within("end frequency", end_ghz, band_ghz, "GHz", "Lower the slope or ramp end in profileCfg."),
        within("slope", ramp.slope_mhz_us, (0, steepest), "MHz/µs", "Lower it in profileCfg."),
        within("sample rate", ramp.rate_ksps, (2000, 12500), "ksps", "Correct it in profileCfg."),
        within("end of sampling", sampled_us, (0, ramp.end_us), "µs", "Lengthen the ramp in profileCfg."),
        within("loops", config.loops, (1, 255), "a frame", "Correct it in frameCfg."),
        # Above half, the chip runs hot and the demo may not finish a frame's work in time.
        within(
            "duty cycle",
            duty,
            (0, 100 if duty > 100 else 50),
            "%",
            f"{slow_down}.",
            "fail" if duty > 100 else "warn",
        ),
        within(
            "LVDS rate", lvds_mbit_s, (0, _LVDS_MBIT_S), "Mbit/s", "Lengthen the idle time in profileCfg."
        ),
        within(
            "Ethernet rate",
            ethernet_mbit_s,
            (0, card_mbit_s),
            "Mbit/s",
            f"{slow_down}, or lower `packet_gap_us`.",
        ),
        *_demo_limits(config),
    ]


def _demo_limits(config: TiConfig) -> list[Finding]:
    """Where the config fits several chips, it fails only if it would on each."""
    sent = {
        demo_rules.setting_name(command.name, [leading_number(word) or 0 for word in command.arguments])
        for command in config.commands
    }
    families = {board.family for board in config.fitting_boards} & demo_rules.L3_KIB.keys()
    if "lvdsStreamCfg" not in sent or not families:  # it is for other firmware
        return []
    profile = config.profile()
    used_kib = demo_rules.l3_use_kib(profile.samples, profile.chirps, profile.antennas)
    l3_kib = max(demo_rules.L3_KIB[family] for family in families)
    missing = min((sorted(demo_rules.mandatory_settings(name) - sent) for name in sorted(families)), key=len)
    samples = f"{config.bits}-bit {'complex' if config.complex_samples else 'real'}"
    return [
        within("radar cube", used_kib, (0, l3_kib), "KiB", "Use fewer samples, loops or transmitters."),
        Finding("samples", "ok", samples)
        if samples == "16-bit complex"
        else Finding("samples", "fail", f"{samples}, which the demo refuses. Use adcCfg 2 1."),
        Finding(
            "commands", "fail", f"The demo also needs {', '.join(missing)}. Copy them from a room profile."
        )
        if missing
        else Finding("commands", "ok", "all that the demo needs"),
    ]


def bgt60_limits(config: InfineonConfig) -> list[Finding]:
    profile, band_ghz = config.profile(), (58, 63.5)
    sampled_us, chirp_us = profile.samples / profile.sample_rate_hz * 1e6, profile.chirp_period_s * 1e6
    duty = 100 * profile.chirps * profile.chirp_period_s / profile.frame_period_s
    longer_frames = "Raise frame_repetition_time_s."
    return [
        within(
            "start frequency", config.start_frequency_Hz / 1e9, band_ghz, "GHz", "Correct start_frequency_Hz."
        ),
        within("end frequency", config.end_frequency_Hz / 1e9, band_ghz, "GHz", "Correct end_frequency_Hz."),
        within("sample rate", profile.sample_rate_hz / 1e6, (0, 4), "MHz", "Lower sample_rate_Hz."),
        within("end of sampling", sampled_us, (0, chirp_us), "µs", "Raise chirp_repetition_time_s."),
        within("duty cycle", duty, (0, 100), "%", longer_frames),
        within("transmit power", config.tx_power_level, (1, 31), "steps", "Correct tx_power_level."),
        within("SPI rate", _mbit_s(profile, 12), (0, _BGT60_SPI_MBIT_S), "Mbit/s", longer_frames),
    ]


def serial_limits(profile: ChirpProfile, baud: int) -> list[Finding]:
    rate, slim_down = _mbit_s(profile, 16), "build the firmware with fewer receivers or longer frames"
    return [
        within(
            "frame size",
            math.prod(profile.frame_shape),
            (0, bgt60.FIFO_SAMPLES),
            "samples",
            "The chip's FIFO holds no more. Build the firmware for bgt60tr13c_serial_room.json.",
        ),
        within("USB rate", rate, (0, _USB_FULL_SPEED_MBIT_S), "Mbit/s", f"To fit, {slim_down}."),
        within(
            "UART rate",
            rate,
            (0, 0.8 * baud / 1e6),
            "Mbit/s",
            f"Use the kit's own USB port, or {slim_down}.",
            "warn",
        ),
    ]


def _mbit_s(profile: ChirpProfile, bits: int) -> float:
    return bits * math.prod(profile.frame_shape) / profile.frame_period_s / 1e6
