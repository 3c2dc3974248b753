"""What TI's mmWave SDK 3.5 demo demands of a config. A chip's family is "68" for the xWR68xx, and so on."""

import math

# With their numbers of arguments. The demo wants them all, even when only raw samples are used.
PROCESSING_COMMANDS = {
    "adcbufCfg": 5,
    "lvdsStreamCfg": 4,
    "analogMonitor": 2,
    "guiMonitor": 7,
    "cfarCfg": 9,
    "cfarFovCfg": 4,
    "multiObjBeamForming": 3,
    "calibDcRangeSig": 5,
    "clutterRemoval": 2,
    "aoaFovCfg": 5,
    "extendedMaxVelocity": 2,
    "compRangeBiasAndRxChanPhase": 25,
    "measureRangeBiasAndRxChanPhase": 3,
}
L3_KIB = {"68": 768, "18": 1024, "16": 768}
_ALSO_MANDATORY = {"68": ("bpmCfg",), "18": ("calibData",), "16": ("bpmCfg", "calibData")}
_PER_DIRECTION = ("cfarCfg", "cfarFovCfg")


def setting_name(command: str, values: list[float]) -> str:
    """Some commands are sent twice, for range and for Doppler, and each counts as a setting."""
    if command in _PER_DIRECTION and len(values) > 1:
        return f"{command} for {'Doppler' if values[1] else 'range'}"
    return command


def mandatory_settings(family: str) -> set[str]:
    commands = (*PROCESSING_COMMANDS, *_ALSO_MANDATORY[family])
    return {setting_name(command, [-1, direction]) for command in commands for direction in (0, 1)}


def l3_use_kib(samples: int, loops: int, antennas: int) -> float:
    """The radar cube and the detection matrix, whose FFT sizes are powers of two."""
    range_bins, doppler_bins = (2 ** math.ceil(math.log2(max(1, size))) for size in (samples, loops))
    return range_bins * (4 * loops * antennas + 2 * doppler_bins) / 1024


def band_ghz(start_ghz: float) -> tuple[int, int]:
    """The 77 GHz chips have two oscillators, and a ramp must stay on one."""
    return (60, 64) if start_ghz < 70 else (76, 78) if start_ghz < 77 else (77, 81)
