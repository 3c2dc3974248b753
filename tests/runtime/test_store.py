import itertools
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest

from edge.counting import SHIPPED_MODEL
from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime import ModelStore, checksums, load_model, read_card
from edge.runtime import store as store_module
from edge.runtime.card import write_card
from edge.runtime.store import model_folder
from tests.runtime.kills import killed_at, needs_fork
from tests.runtime.toy import toy_model


def factor(folder):
    return load_model(folder, "toy").run({"x": np.ones((1, 3), np.float32)})["y"][0, 0]


@pytest.fixture
def store(tmp_path):
    """Versions 1 to 3 multiply by their numbers. The first is deployed."""
    store = ModelStore(tmp_path / "store")
    for number in (1, 2, 3):
        store.add(toy_model(tmp_path / str(number), number))
    store.deploy("1")
    return store


def test_reading_a_missing_store_creates_nothing(tmp_path):
    store = ModelStore(tmp_path / "store")
    assert (store.current(), store.current("hall"), store.versions()) == (None, None, [])
    with pytest.raises(RadarEdgeError, match="holds no versions"):
        store.rollback()
    assert not store.root.exists()


def test_sensors_follow_the_site_until_they_have_their_own(store):
    store.deploy("2", ["hall", "../lab"])
    store.deploy("v3")
    assert [factor(store.current(name)) for name in (None, "hall", "../lab", "other")] == [3, 2, 2, 3]
    assert factor(store.root) == 3
    assert [(v.site_default, v.sensors) for v in store.versions()][1:] == [
        (False, ("../lab", "hall")),
        (True, ()),
    ]
    assert factor(store.rollback("hall")) == 3
    assert factor(store.rollback()) == 1
    assert factor(store.current("../lab")) == 2
    with pytest.raises(RadarEdgeError, match="nothing to roll back"):
        store.rollback("hall")
    assert store.rollback() is None
    with pytest.raises(RadarEdgeError, match="no current version"):
        load_model(store.root, "toy")


def test_repeats_change_nothing(store, tmp_path):
    assert store.add(tmp_path / "2") == store.find("2").name
    store.deploy("2")
    store.deploy(store.versions()[1].card.identity)
    assert factor(store.rollback()) == 1


def test_a_store_holds_one_task_and_only_models_that_run(store, tmp_path):
    with pytest.raises(RadarEdgeError, match="one store for each task"):
        store.add(toy_model(tmp_path / "sar", 4, "sar"))
    (toy_model(tmp_path / "broken", 5) / "model.onnx").write_bytes(b"")
    with pytest.raises(RadarEdgeError, match="checksum"):
        store.add(tmp_path / "broken")
    with pytest.raises(RadarEdgeError, match="is a model, not a store"):
        ModelStore(tmp_path / "1")
    assert len(store.versions()) == 3


def test_a_deployment_based_on_an_old_state_is_refused(store):
    first = store.current()
    store.deploy("2")
    with pytest.raises(RadarEdgeError, match="meanwhile"):
        store.deploy("3", replacing={None: first})
    assert factor(store.root) == 2


def test_damage_is_noticed_after_a_version_was_verified(store):
    store.deploy("2")
    store.deploy("3")
    for version in (store.find("2"), store.current()):
        (version / "weights.safetensors").write_bytes(b"Weights" * 100)
    for action in (store.current, lambda: store.deploy("2"), lambda: factor(store.find("3"))):
        with pytest.raises(RadarEdgeError, match=r"weights\.safetensors differs"):
            action()
    assert [bool(version.fault) for version in store.versions()] == [False, True, True]
    assert list(map(factor, store.fallbacks())) == [1]
    assert factor(store.rollback()) == 1


def contents(folder):
    return {name: (folder / name).read_bytes() for name in ("card.json", "model.onnx", "weights.safetensors")}


def test_weights_cut_off_anywhere_are_refused(store, tmp_path):
    weights = toy_model(tmp_path / "4", 4) / "weights.safetensors"
    whole = weights.read_bytes()
    for size in (0, 4, 8, 30, 200, len(whole) - 1):
        weights.write_bytes(whole[:size])
        with pytest.raises(RadarEdgeError, match=r"weights\.safetensors is damaged or cut off"):
            store.add(weights.parent)
    assert len(store.versions()) == 3


def test_weights_that_differ_from_the_cards_checksum_are_refused(store, tmp_path):
    weights = toy_model(tmp_path / "4", 4) / "weights.safetensors"
    write_card(
        weights.parent, msgspec.structs.replace(read_card(weights.parent), weights_sha256=sha256_of(weights))
    )
    store.add(weights.parent)
    weights.write_bytes(weights.read_bytes()[:-8] + bytes(8))
    with pytest.raises(RadarEdgeError, match="damaged"):
        store.add(weights.parent)


@pytest.mark.parametrize("name", ["card.json", "model.onnx", "weights.safetensors", "SHA256SUMS"])
@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 40)], ids=["removed", "cut"])
def test_adding_the_good_copy_repairs_a_version(store, tmp_path, name, damage):
    version = store.current()
    damage(version / name)
    assert store.add(tmp_path / "1") == version.name
    assert contents(store.current()) == contents(tmp_path / "1") and len(store.versions()) == 3


@pytest.mark.parametrize("kept", [100, None], ids=["cut off", "zeroed"])
def test_the_good_copy_supersedes_bad_weights_that_an_earlier_release_stored(store, tmp_path, kept):
    weights = store.current() / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:kept][:-8] + bytes(8))
    checksums.write_checksums(weights.parent)
    assert factor(store.root) == 1  # it goes on serving
    store.deploy(store.add(tmp_path / "1"))
    assert contents(store.current()) == contents(tmp_path / "1")


def test_a_copy_without_weights_does_not_vouch_for_damaged_ones(store, tmp_path):
    (store.current() / "weights.safetensors").write_bytes(b"damaged")
    (tmp_path / "1" / "weights.safetensors").unlink()
    store.add(tmp_path / "1")
    assert [bool(version.fault) for version in store.versions()] == [True, False, False, False]


def test_polling_does_not_read_the_files_again(store, monkeypatch):
    store.current()
    monkeypatch.setattr(checksums, "sha256_of", None)
    assert store.current("hall") == store.find("1")


def test_a_half_copied_version_is_never_current(store, tmp_path):
    store.deploy("2")
    source = store.current()
    for attempt, files in enumerate(itertools.permutations(sorted(source.iterdir()))):
        copy = ModelStore(tmp_path / f"copy{attempt}")
        target = copy.root / "versions" / source.name
        target.mkdir(parents=True)
        shutil.copy(store.root / "current.json", copy.root)
        for file in files:
            data = file.read_bytes()
            line_ends = [len(line) + 1 for line in data.split(b"\n")] if file.name == "SHA256SUMS" else []
            for size in [0, *itertools.accumulate(line_ends[:-2]), len(data) // 2]:
                (target / file.name).write_bytes(data[:size])
                with pytest.raises(RadarEdgeError, match="half copied"):
                    copy.current()
            shutil.copy(file, target)
        assert copy.current() == target


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "half copied"),
        ('{"format_version": 1, "site": ["000', "half copied"),
        ('{"format_version": 1, "site": ["../../1"]}', "damaged"),
        ('{"format_version": 2}', "Upgrade"),
    ],
)
def test_a_bad_pointer_is_refused(store, text, cause):
    (store.root / "current.json").write_text(text)
    with pytest.raises(RadarEdgeError, match=cause):
        store.current()


def test_writers_do_not_lose_each_others_deployments(store):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda name: ModelStore(store.root).deploy("2", [name]), "abcdefgh"))
    assert sorted(store.own_models()) == list("abcdefgh")


@needs_fork
def test_sigkill_at_any_line_leaves_the_store_serving(store, tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_checked_card", store_module.read_card)  # ONNX Runtime does not fork
    new, outcomes = toy_model(tmp_path / "4", 4), set()
    shutil.rmtree(store.find("2"))
    shutil.rmtree(store.find("3"))
    for line in itertools.count():
        copy = ModelStore(shutil.copytree(store.root, tmp_path / f"copy{line}"))

        def release(copy=copy):
            copy.deploy(copy.add(new, "report"), ["hall", "lab"])

        killed = killed_at(line, release, ("edge/files.py", "runtime/store.py"))
        assert not any(version.fault for version in copy.versions())
        outcomes.add(tuple(copy.current(name).name[3] for name in (None, "hall", "lab")))
        release()
        assert not list(copy.root.glob("versions/.partial-*"))
        if not killed:
            break
    assert outcomes == {("1", "1", "1"), ("1", "2", "2")}


def test_the_models_commands(radaredge, store, tmp_path):
    def models(*arguments, **options):
        return radaredge("models", *arguments, "--store", store.root, **options)

    assert "current for hall" in models("deploy", toy_model(tmp_path / "4", 4), "--sensor", "hall").stdout
    lines = [json.loads(line) for line in models("list", "--json").stdout.splitlines()]
    assert [(line["site_default"], line["sensors"]) for line in lines[::3]] == [(True, []), (False, ["hall"])]
    assert "no version 9" in models("deploy", "9", fails=True).stderr
    assert "one store for each task" in models("deploy", SHIPPED_MODEL, fails=True).stderr
    assert models("rollback", "--sensor", "hall").stdout.startswith("0001-")
    assert "<- current for the site" in models("list").stdout.splitlines()[0]


def test_a_store_that_has_only_refused_is_still_a_store(tmp_path):
    ModelStore(tmp_path).save_report("# Refused")
    with pytest.raises(RadarEdgeError, match="no current version"):
        model_folder(tmp_path)
