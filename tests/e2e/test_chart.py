"""What the chart renders from values that the cluster's own release does not use."""

import json

import yaml

from tests.e2e.cluster import REPO, run

CHART = REPO / "charts/usher"


def rendered(**values):
    command = (REPO / ".local/bin/helm", "template", "usher", CHART, "--values=-")
    return {each["kind"]: each for each in yaml.safe_load_all(run(*command, stdin=json.dumps(values)))}


def secret_rules(**values):
    chart = rendered(**values)
    rules = chart["Role"]["rules"] + chart["ClusterRole"]["rules"]
    return [(rule["verbs"], rule.get("resourceNames")) for rule in rules if "secrets" in rule["resources"]]


def test_the_controller_may_read_only_the_secrets_of_child_clusters():
    pool = {"childUniverses": {"clusters": [{"name": "staging", "kubeconfigSecret": "staging-login"}]}}
    controller = {"kubeconfigSecrets": ["lab"]}

    assert secret_rules() == []
    assert secret_rules(pool=pool | {"create": False}) == []
    assert secret_rules(pool=pool, controller=controller) == [(["get"], ["lab", "staging-login"])]


def test_the_alerts_are_a_prometheus_rule_on_request():
    rule = rendered(prometheusRule={"enabled": True, "labels": {"release": "monitoring"}})["PrometheusRule"]

    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())
    assert rule["metadata"]["labels"]["release"] == "monitoring"
    assert "PrometheusRule" not in rendered()
