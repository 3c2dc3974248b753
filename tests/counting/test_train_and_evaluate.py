import json
import shutil
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from edge.batch import Workers
from edge.counting import load_counting_model
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.recordings.labels import Label, read_labels
from edge.runtime.store import refuse_model_overwrite
from edge.simulation import WALKING, random_site, simulate_room
from tests.counting import ghost_site
from trainer.counting.data.recorded import open_labelled, recorded_spans
from trainer.counting.data.takes import takes_of
from trainer.counting.evaluate.evaluation import evaluate_models

# Outside the shipped model's card.
PROFILE = msgspec.structs.replace(
    REFERENCE_PROFILE, rx=1, antenna_positions_m=None, chirps=12, samples=64, frame_period_s=0.25
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    for name, seeds in [("train", range(6)), ("test", range(6, 10))]:
        for seed in seeds:
            room = simulate_room(PROFILE, 8, seed, seed % 2, site=random_site(PROFILE, 1), habits=WALKING)
            write_recording(folder / f"{seed}.mcap", room)
        rows = "".join(f"{seed}.mcap,{seed % 2}\n" for seed in seeds)
        (folder / f"{name}.csv").write_text(f"recording,count\n{rows}")
    return folder


@pytest.fixture(scope="module")
def trained(site, radaredge):
    result = radaredge("train", site / "train.csv", "--out", site / "model", "--epochs", 2, "--steps", 20)
    assert "validation" in result.stdout
    return site / "model"


def test_a_trained_model_counts_other_recordings(site, trained, radaredge):
    result = radaredge(
        "evaluate", "test.csv", "--model", trained, "--json", "--plot", "p.png", "--jobs", 1, cwd=site
    )
    scores = json.loads(result.stdout)
    (model,) = scores["models"]
    assert model["per_frame"]["accuracy"] > 0.85
    # Three start-ups do not show that zero is safe early, so it is withheld. Every count given must be right.
    confusion = np.array(model["reported"]["confusion"])
    assert confusion[1, 1] > 0.9 * confusion[1].sum()
    assert confusion[0, 0] >= 2 * 13 and not confusion[0, 1:-1].any()
    assert (
        model["reported"]["frames"]
        == model["per_frame"]["frames"]
        == scores["energy_baseline"]["frames"]
        > 120
    )
    assert model["trained_on"] == []
    assert (site / "p.png").read_bytes().startswith(b"\x89PNG")
    assert not list(site.glob("*.checkpoint"))


def test_evaluate_flags_data_that_a_model_was_trained_on(site, trained, radaredge):
    result = radaredge("evaluate", "train.csv", "--model", trained, "--jobs", 1, cwd=site)
    assert "trained on 6 of these 6" in result.stderr
    assert "saw this data" in result.stdout


def test_two_processes_and_two_models_give_the_scores_of_one(site, trained):
    labels = read_labels(site / "test.csv")
    (alone,) = evaluate_models(labels, [trained], Workers(1)).models
    assert evaluate_models(labels, [trained, trained], Workers(2)).models == [alone, alone]


def test_a_model_covers_only_what_it_was_trained_on(site, trained):
    with pytest.raises(RadarEdgeError, match="does not cover"):
        load_counting_model(trained).check_covers(REFERENCE_PROFILE)
    with pytest.raises(RadarEdgeError, match=r"^The model .*train --simulate"):
        evaluate_models(read_labels(site / "test.csv"), [None], Workers(1))


def test_a_span_has_its_history_and_its_own_count_however_high(site):
    labels = [Label(site / "1.mcap", 1, 1, 2, "a"), Label(site / "1.mcap", 11, 3, 4, "a")]
    (take,) = takes_of(recorded_spans(labels))
    assert list(take.counts) == [None] * 4 + [1] * 4 + [None] * 4 + [11] * 4


def test_a_span_without_frames_is_refused(site):
    with pytest.raises(RadarEdgeError, match="no frame from 60 s"):
        open_labelled([Label(site / "1.mcap", 1, 60, 70, "a")])


def test_train_never_replaces_what_it_should_not(site, trained, radaredge):
    assert "--force" in radaredge("train", site / "train.csv", "--out", trained, fails=True).stderr
    assert (
        "other than a model"
        in radaredge("train", site / "train.csv", "--out", site, "--force", fails=True).stderr
    )
    mixed = shutil.copytree(trained, site / "mixed")
    shutil.copy(site / "0.mcap", mixed)
    with pytest.raises(RadarEdgeError, match="other than a model"):
        refuse_model_overwrite(mixed, force=True)
    assert "--simulate" in radaredge("train", "--out", site / "new", fails=True).stderr


def test_the_papers_method_trains_from_the_simulator_alone_under_torchrun(site, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
    train = f"train --simulate {site / '0.mcap'} --scenes 4 --epochs 2 --steps 2 --jobs 1"
    method = f"--network two-branch --width 2 --lar circular --stability --pairs 1 --out {tmp_path / 'model'}"
    result = subprocess.run(
        [*torchrun, "-m", "edge", *train.split(), *method.split()], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Wrote") == 1
    (scores,) = evaluate_models(read_labels(site / "test.csv"), [tmp_path / "model"], Workers(1)).models
    assert scores.per_frame.frames > 120


def test_points_are_scored_on_positions_and_beside_dbscan_and_the_boards_tracker(radaredge, tmp_path):
    ghost_site.record(tmp_path, [(2, 10)], mirror=False, tracks=True)
    rows = [(t / 4, *place) for t in range(40) for place in ghost_site.places_m(0, 2, t / 4)[0]]

    def scores(offset_m):
        lines = "".join(f"{t},{x_m + offset_m},{y_m}\n" for t, x_m, y_m in rows)
        (tmp_path / "places.csv").write_text(f"time_s,x_m,y_m\n{lines}")
        (tmp_path / "labels.csv").write_text("recording,count,positions\n0.mcap,2,places.csv\n")
        return evaluate_models(read_labels(tmp_path / "labels.csv"), [None], Workers(1))

    assert scores(9).models[0].positions.f1 == 0
    right = scores(0)
    found = right.models[0].positions
    assert found.people == 80 and found.f1 > 0.85 and found.median_error_m < 0.2
    assert right.other_baselines["ti_tracker"].accuracy == 0
    assert right.other_baselines["dbscan"].accuracy > 0.8
    table = radaredge("evaluate", tmp_path / "labels.csv", cwd=tmp_path).stdout
    assert "TI's tracker" in table and "DBSCAN" in table and "median error" in table
