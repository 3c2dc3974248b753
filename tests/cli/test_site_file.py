from pathlib import Path

from edge.config.site_folders import SiteFolders
from edge.counting import SHIPPED_MODEL
from edge.runtime import ModelStore
from tests.sites import TestSite, simulated


def test_commands_read_the_site_file_in_the_working_folder(radaredge, tmp_path):
    assert "site.yaml is not a file" in radaredge("run", cwd=tmp_path, fails=True).stderr
    with TestSite(tmp_path, sensors={"hall": simulated()}):
        assert "hall" in radaredge("doctor", cwd=tmp_path).stdout
        assert "a.mcap: " in radaredge("record", "--out", "a.mcap", "--seconds", 0.2, cwd=tmp_path).stdout


def test_doctor_checks_the_frame_logs_folder_without_making_it(radaredge, tmp_path):
    with TestSite(tmp_path, log={"folder": "state/log"}) as site:
        assert "ok    frame log" in radaredge("doctor", "-c", site.path).stdout
        assert list(tmp_path.iterdir()) == [site.path]
        (tmp_path / "state").touch()
        assert "fail  frame log" in radaredge("doctor", "-c", site.path, fails=True).stdout


def test_shipped_names_the_shipped_model_unless_a_folder_has_that_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store = ModelStore(Path("models"))
    store.deploy(store.add(SHIPPED_MODEL))
    site = SiteFolders(store=store.root)
    assert site.model_for("hall") == store.current()
    assert site.model_for("hall", Path("shipped")) == SHIPPED_MODEL
    store.root.rename("shipped")
    assert site.model_for("hall", Path("shipped")) == ModelStore(Path("shipped")).current()
