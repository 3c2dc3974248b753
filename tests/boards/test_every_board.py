import signal
import subprocess
import sys
import time
from itertools import islice

import numpy as np
import pytest

from edge.boards import open_board
from edge.boards.driver import BoardError
from edge.boards.emulated import room_config
from edge.boards.live import driver_for
from edge.counting import SHIPPED_MODEL
from edge.radar import FrontEnd
from edge.recordings import open_recording
from edge.runtime import read_card
from edge.stream.packing import pack, unpack_rdi
from edge.stream.subscriber import Subscriber
from tests.sites import TestSite, wait_for

KINDS = ["iwr6843", "bgt60tr13c", "bgt60tr13c-serial"]
each_kind = pytest.mark.parametrize("board", KINDS)


def as_sensor(settings):
    return {"room": {"source": settings.model_dump(mode="json")}}


def after_a_gap(board, last):
    """The first frames that follow a jump in the numbers."""
    for frame in board:
        if frame.number > last.number + 1:
            return [frame, *islice(board, 4)]
        last = frame
    raise AssertionError("the stream ended")


@pytest.mark.parametrize("board", [*KINDS, "awr1843"])
def test_frames_arrive_exactly_and_in_order_despite_junk_at_power_up(rig, board):
    rig = rig(board)
    frames = rig.take(20)
    assert rig.places(frames) == [frame.number for frame in frames] == list(range(20))
    assert frames[0].time_s < frames[-1].time_s and abs(frames[0].utc_s - time.time()) < 100
    wait_for(lambda: not rig.emulator.streaming)


@each_kind
def test_it_waits_for_a_board_and_survives_unplugging(rig, board, caplog):
    rig = rig(board)
    rig.emulator.unplug()
    with rig.open(wait_for_board=True) as live:
        wait_for(lambda: "Trying again" in caplog.text)
        rig.emulator.plug()
        first = next(iter(live))
        rig.emulator.unplug()
        rig.emulator.plug()
        rig.assert_numbered_as_sent(after_a_gap(live, first))


@each_kind
def test_it_survives_silence(rig, board, caplog):
    rig = rig(board)
    with rig.open(wait_for_board=True, silence_s=0.7) as live:
        first = next(iter(live))
        rig.emulator.silent = True
        wait_for(lambda: "for 0.7 s" in caplog.text)
        rig.emulator.silent = False
        assert len(rig.places(after_a_gap(live, first))) == 5


@each_kind
def test_a_missing_board_and_a_busy_one_name_their_fix(rig, board):
    rig = rig(board)
    with rig.open() as live:
        next(iter(live))
        with pytest.raises(BoardError, match=r"Close .*another radaredge"):
            rig.take(1)
    rig.emulator.unplug()
    with pytest.raises(BoardError, match=r"Plug the board in|is plugged in"):
        rig.take(1)


@each_kind
def test_stop_ends_the_wait_for_a_silent_board(rig, board):
    rig = rig(board)
    rig.emulator.silent = True
    with rig.open(silence_s=600) as live:
        wait_for(lambda: rig.emulator.streaming)
        rig.stop.set()
        assert list(live) == []
    wait_for(lambda: not rig.emulator.streaming)


def test_a_slow_consumer_loses_the_oldest_frames_and_they_are_counted(rig):
    rig = rig()
    with open_board(rig.settings, rig.stop, backlog_s=0.03) as live:
        wait_for(lambda: live.dropped >= 5)
        frames = list(islice(live, 3))
    assert frames[0].number >= 5
    rig.assert_numbered_as_sent(frames)


@each_kind
def test_record_stores_what_was_sent_and_sigterm_leaves_the_board_stopped_and_free(rig, board, tmp_path):
    rig, out = rig(board), tmp_path / "a.mcap"
    with TestSite(tmp_path, sensors=as_sensor(rig.settings)) as site:
        command = [sys.executable, "-m", "edge", "record", "-c", site.path, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                wait_for(lambda: out.exists() and out.stat().st_size > 20 * rig.samples[0].nbytes)
            finally:
                process.terminate()
            printed = process.communicate()[0]
    recording = open_recording(out)
    assert (process.returncode, recording.notes) == (0, [])
    assert f"{len(recording)} frames" in printed and len(recording) > 15
    assert recording.profile == rig.profile
    rig.assert_numbered_as_sent(list(recording))
    wait_for(lambda: not rig.emulator.streaming, 3)
    assert driver_for(rig.settings).probe()


@each_kind
def test_a_board_left_running_by_a_kill_is_taken_over(rig, board, tmp_path):
    rig, out = rig(board), tmp_path / "a.mcap"
    with TestSite(tmp_path, sensors=as_sensor(rig.settings)) as site:
        command = [sys.executable, "-m", "edge", "record", "-c", site.path, "--out", out]
        with subprocess.Popen(command) as process:
            try:
                wait_for(lambda: out.exists() and out.stat().st_size > 5 * rig.samples[0].nbytes)
            finally:
                process.send_signal(signal.SIGKILL)
    assert rig.emulator.streaming
    rig.assert_numbered_as_sent(rig.take(5))
    rig.assert_numbered_as_sent(list(open_recording(out)))


@each_kind
def test_emulator_to_driver_to_zeromq_to_a_count(rig, board, tmp_path):
    rig = rig(board, room_config(board))
    with TestSite(tmp_path, sensors=as_sensor(rig.settings), log=False) as site:
        rig.emulator.unplug()
        process = site.start("run")
        with Subscriber(site.settings["counts"]).follow_rdis().follow_counts() as subscriber:
            rig.emulator.plug()
            rdi = count = None
            while not (rdi and count):
                message = subscriber.receive(60)
                assert message, site.output()
                if isinstance(message, tuple):
                    rdi = message[1]
                elif message.count is not None:
                    count = message
        process.terminate()
        assert process.wait(60) == 0
    sent = FrontEnd(rig.profile).process(list(rig)[rdi.number % 64])
    assert np.array_equal(rdi.values[:, :2], unpack_rdi(pack(sent), sent.values.shape)[:, :2])
    assert count.sensor == "room" and count.model == read_card(SHIPPED_MODEL).identity
    wait_for(lambda: not rig.emulator.streaming, 3)
