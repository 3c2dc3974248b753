"""The shipped Prometheus and Grafana files, against a real Prometheus."""

import json
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
import yaml

from edge.stream.keys import KeyFolder
from tests.sites import TestSite, free_ports, wait_for

# These series exist only while something is wrong.
ONLY_IN_TROUBLE = re.compile("ALERTS|radaredge_sensor_unknown")


def rules(deploy):
    groups = yaml.safe_load((deploy / "prometheus/alerts.yml").read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def dashboard(deploy):
    return json.loads((deploy / "grafana/dashboards/radaredge.json").read_text())


def filled(query, instance):
    return query.replace("$instance", instance).replace("$sensor", ".*").replace("$__rate_interval", "1m")


@pytest.fixture(scope="module")
def prometheus(deploy, program, tmp_path_factory):
    """It scrapes the demo, and a site with keys whose sensor and broker never come."""
    executable, folder = program("prometheus"), tmp_path_factory.mktemp("prometheus")
    keys = KeyFolder(folder / "keys")
    keys.create()
    shutil.copytree(deploy / "prometheus", folder, dirs_exist_ok=True)
    (folder / "secrets").mkdir()
    shutil.copy(keys.path / "read-only.token", folder / "secrets")
    config = folder / "prometheus.yml"
    config.write_text(re.sub(r"_interval: \d+s", "_interval: 2s", config.read_text()))
    (folder / "alerts.yml").write_text(
        (deploy / "prometheus/alerts.yml").read_text().replace("interval: 1m", "")
    )
    port, demo_port, no_broker = free_ports(3)
    with ExitStack() as stack:

        def start(*command):
            process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
            stack.callback(process.terminate)

        start(sys.executable, "-m", "edge", "demo", "--seconds=0", f"--port={demo_port}")
        mqtt = {"host": "127.0.0.1", "port": no_broker}
        site = stack.enter_context(TestSite(folder, keys="keys", sensors={"absent": None}, mqtt=mqtt))
        targets = [
            {"targets": [f"127.0.0.1:{target}"], "labels": {"instance": name}}
            for name, target in (("demo", demo_port), ("troubled", site.port))
        ]
        (folder / "targets.yml").write_text(json.dumps(targets))
        start(
            executable,
            f"--config.file={config}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{port}",
        )
        site.start("serve")
        api = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", trust_env=False))
        wait_for(lambda: api.get("/query", params={"query": "up"}).is_success)
        yield api, config


def values(api, query):
    answer = api.get("/query", params={"query": query}).json()
    assert answer["status"] == "success", (query, answer)
    return [float(series["value"][1]) for series in answer["data"]["result"] if series["value"][1] != "NaN"]


def test_promtool_accepts_the_config_and_the_rules_pass_their_tests(deploy, check, prometheus):
    check("promtool", "check", "config", prometheus[1])
    check("promtool", "test", "rules", deploy / "prometheus/alerts.test.yml")


def test_every_alert_is_seen_firing_and_has_a_remedy(deploy):
    alerts = {rule["alert"] for rule in rules(deploy) if "alert" in rule}
    cases = yaml.safe_load((deploy / "prometheus/alerts.test.yml").read_text())["tests"]
    assert alerts == {
        at["alertname"] for case in cases for at in case["alert_rule_test"] if "exp_alerts" in at
    }
    assert alerts == set(re.findall(r"`(Radar\w+)`", (deploy.parent / "docs/operating.md").read_text()))


def test_every_dashboard_query_has_an_answer(deploy, prometheus):
    api, board = prometheus[0], dashboard(deploy)
    queries = [target["expr"] for panel in board["panels"] for target in panel["targets"]]
    variables = [variable["query"] for variable in board["templating"]["list"] if variable["type"] == "query"]
    for variable in variables:
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable).groups()
        queries.append(f'{selector[:-1]}, {label}="demo"}}')
    for query in queries:
        asked = filled(query, "troubled" if ONLY_IN_TROUBLE.search(query) else "demo")
        print(asked)
        wait_for(lambda asked=asked: values(api, asked))


def test_the_headline_figures_tell_unknown_from_zero(deploy, prometheus):
    api = prometheus[0]
    stats = {panel["title"]: panel["targets"][0]["expr"] for panel in dashboard(deploy)["panels"][:4]}
    wait_for(
        lambda: values(api, filled(stats["Servers down"], ".*")) == [0] and values(api, "count(up)") == [2]
    )
    wait_for(lambda: values(api, filled(stats["Unknown rooms"], "demo")) == [0])
    assert values(api, filled(stats["Unknown rooms"], "troubled")) == [1]
    assert values(api, filled(stats["People"], "troubled")) == []
    assert values(api, filled(stats["Occupied rooms"], "troubled")) == []


def test_the_rules_read_series_that_serve_really_has(deploy, prometheus):
    api = prometheus[0]
    for rule in rules(deploy):
        for selector in re.findall(r"[\w:]*radaredge_[\w:]+(?:\{.*?\})?", rule["expr"]):
            print(selector)
            wait_for(lambda selector=selector: values(api, selector))
        values(api, rule["expr"])
    for alert in ("RadarSensorNeverConnected", "RadarMqttDown"):
        wait_for(lambda alert=alert: values(api, f'ALERTS{{alertname="{alert}", instance="troubled"}}'))
    assert not values(api, 'ALERTS{alertname="RadarSensorSilent", instance="troubled"}')
