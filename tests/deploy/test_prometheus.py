"""A real Prometheus scrapes the running service, and answers the dashboard and the alerts."""

import json
import re
import subprocess
import time
from pathlib import Path

import httpx
import pytest
import yaml

from itemstream.demo.broker_local import free_port
from tests.support.deployment import Deployment
from tests.support.programs import require
from tests.support.waiting import eventually

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana/dashboards/itemstream.json").read_text())
(ALERT_GROUP,) = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text())["groups"]
PANEL_QUERIES = [
    target["expr"].replace("$job", "itemstream").replace("$__rate_interval", "5m")
    for panel in DASHBOARD["panels"]
    for target in panel.get("targets", [])
]
ALERT_QUERIES = [rule["expr"] for rule in ALERT_GROUP["rules"]]
SELECTOR = re.compile(r"\b(?:itemstream_\w+|up)\b(?:\{[^}]*\})?")

VIEWS = json.dumps({"chain": {"by_scope": False, "max_itemsets": 2}})  # Its three do not fit.
SALES = [
    {"event": "sale", "store": store, "items": ["darjeeling", "marmalade"]}
    for store in ("kirkwall", "lerwick")
    for _ in range(20)
]
FILTERED = [{"event": "view", "store": "lerwick", "items": ["darjeeling"]}] * 5
REJECTED = [b"not json", b"not json", {"event": "sale", "store": "lerwick"}]


class Prometheus:
    def __init__(self, address):
        self.client = httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=30)

    def get(self, path, **parameters):
        answer = self.client.get(path, params=parameters)
        assert answer.status_code == 200, f"{parameters}: {answer.text}"
        return answer.json()["data"]

    def values(self, query):
        return [float(series["value"][1]) for series in self.get("/query", query=query)["result"]]

    def is_ready(self):
        try:
            return self.client.get("/query", params={"query": "1"}).is_success
        except httpx.ConnectError:
            return False


@pytest.fixture(scope="module")
def running(broker, tmp_path_factory):
    with Deployment(broker, tmp_path_factory.mktemp("scraped")) as deployment:
        deployment.create_input()
        deployment.serve(
            scope_path="store", log_partitions=2, where="event=sale", min_count=2, views=VIEWS
        )
        deployment.instances[0].wait_until_ready()
        yield deployment


@pytest.fixture(scope="module")
def prometheus(running):
    """The shipped configuration, but quicker and aimed at the test's service, after some input."""
    program = require("prometheus")
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    target = running.instances[0].url.removeprefix("http://")
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    config_file = running.folder / "prometheus.yml"
    config_file.write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    server = Prometheus(address)
    command = [program, f"--config.file={config_file}", f"--web.listen-address={address}"]
    with (
        server.client,
        subprocess.Popen([*command, f"--storage.tsdb.path={running.folder}/data"]) as process,
    ):
        try:
            eventually(server.is_ready, "Prometheus to start")
            eventually(lambda: server.values("up") == [1], "the first scrape")
            running.send(REJECTED + FILTERED + SALES)
            settled = (
                f"itemstream_live_transactions == {2 * len(SALES)} "
                "and itemstream_snapshots_total > 0 "
                "and itemstream_unpublished_since_timestamp_seconds == 0"
            )
            eventually(lambda: server.values(settled), "the input to be published")
            yield server
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("itemstream_records_read_total", len(SALES + FILTERED + REJECTED)),
        ("itemstream_batch_size_records_sum", len(SALES + FILTERED + REJECTED)),
        ("itemstream_transactions_total", len(SALES)),
        ("itemstream_records_filtered_total", len(FILTERED)),
        ('itemstream_records_rejected_total{reason="invalid_json"}', 2),
        ('itemstream_records_rejected_total{reason="missing_path"}', 1),
        ('itemstream_scopes{view="main", result="complete"}', 2),
        ('itemstream_scopes{view="main", result="partial"}', 0),
        ('itemstream_scopes{view="chain", result="partial"}', 1),
        ('itemstream_view_lag_seconds{view="chain"}', 0),
        ('itemstream_view_restoring_partitions{view="chain"}', 0),
        ('itemstream_records_late_total{view="chain"}', 0),
        ('itemstream_owned_log_partitions{state="mining"}', 2),
        ('itemstream_owned_log_partitions{state="restoring"}', 0),
        ("itemstream_log_partitions", 2),
        ("itemstream_snapshot_interval_seconds", 0.5),
        ("itemstream_erase_within_seconds", 7 * 86_400),
        ("itemstream_erasing_since_timestamp_seconds", 0),
        ("itemstream_intake_lag_records", 0),
        ("itemstream_miner_lag_offsets", 0),
        ("max(itemstream_lag_seconds)", 0),
        ("itemstream_input_expiry_seconds", float("inf")),
        ("time() - itemstream_last_snapshot_timestamp_seconds < bool 600", 1),
        ("min(itemstream_commit_duration_seconds_count) > bool 0", 1),
        ("itemstream_trie_nodes > bool 0", 1),
        ("itemstream_lattice_nodes > bool 0", 1),
    ],
)
def test_the_metrics_tell_what_happened(prometheus, query, expected):
    eventually(
        lambda: prometheus.values(query) == [expected],
        lambda: f"{query} to be {expected}, not {prometheus.values(query)}",
        seconds=30,
    )


def test_every_query_runs_and_selects_series_that_prometheus_holds(prometheus):
    for query in PANEL_QUERIES + ALERT_QUERIES:
        prometheus.values(query)
        selectors = SELECTOR.findall(query)
        assert selectors, query
        for selector in selectors:
            assert prometheus.values(selector), f"nothing matches {selector} in {query}"


def test_every_panel_without_a_filter_has_something_to_draw(prometheus):
    unfiltered = [query for query in PANEL_QUERIES if not re.search(" [<>] ", query)]
    assert len(unfiltered) > len(PANEL_QUERIES) / 2
    assert [query for query in unfiltered if not prometheus.values(query)] == []


def test_the_dashboards_picker_offers_the_deployment(prometheus):
    (picker,) = (one for one in DASHBOARD["templating"]["list"] if one["name"] == "job")
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", picker["query"]).groups()
    assert prometheus.get(f"/label/{label}/values", **{"match[]": metric}) == ["itemstream"]


def test_prometheus_evaluates_every_alert_and_sees_only_the_rejects_and_the_cut_view(prometheus):
    now = time.time()
    evaluated = f"timestamp(ALERTS) > {now}"
    eventually(lambda: prometheus.values(evaluated), "a new round of rules")
    (group,) = prometheus.get("/rules")["groups"]
    assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(ALERT_QUERIES)
    raised = [rule["name"] for rule in group["rules"] if rule["state"] != "inactive"]
    assert raised == ["ItemstreamManyRejects", "ItemstreamPartialResults"]


@pytest.mark.usefixtures("prometheus")
def test_the_page_of_metrics_is_clean_and_holds_no_business_data(running):
    status, text = running.instances[0].get("/metrics")
    assert status == 200
    subprocess.run([require("promtool"), "check", "metrics"], input=text, text=True, check=True)
    assert not re.search("kirkwall|lerwick|darjeeling|marmalade", text)
