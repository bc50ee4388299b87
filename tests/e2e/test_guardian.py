"""The patrol, reading a real kubelet's logs."""

from tests.e2e.cluster import until
from tests.e2e.sandbox import OBEDIENT, Sandbox, ends, report, shell


def proposals(sandbox: Sandbox, outcome: str) -> float:
    return sandbox.cluster.metric("usher_proposals_total", pool=sandbox.name, outcome=outcome)


def test_a_silent_run_is_left_alone_in_shadow_and_gives_up_its_seat_in_live(sandbox: Sandbox) -> None:
    rules = {"stallAfter": "2s", "evict": ["Stalled"]}
    sandbox.pool({"TC": 1}, guardian=rules | {"mode": "Shadow"})
    sandbox.submit("silent", template=shell(OBEDIENT))
    sandbox.wait("silent", phase="Running")
    sandbox.submit("next", template=shell("true"))

    sandbox.wait("silent", health="Stalled", healthReason="NoProgress")
    until(lambda: proposals(sandbox, "suppressed"), "another patrol has found it stalled")
    assert "ending" not in sandbox.wait("silent", phase="Running")
    assert sandbox.status("next")["phase"] == "Queued"
    assert not sandbox.requests("Guardian")

    sandbox.pool({"TC": 1}, guardian=rules | {"mode": "Live"})

    assert ends(sandbox.wait("silent", phase="Failed")) == ["Stalled"]
    sandbox.wait("next", phase="Succeeded")
    assert sandbox.usher("logs", "silent") == "at work\n"


def test_three_runs_that_report_one_cause_are_infected_and_give_one_request(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 3, "OP": 1}, defaultOwner="OP", guardian={"mode": "Live"})
    cause = {"stopClass": "auth", "site": "push", "signature": "token expired"}
    items = ["one", "two", "three"]

    for item in items:
        sandbox.submit(item, template=shell(f"{report(event='tick', cause=cause)}; {OBEDIENT}"))

    found = [sandbox.wait(item, health="Infected", healthReason="CauseShared") for item in items]
    until(lambda: proposals(sandbox, "suppressed"), "another patrol has found them infected")
    (request,) = sandbox.requests("Guardian")
    (digest,) = {each["cause"] for each in found}
    runs = ", ".join(f"{sandbox.name}/{item}" for item in sorted(items))
    assert request["spec"]["to"] == "OP"
    assert request["spec"]["text"] == f"Cleanup: infected runs of cause {digest}: {runs}."
