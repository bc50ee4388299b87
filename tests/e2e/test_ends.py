"""The ways in which a started run ends by itself, or is stopped by Usher."""

import pytest

from tests.e2e.cluster import PATIENCE, until
from tests.e2e.sandbox import HOLD, OBEDIENT, Sandbox, container, ends, shell


def slots_are_freed(sandbox: Sandbox) -> None:
    assert {pod["status"]["phase"] for pod in sandbox.get("pods")["items"]} <= {"Succeeded", "Failed"}
    until(
        lambda: not sandbox.get("seatpool", sandbox.name)["status"]["seats"][0]["active"], "no slot is used"
    )


@pytest.fixture(autouse=True)
def pool(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 4})


@pytest.mark.parametrize("native", [False, True], ids=["second-container", "native-sidecar"])
def test_the_result_follows_the_main_container_while_another_lives_on(sandbox: Sandbox, native):
    for code in (0, 1):
        template = shell(f"printf {code} >/dev/termination-log; exit {code}", terminationGracePeriodSeconds=1)
        # It ends the other way from the main container.
        proxy = container("proxy", f"trap 'exit {1 - code}' TERM; sleep 3600 & wait")
        if native:
            template["spec"]["initContainers"] = [proxy | {"restartPolicy": "Always"}]
        else:
            template["spec"]["containers"].append(proxy)
        sandbox.submit(f"exit-{code}", template=template)

    sandbox.wait("exit-0", phase="Succeeded", exitCode=0, result="0")
    sandbox.wait("exit-1", phase="Failed", reason="NonZeroExit", exitCode=1, result="1")
    slots_are_freed(sandbox)


def test_an_oom_kill_and_a_failed_init_container_have_reasons_of_their_own(sandbox: Sandbox):
    # The runtime begins to listen for OOM kills only once the container has started.
    greedy = f"{HOLD}; dd if=/dev/zero of=/dev/null bs=256M count=1"
    sandbox.submit("greedy", template=shell(greedy, {"resources": {"limits": {"memory": "64Mi"}}}))
    clone = container("clone", "printf 'no such repository' >/dev/termination-log; exit 4")
    sandbox.submit("unready", template=shell("true", initContainers=[clone]))
    sandbox.wait("greedy", phase="Running")

    sandbox.release(sandbox.pod("greedy"))

    sandbox.wait("greedy", phase="Failed", reason="OOMKilled", exitCode=137)
    status = sandbox.wait("unready", phase="Failed", reason="InitFailed", result="no such repository")
    assert status["message"] == "Init container clone exited with code 4."
    slots_are_freed(sandbox)


def test_a_run_that_is_overdue_or_cancelled_is_stopped_and_keeps_its_logs(sandbox: Sandbox):
    items = ("overdue", "cancelled")
    for item in items:
        sandbox.submit(item, template=shell(OBEDIENT))
    for item in items:
        sandbox.at_work(item)

    sandbox.edit("overdue", deadline="1s")
    sandbox.edit("cancelled", cancel=True, retries=1)

    sandbox.wait("overdue", phase="Failed", reason="DeadlineExceeded")
    sandbox.wait("cancelled", phase="Cancelled", reason="Cancelled")
    slots_are_freed(sandbox)
    sandbox.kubectl("wait", "jobs", "--all", "--for=condition=Failed", f"--timeout={PATIENCE}s")
    assert [sandbox.logs(item) for item in items] == ["at work\n", "at work\n"]


def test_a_failed_run_is_tried_again_in_a_new_job_until_its_retries_are_used(sandbox: Sandbox):
    sandbox.submit("lucky", retries=1, template=shell('echo "try $USHER_ATTEMPT"; [ "$USHER_ATTEMPT" = 2 ]'))
    sandbox.submit("hopeless", retries=1, template=shell("exit 1"))

    lucky = sandbox.wait("lucky", phase="Succeeded", attempt=2, retriesUsed=1)
    assert ends(lucky) == ["NonZeroExit", "Completed"]
    assert sorted(sandbox.logs("lucky").splitlines()) == ["try 1", "try 2"]
    assert ends(sandbox.wait("hopeless", phase="Failed")) == ["NonZeroExit", "NonZeroExit"]
    assert len(sandbox.get("jobs")["items"]) == 4
