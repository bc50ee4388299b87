"""What the chart renders from values that the cluster's own release does not use."""

import json

import pytest
import yaml

from tests.e2e.cluster import CHART, HELM, run


def manifests(**values):
    text = run(HELM, "template", "usher", CHART, "--values=-", stdin=json.dumps(values))
    return list(yaml.safe_load_all(text))


def rendered(**values):
    return {each["kind"]: each for each in manifests(**values)}


def secret_rules(**values):
    rules = [rule for each in manifests(**values) for rule in each.get("rules", ())]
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


def test_the_steward_is_given_its_settings_and_shares_its_root_with_the_controller():
    chart = rendered(
        workspaceRoot="/data/usher/",
        steward={"protect": ["cache", "a: b"], "exemptHosts": ["git.example.com"], "apply": "false"},
        github={"apiUrl": "https://example.com/api/v3", "host": "ssh.example.com", "tokenSecret": "login"},
    )

    pod, controller = (chart[kind]["spec"]["template"]["spec"] for kind in ("DaemonSet", "Deployment"))
    (steward,) = pod["containers"]
    assert "--workspace-root=/data/usher" in controller["containers"][0]["args"]
    assert "--apply" not in steward["args"]
    assert set(steward["args"]) >= {
        "--workspace-root=/data/usher",
        "--protect=cache",
        "--protect=a: b",
        "--exempt-host=git.example.com",
        "--github-api=https://example.com/api/v3",
        "--github-host=ssh.example.com",
        "--github-token-file=/etc/usher/github/token",
    }
    assert [each["mountPath"] for each in steward["volumeMounts"]] == ["/data/usher", "/etc/usher/github"]
    root, token = pod["volumes"]
    assert (root["hostPath"]["path"], token["secret"]["secretName"]) == ("/data/usher", "login")


def test_a_steward_that_is_switched_off_leaves_nothing_behind():
    assert "usher-steward" in {each["metadata"]["name"] for each in manifests()}
    assert "usher-steward" not in {each["metadata"]["name"] for each in manifests(steward={"enabled": False})}


@pytest.mark.parametrize("root", ["/", "/var/..", "usher", ""])
def test_a_root_that_is_relative_or_the_whole_disk_is_refused(root):
    with pytest.raises(AssertionError, match="workspaceRoot must be an absolute path"):
        manifests(workspaceRoot=root)
