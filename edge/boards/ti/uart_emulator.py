"""A bare TI board on two pseudo-terminals, with the firmware that a config is for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from edge.boards.emulator import Emulator, Terminal
from edge.boards.settings import TiUartSettings
from edge.boards.ti.firmware_emulator import POWER_UP_JUNK, PROMPT, DemoFirmware
from edge.boards.ti.uart_packets import encode_packet, encode_xwr14_packet
from edge.radar import PointFrame, PointProfile
from edge.recordings.points.config import Firmware, PointConfig
from edge.recordings.ti.cli_config import leading_number

# The commands that a firmware has in place of those of SDK 3's demo, and how many arguments each may have.
_Commands = dict[str, tuple[int, ...]]
_TRACKING_ARGUMENTS: _Commands = {
    "adcbufCfg": (5,),
    "dynamicRACfarCfg": (14,),
    "staticRACfarCfg": (14,),
    "dynamicRangeAngleCfg": (5,),
    "dynamic2DAngleCfg": (7, 9),
    "staticRangeAngleCfg": (4,),
    "antGeometry0": (12,),
    "antGeometry1": (12,),
    "antPhaseRot": (12,),
    "fovCfg": (3,),
    "compRangeBiasAndRxChanPhase": (25,),
    "staticBoundaryBox": (6,),
    "boundaryBox": (6,),
    "presenceBoundaryBox": (6,),
    "sensorPosition": (3,),
    "gatingParam": (5,),
    "stateParam": (6,),
    "allocationParam": (6,),
    "maxAcceleration": (3,),
    "trackingCfg": (7, 8),
    "fineMotionCfg": (2, 5),
    "bpmCfg": (4,),
}
_XWR14_ARGUMENTS: _Commands = {
    "adcbufCfg": (4,),
    "guiMonitor": (6,),
    "cfarCfg": (7,),
    "peakGrouping": (5,),
    "multiObjBeamForming": (2,),
    "clutterRemoval": (1,),
    "calibDcRangeSig": (4,),
    "compRangeBiasAndRxChanPhase": (25,),
    "measureRangeBiasAndRxChanPhase": (3,),
    "CQRxSatMonitor": (5,),
    "CQSigImgMonitor": (3,),
    "analogMonitor": (2,),
}
_RF_COMMANDS = ("dfeDataOutputMode", "channelCfg", "adcCfg", "lowPower", "profileCfg", "chirpCfg", "frameCfg")


class _PointFirmware(DemoFirmware):
    """People Tracking, or the demo of the xWR14xx or IWRL6432. They read lines as SDK 3's demo does.

    `own_commands` is None for the IWRL6432, whose commands are not checked.
    """

    def __init__(self, platform: str, own_commands: _Commands | None) -> None:
        super().__init__(platform, lambda _: None)
        self._own_commands = own_commands
        self._received: set[str] = set()

    def _run(self, line: str) -> list[str]:
        name, *words = line.split() or [""]
        own = self._own_commands
        if name == "sensorStart" and not self.running:
            if not self._received >= {"channelCfg", "frameCfg"} or len(words) != (0 if own else 4):
                return ["Error: Full configuration must be provided before sensor can be started", "Error -1"]
            self.running = True
            return ["Done"]
        if name == "sensorStop":
            return self._sensor_stop()
        if own and name in own:
            fits = len(words) in own[name]
            return ["Done"] if fits else ["Error: Invalid usage of the CLI command", "Error -1"]
        self._received.add(name)
        if not own and name not in ("", "version"):
            return ["Done"]
        if name in ("", "version", "flushCfg", "sensorStart", *_RF_COMMANDS):
            return super()._run(line)
        return [f"'{name}' is not recognized as a CLI command"]


@dataclass(frozen=True)
class _Feed:
    profile: PointProfile
    frames: Iterable[PointFrame]

    def __iter__(self) -> Iterator[PointFrame]:
        return iter(self.frames)


class TiUartEmulator(Emulator[PointProfile]):
    """Sends `frames`, over and over, at the config's period. `damage` may alter each packet on its way."""

    def __init__(self, frames: Iterable[PointFrame], config: PointConfig) -> None:
        super().__init__(_Feed(config.profile, frames))
        self.damage: Callable[[bytes], bytes] = bytes
        self.starts = 0
        self._config = config
        self._one_port = config.firmware is Firmware.IWRL6432
        self._arguments = {command.name: command.arguments for command in config.commands}
        self._is_xwr14 = not self._one_port and len(self._arguments.get("guiMonitor", ())) == 6

    def settings(self, config: Path) -> TiUartSettings:
        data_port = None if self._one_port else str(self.folder / "data")
        return TiUartSettings(config=config, port=str(self.folder / "command"), data_port=data_port)

    def reset_radar(self) -> None:
        """As its reset button does. The ports stay up."""
        self._firmware = self._boot()
        self.streaming, self._counter = False, 0
        self._commands.write(PROMPT.encode() + self._firmware.receive(POWER_UP_JUNK))

    def _boot(self) -> DemoFirmware:
        if self._config.firmware is not Firmware.OUT_OF_BOX:
            return _PointFirmware("xWR68xx", None if self._one_port else _TRACKING_ARGUMENTS)
        if self._is_xwr14:
            return _PointFirmware("xWR14xx", _XWR14_ARGUMENTS)
        if (leading_number(self._arguments.get("profileCfg", ("0", "60"))[1]) or 0) < 70:
            return DemoFirmware("xWR68xx", lambda _: None)
        has_two_tx = len(self._arguments.get("compRangeBiasAndRxChanPhase", ())) == 17
        return DemoFirmware("xWR16xx" if has_two_tx else "xWR18xx", lambda _: None)

    def _power_on(self) -> None:
        self._commands = Terminal(self.folder / "command")
        self._data = self._commands if self._one_port else Terminal(self.folder / "data")
        self.reset_radar()

    def _power_off(self) -> None:
        for terminal in {self._commands, self._data}:
            terminal.close()

    def _take_commands(self) -> None:
        self._commands.write(self._firmware.receive(self._commands.read()), patience_s=0)
        if self._firmware.running and not self.streaming:
            self.starts += 1
            self._start_streaming()
        self.streaming = self._firmware.running

    def _send_frame(self, frame: PointFrame) -> None:
        self._counter += 1
        if self._is_xwr14:
            packet = encode_xwr14_packet(frame, self._counter, self._config.doppler_bin_m_s or 1)
        else:
            packet = encode_packet(frame, self._counter, self._config.firmware)
        self._data.write(self.damage(packet), patience_s=0)
