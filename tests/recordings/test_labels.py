from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import RadarEdgeError
from edge.recordings import tables
from edge.recordings.labels import Label, read_labels, write_labels
from edge.recordings.splits import folds_by_group, split_by_group


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels").resolve()
    for name in ("a", "day 1/b", "=c"):
        (folder / name).mkdir(parents=True)
    return folder


def read(folder, text):
    (folder / "LABELS.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(folder / "LABELS.csv")


@pytest.mark.parametrize(
    "text",
    [
        "recording,count,start_s,end_s,group\na,1,0.5,2,hall\nday 1/b,0,,,\n",
        "\ufeffRecording;Count;Start (s);End (s);Group\r\na;1;0,5;2;hall\r\n;;;;\r\nday 1\\b;0;;;\r\n",
        "Hall, Monday\n\nsep=\t\nrecording\tcount\tstart_s\tend_s\tgroup\na\t1.0\t.5\t2\thall\nday 1/b\t0",
        "GROUP , notes, END_S, start-s, count, recording,\n"
        ' hall,"x, y",2,0.5,1, "a",\n# b\n,,,,0,./day 1/b/\n',
        'recording,count,"Start\n(s)","End\n(s)",group\na,+1,0.5,2,hall\nday 1/b,0\n',
        "recording,count,start_s,end_s,group\ra,1,0.5,2,hall\rrecording,count,start_s,end_s,group\r"
        "a,1,0.5,2,Hall\rday 1/b,0\r",
    ],
)
def test_files_as_users_save_them_read_alike(folder, text):
    assert read(folder, text) == [
        Label(folder / "a", 1, 0.5, 2.0, "hall"),
        Label(folder / "day 1/b", 0, None, None, "day 1/b"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("recording,count\n", "no rows"),
        ("a,1\n", "no column named recording or count"),
        ("recording,count,count\na,1,2\n", "two columns named count"),
        ("recording,count,start\na,1,2\n", "Name it start_s"),
        ("recording,count,end_ms\na,1,2\n", "Name it end_s"),
        ("recording,count,start_s,stop_s\na,1,2,3\n", "'stop_s' and none named end_s"),
        ("recording,count,start_s,Duration (s)\na,1,2,3\n", "none named end_s"),
        ("recording,count,from,to\na,1,2,3\n", "none named start_s"),
        ("recording,count,grup\na,1,x\n", "Name it group"),
        ("recording,count\n\na,\n", "line 3 has no count"),
        ("recording,count\na,1.5\n", "whole number"),
        ("recording,count\na,-1\n", "0 or more"),
        ("recording,count\na,nan\n", "plain number"),
        ("recording,count,end_s\na,1,1:30\n", "plain number"),
        ("recording,count,end_s\na,1,2,5\n", "more cells"),
        ("recording;count;end_s\na;1;1,250\n", "1.25 or 1250"),
        ("recording;count;start_s;end_s\na;1;0,5;1.250\n", "1.25 or 1250"),
        ("recording,count,start_s,end_s\na,1,3,2\n", "later"),
        ("recording,count\nmissing,1\n", "relative to the labels file"),
        ("recording,count\na,1\na,2\n", "line 2 and .* line 3 label the same part"),
        ('recording,count,notes\na,1,"open\nday 1/b,0,x\n', "quote"),
        ('recording,count,notes\na,1,"open\nday 1/b,0,"x"\n', "line 2.*quote"),
        ("recording,count\né,1\n".encode("cp1252"), "UTF-8"),
    ],
)
def test_faults_name_their_cause(folder, text, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        read(folder, text)


@pytest.mark.parametrize("spelling", ["Cafe\u0301 1", "caf\xe9\xa01", "caf\xe9 \uff11"])
def test_groups_that_look_alike_are_one(folder, spelling):
    labels = read(folder, f"recording,count,group\na,1,caf\xe9 1\nday 1/b,0,{spelling}\n")
    assert [label.group for label in labels] == ["caf\xe9 1"] * 2


def test_columns_that_only_share_a_word_are_ignored(folder):
    assert read(folder, "recording,count,age group\na,1,adult\n")[0].group == "a"


def test_other_numbers_settle_the_decimal_mark(folder):
    assert read(folder, "recording;count;start_s;end_s\na;1;0,5;1,250\n")[0].end_s == 1.25


@pytest.mark.parametrize("spelling", ["1250.5 s", "1,250.5", "1.250,5", "1\xa0250,5", "1.2505E+03"])
def test_numbers_as_spreadsheets_format_them(folder, spelling):
    assert read(folder, f"recording;count;end_s\na;1;{spelling}\n")[0].end_s == 1250.5


def test_a_table_past_the_limit_is_refused(folder, monkeypatch):
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(RadarEdgeError, match="limit"):
        read(folder, "recording,count\na,1\n")


@pytest.mark.parametrize("group", ["=1+1", "'=x", "-a", "@b", 'a,"b"', "'plain"])
def test_written_labels_read_back_and_hold_no_formula(folder, group):
    labels = [Label(folder / "=c", 2, 1.234, None, group)]
    write_labels(folder / "written.csv", labels)
    assert read_labels(folder / "written.csv") == labels
    cells = (folder / "written.csv").read_text().splitlines()[1].split(",")
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)


@given(st.text('a,;\t"\n\r\0 .-1e#', max_size=40), st.sampled_from(["", "recording,count,end_s\n"]))
def test_any_text_is_read_or_refused(folder, body, header):
    with suppress(RadarEdgeError):
        assert all(label.count >= 0 and label.recording.exists() for label in read(folder, header + body))


LABELS = [Label(Path(f"{n}-{part}"), n % 3, None, None, f"group {n}") for n in range(15) for part in range(2)]


@pytest.mark.parametrize("seed", range(5))
def test_a_split_keeps_groups_whole_and_spans_the_counts(seed):
    rest, held_out = split_by_group(LABELS, 0.2, seed)
    assert sorted(label.count for label in held_out) == [0, 0, 1, 1, 2, 2]
    assert len(rest) == 24
    assert not {label.group for label in rest} & {label.group for label in held_out}


def test_folds_hold_out_each_group_once():
    folds = folds_by_group(LABELS, 5)
    assert sorted(str(label) for _, held_out in folds for label in held_out) == sorted(map(str, LABELS))
    for rest, held_out in folds:
        assert {label.count for label in held_out} == {0, 1, 2}
        assert not {label.group for label in rest} & {label.group for label in held_out}


def test_a_split_never_takes_a_counts_only_group():
    assert {label.count for label in split_by_group(LABELS[:8], 0.9)[1]} == {0}
    with pytest.raises(RadarEdgeError, match="only one"):
        split_by_group(LABELS[:6], 0.5)
    with pytest.raises(RadarEdgeError, match="2 groups"):
        split_by_group([replace(label, group="all") for label in LABELS], 0.5)
