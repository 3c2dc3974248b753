import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime import load_model, providers, read_card
from edge.runtime.card import write_card
from tests.runtime.toy import toy_model


@pytest.fixture
def folder(tmp_path):
    return toy_model(tmp_path / "model")


def edit_card(folder, **changes):
    card = json.loads((folder / "card.json").read_text())
    (folder / "card.json").write_text(json.dumps(card | changes))


def test_a_model_runs_on_any_batch_and_prints_nothing(folder, capfd):
    model = load_model(folder, "toy")
    assert model.run({"x": np.ones((5, 3), np.float32)})["y"].tolist() == [[2, 2, 2]] * 5
    assert capfd.readouterr() == ("", "")


def test_identity_tells_trainings_of_one_name_apart(folder, tmp_path):
    assert read_card(folder).identity != read_card(toy_model(tmp_path / "other", 3)).identity


def test_a_card_keeps_its_fields_and_ignores_later_additions(folder):
    card = msgspec.structs.replace(read_card(folder), scores={"accuracy": 0.5}, details={"width": 4})
    write_card(folder, card)
    edit_card(folder, added_later=1)
    assert read_card(folder) == card
    assert card.details_as(dict[str, int]) == {"width": 4}
    with pytest.raises(RadarEdgeError, match="damaged"):
        card.details_as(dict[str, str])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format_version": 2, "name": 1}, "Upgrade"),
        ({"name": 1}, "damaged"),
        ({"task": "sar"}, "is a sar model"),
        ({"graph_sha256": "0" * 64}, "checksum"),
        ({"warm_up_shapes": {"x": [1, 4]}}, "does not run here"),
    ],
)
def test_a_bad_card_is_refused_by_cause(folder, changes, cause):
    edit_card(folder, **changes)
    with pytest.raises(RadarEdgeError, match=cause):
        load_model(folder, "toy")


def test_a_graph_that_is_not_onnx_is_refused(folder):
    (folder / "model.onnx").write_bytes(b"not a graph")
    edit_card(folder, graph_sha256=sha256_of(folder / "model.onnx"))
    with pytest.raises(RadarEdgeError, match="does not run here"):
        load_model(folder, "toy")


def test_a_folder_without_a_card_is_not_a_model(tmp_path):
    with pytest.raises(RadarEdgeError, match="not a model"):
        load_model(tmp_path, "toy")


@given(st.binary(max_size=60))
def test_any_bytes_as_a_card_give_a_message(tmp_path, text):
    (tmp_path / "card.json").write_bytes(text)
    with pytest.raises(RadarEdgeError):
        read_card(tmp_path)


@pytest.mark.skipif(providers._has_cuda_driver(), reason="this machine has a GPU")
def test_without_a_gpu_auto_is_quiet_and_an_explicit_provider_fails(folder, monkeypatch, capsys):
    for provider in ("cuda", "tensorrt"):
        with pytest.raises(RadarEdgeError, match=f"{provider} provider did not start"):
            load_model(folder, "toy", provider)
    monkeypatch.setattr(providers, "_has_cuda_driver", lambda: True)  # a driver, but no usable card
    assert load_model(folder, "toy", "auto").provider == "cpu"
    assert capsys.readouterr().out == ""
