"""The *.mmwave.json that mmWave Studio exports."""

from pathlib import Path
from typing import Any

from edge.errors import RadarEdgeError
from edge.recordings.ti.config import (
    SUBFRAMES,
    Chirp,
    Ramp,
    TiConfig,
    adc_bits,
    extras_in_stream,
    read_settings,
    resolve_loop,
)

_VARIATIONS = ("startFreqVar_MHz", "freqSlopeVar_KHz_usec", "idleTimeVar_usec", "adcStartTimeVar_usec")


def parse_studio_config(document: dict[str, Any], path: Path) -> TiConfig:
    try:
        return _parse(document, path)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"It lacks {error}" if isinstance(error, KeyError) else f"A value is malformed ({error})"
        raise RadarEdgeError(f"{cause}. Export the JSON from mmWave Studio again.") from error


def _parse(document: dict[str, Any], path: Path) -> TiConfig:
    devices = _listed(document["mmWaveDevices"])
    if len(devices) != 1:
        raise RadarEdgeError(f"It describes {len(devices)} chips. radaredge decodes one, and no cascades.")
    rf, capture = devices[0]["rfConfig"], devices[0]["rawDataCaptureConfig"]
    if rf.get("waveformType", "legacyFrameChirp") not in ("legacyFrameChirp", "singleFrameChirp"):
        raise RadarEdgeError(f"{SUBFRAMES} (legacyFrameChirp).")
    if any(_integer(entry["rlBpmChirpCfg_t"]["constBpmVal"]) for entry in _listed(rf.get("rlBpmChirps", []))):
        raise RadarEdgeError(
            "It sets phase codes by chirp, which radaredge reads only from a .cfg's bpmCfg. Give a .cfg."
        )
    profiles = [entry["rlProfileCfg_t"] for entry in _listed(rf["rlProfiles"])]
    ramps = {_integer(profile["profileId"]): _ramp(profile) for profile in profiles}
    chirps = [_chirp(entry["rlChirpCfg_t"]) for entry in _listed(rf["rlChirps"])]
    frame, adc, words = rf["rlFrameCfg_t"], rf["rlAdcOutCfg_t"]["fmt"], capture["rlDevDataFmtCfg_t"]
    first, last = _integer(frame["chirpStartIdx"]), _integer(frame["chirpEndIdx"])
    ramp, tx_masks, notes = resolve_loop(first, last, chirps, ramps)
    lanes = 4 if _integer(capture["rlDevLaneEnable_t"]["laneEn"]).bit_count() > 2 else 2
    packet_format = _integer(capture.get("rlDevDataPathCfg_t", {}).get("transferFmtPkt0", 1))
    return TiConfig(
        path=path,
        ramp=ramp,
        rx_mask=_integer(rf["rlChanCfg_t"]["rxChannelEn"]) & 0xF,
        tx_masks=tx_masks,
        loops=_integer(frame["numLoops"]),
        frames=_integer(frame["numFrames"]),
        frame_period_ms=float(frame["framePeriodicity_msec"]),
        complex_samples=_integer(adc["b2AdcOutFmt"]) in (1, 2),
        bits=adc_bits(_integer(adc["b2AdcBits"])),
        lanes=lanes,
        interleaved=_integer(words["chInterleave"]) == 0,
        q_first=_integer(words["iqSwapSel"]) == 1,
        undecodable=None if packet_format == 1 else extras_in_stream("chirp parameters"),
        settings=read_settings(document.get("radaredge", {})),
        parsing_notes=notes,
    )


def _ramp(profile: dict[str, Any]) -> Ramp:
    return Ramp(
        start_ghz=float(profile["startFreqConst_GHz"]),
        idle_us=float(profile["idleTimeConst_usec"]),
        adc_start_us=float(profile["adcStartTimeConst_usec"]),
        end_us=float(profile["rampEndTime_usec"]),
        slope_mhz_us=float(profile["freqSlopeConst_MHz_usec"]),
        samples=_integer(profile["numAdcSamples"]),
        rate_ksps=float(profile["digOutSampleRate"]),
    )


def _chirp(chirp: dict[str, Any]) -> Chirp:
    return Chirp(
        first=_integer(chirp["chirpStartIdx"]),
        last=_integer(chirp["chirpEndIdx"]),
        ramp_id=_integer(chirp["profileId"]),
        varied=any(float(chirp.get(name, 0)) for name in _VARIATIONS),
        tx_mask=_integer(chirp["txEnable"]),
    )


def _listed(value: Any) -> list[Any]:
    """MATLAB, which many files pass through, writes a list of one as the item alone."""
    return value if isinstance(value, list) else [value]


def _integer(value: Any) -> int:
    return int(value, 0) if isinstance(value, str) else int(value)
