"""The alert rules, by Prometheus's own tool, and their runbook."""

import re
import subprocess
from pathlib import Path

import yaml

from tests.support.programs import require

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "deploy/prometheus"
(GROUP,) = yaml.safe_load((FOLDER / "alerts.yml").read_text())["groups"]
ALERTS = {rule["alert"]: rule for rule in GROUP["rules"]}


def test_promtool_accepts_the_configuration_and_its_rules():
    subprocess.run([require("promtool"), "check", "config", FOLDER / "prometheus.yml"], check=True)


def test_the_rules_pass_their_unit_tests():
    subprocess.run([require("promtool"), "test", "rules", FOLDER / "alerts.test.yml"], check=True)


def test_the_unit_tests_see_each_alert_both_fire_and_stay_quiet():
    tests = yaml.safe_load((FOLDER / "alerts.test.yml").read_text())["tests"]
    seen = {
        (check["alertname"], bool(check["exp_alerts"]))
        for test in tests
        for check in test["alert_rule_test"]
    }
    assert seen == {(alert, fires) for alert in ALERTS for fires in (True, False)}


def test_each_alert_points_to_its_own_runbook_entry():
    entries = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == list(ALERTS)
    for alert, rule in ALERTS.items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{alert.lower()}"
