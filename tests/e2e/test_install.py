from tests.e2e.cluster import REPO, Cluster, until
from tests.e2e.sandbox import Sandbox

EXAMPLES = sorted((REPO / "examples").glob("*.yaml"))


def test_the_first_example_runs_after_a_plain_install(sandbox: Sandbox) -> None:
    default = Sandbox(sandbox.cluster, "default")
    default.kubectl("delete", "--ignore-not-found", "--filename", EXAMPLES[0])

    default.kubectl("apply", "--filename", EXAMPLES[0])

    status = default.wait("hello", phase="Succeeded")
    assert status["result"] == "Read 10 bytes as TC"
    assert default.kubectl("logs", f"job/{status['jobName']}").strip() == "Say hello."


def test_the_examples_of_single_features_succeed(sandbox: Sandbox) -> None:
    sandbox.pool({"OP": 4, "TC": 4, "MK": 4, "UX": 4})

    items = sandbox.apply_examples(*EXAMPLES[2:])

    results = {item: sandbox.wait(item, phase="Succeeded")["result"] for item in items}
    prompt = sandbox.get("configmap", "prompts")["data"]["accessibility"]
    assert results["keyboard-audit"] == f"Read {len(prompt)} bytes as UX"
    assert results["count-words"].strip() == "7"


def test_the_controller_passes_restricted_pod_security(cluster: Cluster) -> None:
    # The API server warns of each existing Pod that the label would forbid.
    label = "pod-security.kubernetes.io/enforce=restricted"
    cluster.kubectl("label", "namespace", "usher-system", label, "--dry-run=server", "--warnings-as-errors")


def test_two_replicas_are_ready_and_a_drain_may_take_one(sandbox: Sandbox) -> None:
    system = Sandbox(sandbox.cluster, "usher-system")
    wanted = {"currentHealthy": 2, "disruptionsAllowed": 1}

    until(
        lambda: wanted.items() <= system.get("pdb", "usher-controller")["status"].items(), f"{wanted} holds"
    )
