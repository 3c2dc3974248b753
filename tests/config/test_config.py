import contextlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.config.site import load_site
from edge.config.watcher import ConfigWatcher
from edge.errors import RadarEdgeError

CLEAN = """\
http:
  port: 9000
sensors:
  Büro:
    source: {type: recording, path: data/a}
    excluded_ranges_m: [[4.5, 6]]
"""
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 8)}]\n" for n in range(1, 12)
)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.yaml"

    def write_and_load(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_site(path)

    write_and_load.folder = path.parent
    return write_and_load


def test_defaults_are_loopback_and_paths_follow_the_file(load):
    site = load(CLEAN)
    assert (site.stream, site.counts) == ("tcp://127.0.0.1:5555", "tcp://127.0.0.1:5556")
    assert site.http.url == "http://127.0.0.1:9000"
    assert site.sensors["Büro"].source.path == load.folder / "data/a"
    assert site.sensors["Büro"].excluded_ranges_m == ((4.5, 6.0),)
    assert site.log.folder == load.folder / "log"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        "---\n# my site\n\n" + CLEAN + "mqtt:\nlog:\n",
        CLEAN + "mqtt: off\nuplink: No\nlog: on\n",
        CLEAN.replace("9000", "'9000'"),
        CLEAN.replace("9000", "09000"),
    ],
)
def test_files_as_editors_save_them_mean_the_same(load, content):
    assert load(content) == load(CLEAN)


def test_names_and_passwords_stay_text(load):
    site = load("sensors:\n  no:\n  010:\n  1.10:\nmqtt: {host: h, username: on, password: 0123}\nlog: Off")
    assert list(site.sensors) == ["no", "010", "1.10"]
    assert (site.mqtt.username, site.mqtt.secret(), site.log) == ("on", "0123", None)
    assert "0123" not in repr(site)


def test_anchors_share_settings(load):
    site = load("sensors:\n  a: &usual {max_range_m: 5}\n  b:\n    <<: *usual\n    model: m\n")
    assert site.sensors["b"].max_range_m == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no settings"),
        (CLEAN.replace("port", "prot"), "line 2: http.prot is an unknown key. Did you mean port"),
        (
            CLEAN.replace("path:", "Path:"),
            "line 5: sensors.Büro.source.Path is an unknown key. Did you mean path",
        ),
        (CLEAN.replace("  port", "port"), "line 2: port is an unknown key. Check its indentation"),
        (CLEAN.replace(", path: data/a", ""), "line 5: sensors.Büro.source lacks path"),
        (CLEAN.replace("type: recording, ", ""), "line 5: .*type"),
        (CLEAN.replace("9000", "70000"), "line 2: http.port: .*65535"),
        (CLEAN.replace("4.5, 6", "6, 4.5"), "line 6: .*near first"),
        (CLEAN.replace("4.5, 6", "4,5, 6"), "line 6: .*2 items"),
        (CLEAN.replace("  port", "\tport"), "line 2 is not valid YAML"),
        (CLEAN + "  Büro:\n", "line 7 repeats a key"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ("http: {host: 0.0.0.0}", "needs tokens"),
        ("stream: 127.0.0.1:5555", "tcp://127.0.0.1:5555"),
        ("mqtt: {host: h, ca_certificate: ca.pem}", "TLS is off"),
        ("sensors: {a: {max_range_m: .nan}}", "max_range_m"),
        (BOMB, "limit"),
        ("a: &a [*a]", "limit"),
        ("a: " + "[" * 5000, "nests deeper|not valid YAML"),
        ("#" * 1_000_001, "over the limit"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(load, content, message):
    with pytest.raises(RadarEdgeError, match=message):
        load(content)


def test_an_error_never_shows_the_password(load):
    for content in ("mqtt: {host: h, password: hunter2}", "mqtt:\n  password: hunter2: x"):
        with pytest.raises(RadarEdgeError) as caught:
            load(content)
        assert "hunter2" not in str(caught.value)


@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text("abc:-[]{},&*!#'\"\n \t0.~?|<", max_size=6))
def test_any_edit_loads_or_is_refused(load, start, cut, inserted):
    with contextlib.suppress(RadarEdgeError):
        assert 0 < load(CLEAN[:start] + inserted + CLEAN[start + cut :]).http.port < 65536


def test_the_watcher_takes_up_sensors_and_keeps_the_old_settings_over_a_bad_file(tmp_path: Path):
    path = tmp_path / "site.yaml"
    path.write_text(CLEAN)
    watcher = ConfigWatcher(path)
    for content, refused in ((CLEAN.replace("9000", "9001") + "  hall:\n", False), ("sensors: [", True)):
        path.write_text(content)
        watcher.poll()
        watcher.poll()
        assert (list(watcher.settings.sensors), watcher.refused) == (["Büro", "hall"], refused)
        assert watcher.settings.http.port == 9000
