"""The life of a release. Each test takes the cluster's release away, and puts it back."""

import contextlib
import json
import re
from pathlib import Path

import pytest
import yaml

from tests.e2e import old_work
from tests.e2e.cluster import CHART, HELM, PATIENCE, REPO, USHER, USHER_IMAGE, Cluster, run, until
from tests.e2e.old_work import CAPS, Items, Loops, OldPod, Requests, Trees
from tests.e2e.pods import succeeded, usage
from tests.e2e.sandbox import Sandbox, shell
from tests.e2e.test_steward import ROOT
from tests.rig import releases

HELM3 = REPO / ".local/bin/helm3"
OLD = releases.RELEASES[0]
NO_GITHUB = "http://127.0.0.1:9"


def helm(cluster: Cluster, *args, program=HELM, stdin="") -> str:
    own = cluster.directory
    place = (f"--kubeconfig={own}/kubeconfig", "--namespace=usher-system")
    return run("env", f"KUBECACHEDIR={own}/kubectl-cache", program, *place, *args, stdin=stdin)


def install(cluster: Cluster, values: str, *flags: str, program=HELM, chart=CHART) -> None:
    options = ("--install", "--values=-", "--wait", f"--timeout={PATIENCE}s")
    helm(cluster, "upgrade", "usher", chart, *options, *flags, program=program, stdin=values)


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

    def listed():
        return json.loads(helm(cluster, "list", "--output=json"))

    def in_force():
        return helm(cluster, "get", "values", "usher", "--output=yaml")

    before, saved = listed(), in_force()
    yield saved
    states = [(each["revision"], each["status"]) for each in listed() if each not in before]
    if states != [("1", "deployed")] or in_force() != saved:
        install(cluster, saved)


@pytest.fixture(scope="session")
def old_checkout(cluster: Cluster, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Its image is on the nodes. With this scope, that is built while other tests still have the cluster."""
    checkout = releases.unpack(OLD, tmp_path_factory.mktemp(OLD))
    run("nice", REPO / "hack/image.sh", "release", OLD, checkout, archive := checkout / "image.tar")
    cluster.do("load", archive)
    archive.unlink()
    return checkout


@contextlib.contextmanager
def empty_disk(cluster: Cluster):
    """Yields a node whose workspaces are on a disk that goes afterwards, with whatever cannot be deleted."""
    workers = cluster.kubectl("get", "nodes", "--selector=!node-role.kubernetes.io/control-plane", "-oname")
    node = workers.split()[0].removeprefix("node/")
    cluster.do("on", node, "mount", "-t", "tmpfs", "tmpfs", ROOT)
    try:
        yield node
    finally:
        cluster.do("on", node, "umount", "--lazy", ROOT)


def install_old(cluster: Cluster, checkout: Path, values: str) -> str:
    """Returns the values file: a whole copy of the old chart's, with a few edits, as many users keep."""
    chart = checkout / "charts/usher"
    file = yaml.safe_load((chart / "values.yaml").read_text())
    file["watchNamespaces"] = yaml.safe_load(values).get("watchNamespaces", [])
    file["github"]["apiUrl"] = NO_GITHUB
    file["controller"]["reportInterval"] = "2s"
    file["steward"] |= {"apply": True, "interval": "1s"}
    # No other test has the cluster now. The old chart's hook puts back the CRDs that it knows.
    for crd in (CHART / "crds").iterdir():
        if not (chart / "crds" / crd.name).exists():
            cluster.kubectl("delete", "--filename", crd)
    # The other test may have made kubectl an owner of the rest.
    install(cluster, yaml.safe_dump(file), f"--set-string=image.tag={OLD}", "--force-conflicts", chart=chart)
    assert served(cluster) == defined(checkout)
    return yaml.safe_dump(file)


def served(cluster: Cluster) -> dict:
    specs = (each["spec"] for each in json.loads(cluster.kubectl("get", "crds", "--output=json"))["items"])
    return {each["names"]["kind"]: each["versions"] for each in specs if each["group"] == "usher.dev"}


def defined(checkout: Path) -> dict:
    crds = (yaml.load(file.read_text(), yaml.CSafeLoader) for file in (checkout / "crds").iterdir())
    return {each["spec"]["names"]["kind"]: each["spec"]["versions"] for each in crds}


def upgrade(sandbox: Sandbox, file: str) -> None:
    """Returns once no old process is left, and a new one leads the pool."""
    cluster = sandbox.cluster
    install(cluster, file, program=HELM3)
    cluster.kubectl("rollout", "status", "-nusher-system", "ds/usher-steward", f"--timeout={PATIENCE}s")

    def handed_over() -> bool:
        pods = {
            each["metadata"]["name"]: each["spec"]["containers"][0]["image"] for each in cluster.controllers()
        }
        leader = sandbox.get("seatpool", sandbox.name)["status"]["leader"].partition("_")[0]
        return set(pods.values()) == {USHER_IMAGE} and leader in pods

    until(handed_over, "a new controller leads")


def set_an_old_leader_on_the_new(cluster: Cluster, old: OldPod) -> None:
    """It takes a Lease in its own namespace, so both lead, and only the pools' epochs can stop either."""
    log = old.sh(f"timeout {PATIENCE} usher controller --github-api={NO_GITHUB} 2>&1 || true")
    assert re.search(r"usher-controller-\S+ has taken over pool", log), log

    def last_words() -> str:
        pods = [
            each for each in cluster.controllers() if each["status"]["containerStatuses"][0]["restartCount"]
        ]
        logs = ("logs", "--namespace=usher-system", "--previous")
        return "".join(cluster.kubectl(*logs, each["metadata"]["name"]) for each in pods)

    until(lambda: re.search(r"old_\w+ has taken over pool", last_words()), "the new leader has given way too")


def test_an_old_release_is_upgraded_under_load_and_its_work_outlives_an_uninstall(
    old_checkout: Path, sandbox: Sandbox, values, tmp_path: Path
):
    cluster, pods = sandbox.cluster, f"/api/v1/namespaces/{sandbox.name}/pods"
    old = OldPod(sandbox, f"usher:{OLD}")
    uninstall(cluster)
    with empty_disk(cluster) as node, cluster.watch(pods, tmp_path / "pods") as events:

        def runs():
            return list(filter(old_work.item_of, events()))

        file = install_old(cluster, old_checkout, values)
        trees = Trees(sandbox, node)
        work = Items(sandbox), Loops(sandbox), Requests(sandbox), trees
        old.wait()
        for each in work:
            each.fill(old)
        before = old_work.stored(sandbox)

        with old_work.load(sandbox, runs) as load:
            until(lambda: any(moment["MK"] for moment in usage(runs())), "the load runs")
            upgrade(sandbox, file)
            trees.unblock()
            assert_no_complaint(cluster)
            set_an_old_leader_on_the_new(cluster, old)

        assert served(cluster) == defined(REPO)
        assert "usher-crds" not in cluster.kubectl("get", "clusterroles,clusterrolebindings", "--output=name")
        assert old_work.without_additions(old_work.stored(sandbox), before) == before
        for each in work:
            each.check(old)
        for item in load:
            sandbox.wait(item, phase="Succeeded", attempt=1)
        checks = old.json("usher doctor --output=json || true")["checks"]
        assert {"crds", "controller"} <= {each["check"] for each in checks if each["state"] == "ok"}
        assert_no_complaint(cluster)

        reinstall_and_finish(sandbox, values)
        last = {sandbox.pod(item)["metadata"]["uid"] for item in ("waiting", "later")}
        until(lambda: last <= succeeded(runs()), "the watch has seen the last Pod end")

    assert old_work.run_twice(runs()) == []
    assert old_work.over_cap(runs()) == []


def assert_no_complaint(cluster: Cluster) -> None:
    logs = ("logs", "-nusher-system", "--selector=app.kubernetes.io/component in (controller,steward)")
    assert not re.findall(
        r'.*(?:cannot \w+ resource|"traceback"|cannot be read).*', cluster.kubectl(*logs, "--tail=-1")
    )


def reinstall_and_finish(sandbox: Sandbox, values: str) -> None:
    cluster = sandbox.cluster
    sandbox.pool(CAPS, budget={"perRun": "10"})  # a field that came with the upgrade
    uninstall(cluster, HELM3)
    sandbox.submit("meanwhile", seat="MK")
    install(cluster, values)

    sandbox.wait("meanwhile", phase="Succeeded")
    pool = sandbox.get("seatpool", sandbox.name)
    assert pool["spec"]["budget"]["perRun"] == "10"
    assert sandbox.status("waiting")["reason"] == "SeatCap"
    sandbox.release(sandbox.pod("long"))
    sandbox.wait("long", phase="Succeeded", attempt=1)
    sandbox.wait("waiting", phase="Succeeded")
    sandbox.wait("later", phase="Succeeded")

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
