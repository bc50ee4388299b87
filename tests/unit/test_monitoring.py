"""The dashboards, the alerts and the manual agree with the code."""

import re
from pathlib import Path

import yaml

from hack import dashboards
from usher import metrics
from usher.api.reasons import NEEDS_A_PERSON

REPO = Path(__file__).parents[2]
ALERTS = (REPO / "charts/usher/files/alerts.yaml").read_text()
RULES = [rule for group in yaml.safe_load(ALERTS)["groups"] for rule in group["rules"]]


def exported():
    gauges = {each.name for each in vars(metrics).values() if isinstance(each, metrics.Gauge)}
    families = (each for each in metrics.Metrics().registry.collect() if each.name.startswith("usher_"))
    return gauges | {each.name + "_total" * (each.type == "counter") for each in families}


def named_in(text):
    return {name.removesuffix("_bucket") for name in re.findall(r"usher_[a-z_]+", text)}


def test_the_committed_dashboards_are_current():
    assert {path.name: path.read_text() for path in dashboards.FOLDER.iterdir()} == dashboards.files()


def test_the_manual_lists_every_metric_and_the_rules_use_no_other():
    assert named_in((REPO / "docs/metrics.md").read_text()) == exported()
    assert named_in(ALERTS) <= exported()


def test_every_alert_has_a_runbook_and_every_wait_for_a_person_an_alert():
    headings = re.findall(r"^## (\w+)$", (REPO / "docs/runbooks.md").read_text(), re.MULTILINE)
    assert sorted(headings) == sorted(rule["alert"] for rule in RULES)
    assert all(rule["annotations"]["runbook"].endswith(f"#{rule['alert'].lower()}") for rule in RULES)
    assert set(re.search(r'reason=~"(.*)"', RULES[0]["expr"])[1].split("|")) == NEEDS_A_PERSON


def test_a_deleted_seats_counters_go_and_the_others_stay():
    sink = metrics.Metrics()
    for seat in "TC", "MK":
        sink.outcomes.labels("p", seat, "Completed").inc()
    sink.forget(pool="p", seat="TC")
    assert [sample.labels["seat"] for family in sink.outcomes.collect() for sample in family.samples] == [
        "MK"
    ]
