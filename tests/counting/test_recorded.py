from dataclasses import replace

import numpy as np
import pytest

from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import RecordingWriter
from edge.recordings.labels import Label
from edge.simulation import simulate_room
from edge.stream.packing import pack_rdi, unpack_rdi
from trainer.counting.data.recorded import LabelledRecording


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """Frames 10 and 17 are blank; 20 and 21 are lost. Counting reads each fifth, or the next valid one."""
    path = tmp_path_factory.mktemp("recorded") / "room.mcap"
    with RecordingWriter(path, REFERENCE_PROFILE) as writer:
        for frame in simulate_room(REFERENCE_PROFILE, 2, people=1):
            if frame.number not in (20, 21):
                blank = frame.number in (10, 17)
                writer.write(replace(frame, samples=frame.samples * 0 + 2000) if blank else frame)
    return path


def labelled(path, *spans):
    return LabelledRecording.open(
        [
            Label(recording=path, count=count, group="a", start_s=start, end_s=end)
            for count, start, end in spans
        ]
    )


def test_skipping_the_frames_between_steps_changes_no_map(path):
    each = labelled(path, (1, None, None))
    served = {rdi.number: rdi for rdi in map(FrontEnd(REFERENCE_PROFILE).process, each.recording)}
    read = [step for _, step in each.steps(0, 99)]
    assert [rdi.number for rdi in read if not rdi.fault] == [0, 5, 11, 15, 22, 25, 30, 35]
    for rdi in read:
        whole = served[rdi.number]
        assert (rdi.fault, rdi.macro_scale, rdi.micro_scale) == (
            whole.fault,
            whole.macro_scale,
            whole.micro_scale,
        )
        assert np.array_equal(rdi.values, unpack_rdi(pack_rdi(whole.values), whole.values.shape))
        assert rdi.micro_frames == served[rdi.number].micro_frames


def test_a_moment_finds_its_span_in_any_order_of_rows(path):
    each = labelled(path, (3, 1.5, None), (1, None, 0.3), (2, 0.3, 0.9))
    found = [each.label_at(time_s) for time_s in (0, 0.29, 6 * 0.05, 0.89, 0.9, 1.49, 1.5, 99)]
    assert [label and label.count for label in found] == [1, 1, 2, 2, None, None, 3, 3]
    assert labelled(path, (1, 1, None)).label_at(0.5) is None
