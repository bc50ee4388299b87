"""The life of a release. Each test takes the cluster's release away, and puts it back."""

import json
import re

import pytest
import yaml

from tests.e2e.cluster import CHART, HELM, PATIENCE, REPO, USHER, Cluster, run, until
from tests.e2e.sandbox import HOLD, Sandbox, shell

HELM3 = REPO / ".local/bin/helm3"
POOL_FIELDS = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties"


def helm(cluster: Cluster, *args, program=HELM, stdin="") -> str:
    own = cluster.directory
    place = (f"--kubeconfig={own}/kubeconfig", "--namespace=usher-system")
    return run("env", f"KUBECACHEDIR={own}/kubectl-cache", program, *place, *args, stdin=stdin)


def install(cluster: Cluster, values: str, program=HELM) -> None:
    options = ("--install", "--values=-", "--wait", f"--timeout={PATIENCE}s")
    helm(cluster, "upgrade", "usher", CHART, *options, program=program, stdin=values)


def uninstall(cluster: Cluster, program=HELM) -> None:
    helm(cluster, "uninstall", "usher", program=program)
    running = ("get", "pods", "-nusher-system", "--field-selector=status.phase=Running", "--output=name")
    until(lambda: not cluster.kubectl(*running), "Usher's Pods have gone")
    # Its role may go before the leader can release the Lease, which would make the next one wait.
    cluster.kubectl("delete", "-nusher-system", "lease/usher", "--ignore-not-found")


@pytest.fixture
def values(sandbox: Sandbox, alone):
    """The release's values. Unless the test has left a fresh install, one is made afterwards."""
    cluster = sandbox.cluster

    def releases():
        return json.loads(helm(cluster, "list", "--output=json"))

    before, saved = releases(), helm(cluster, "get", "values", "usher", "--output=yaml")
    yield saved
    states = [(each["revision"], each["status"]) for each in releases() if each not in before]
    if states != [("1", "deployed")]:
        install(cluster, saved)


def test_an_upgrade_brings_new_fields_and_work_outlives_an_uninstall(sandbox: Sandbox, values):
    cluster = sandbox.cluster
    sandbox.pool({"TC": 1, "MK": 1})
    sandbox.submit("long", template=shell(HOLD))
    sandbox.submit("waiting")
    sandbox.wait("long", phase="Running")

    def takes_field(dry_run="server") -> bool:
        patch = ("--type=merge", '--patch={"spec": {"allowTemplates": false}}', f"--dry-run={dry_run}")
        pool = json.loads(sandbox.kubectl("patch", "seatpool", sandbox.name, *patch, "--output=json"))
        return pool["spec"].get("allowTemplates") is False

    # The CRD as a version without this field would have left it.
    older = [{"op": "remove", "path": f"{POOL_FIELDS}/allowTemplates"}]
    cluster.kubectl("patch", "crd/seatpools.usher.dev", "--type=json", "--patch", json.dumps(older))
    until(lambda: not takes_field(), "the API server drops the field")

    install(cluster, values, HELM3)

    until(takes_field, "the API server knows the field")
    assert takes_field(dry_run="none")
    assert "usher-crds" not in cluster.kubectl("get", "clusterroles,clusterrolebindings", "--output=name")

    uninstall(cluster, HELM3)
    sandbox.submit("meanwhile", seat="MK")
    install(cluster, values)

    sandbox.wait("meanwhile", phase="Succeeded")
    pool = sandbox.get("seatpool", sandbox.name)
    assert pool["spec"]["allowTemplates"] is False
    assert sandbox.status("waiting")["reason"] == "SeatCap"
    sandbox.release(sandbox.pod("long"))
    sandbox.wait("long", phase="Succeeded", attempt=1)
    sandbox.wait("waiting", phase="Succeeded")

    helm(cluster, "test", "usher")
    report = cluster.kubectl("logs", "--namespace=usher-system", "usher-test")
    assert {"crds", "controller", "pools"} <= set(re.findall(r"^(\w+) +ok ", report, re.MULTILINE))


@pytest.fixture
def rendered_and_narrowed(sandbox: Sandbox, values):
    """Usher in a namespace of its own, with rights only there and in the sandbox, and with no release."""
    cluster, home = sandbox.cluster, Sandbox(sandbox.cluster, f"{sandbox.name}-home")
    sandbox.add_namespace(home.name)
    settings = f"--set=watchNamespaces={{{sandbox.name}}},pool.create=false,replicas=1"
    options = ("--include-crds", "--skip-tests", f"--namespace={home.name}", "--values=-", settings)
    text = helm(cluster, "template", "usher", CHART, *options, stdin=values)
    assert text == helm(cluster, "template", "usher", CHART, *options, stdin=values)

    uninstall(cluster)
    try:
        for _ in range(2):
            cluster.kubectl("apply", "--server-side", "--filename=-", stdin=text)
        yield home
    finally:
        # The next install refuses objects of its own names that it does not own.
        ours = [
            each for each in yaml.safe_load_all(text) if each and each["kind"] != "CustomResourceDefinition"
        ]
        cluster.kubectl(
            "delete", "--ignore-not-found", "--wait=false", "--filename=-", stdin=yaml.safe_dump_all(ours)
        )
        until(lambda: not home.kubectl("get", "pods", "--output=name"), "the narrowed Pods have gone")


def test_rendered_manifests_with_narrowed_rights_run_all_kinds_of_work(
    sandbox: Sandbox, rendered_and_narrowed
):
    home = rendered_and_narrowed
    sandbox.pool({"TC": 3})
    sandbox.submit("plain")
    sandbox.submit("on-disk", workspace={"type": "Node"}, template=shell('touch "$USHER_WORKSPACE/notes"'))
    loop = yaml.safe_load((REPO / "examples/08-loop-queueing.yaml").read_text())
    loop["metadata"]["namespace"] = sandbox.name
    loop["spec"]["item"]["pool"] = sandbox.name
    del loop["spec"]["schedule"]
    sandbox.apply(loop)
    place = (f"--kubeconfig={sandbox.cluster.directory}/kubeconfig", f"--namespace={sandbox.name}")
    fired = run(USHER, "loop", "run", "triage", *place).split()[0]

    sandbox.wait(fired, phase="Succeeded")
    until(lambda: sandbox.get("loop", "triage").get("status", {}).get("lastReport"), "its reports are read")
    sandbox.wait("plain", phase="Succeeded")
    sandbox.wait("on-disk", phase="Succeeded")
    until(lambda: "DryRun" in sandbox.kubectl("get", "rr"), "the steward has judged the workspace")
    home.kubectl("wait", "job/usher-crds", "--for=condition=Complete", f"--timeout={PATIENCE}s")

    sandbox.pool({"TC": 3}, namespaces=[sandbox.name, "default"])
    sandbox.submit("uncounted")
    assert "watchNamespaces" in sandbox.wait("uncounted", reason="CountUnknown")["message"]

    logs = home.kubectl("logs", "--selector=app.kubernetes.io/name=usher", "--tail=-1", "--prefix")
    assert "usher-controller-" in logs
    assert not re.findall(r".*(?:cannot \w+ resource|\"level\": \"error\").*", logs)
    for account in "usher-controller", "usher-steward":
        user = f"--as=system:serviceaccount:{home.name}:{account}"
        assert "plain" in sandbox.kubectl("get", "pods", user)
        for place in "--namespace=default", "--all-namespaces":
            with pytest.raises(AssertionError, match='cannot list resource "pods"'):
                sandbox.cluster.kubectl("get", "pods", place, user)
