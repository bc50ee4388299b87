"""Loops, and the reports that their runs print into a real kubelet's log."""

import json
from collections import Counter

import pytest

from tests.e2e.cluster import until
from tests.e2e.sandbox import HOLD, Sandbox, report, shell

MEMORY = "process_resident_memory_bytes"


def edges(sandbox: Sandbox) -> dict[tuple[str, str, str], int]:
    graph = json.loads(sandbox.usher("loop", "activity", "--output=json").replace(f"{sandbox.name}/", ""))
    return {(each["from"], each["kind"], each["to"]): each["count"] for each in graph["edges"]}


def run_loop(sandbox: Sandbox, name: str) -> str:
    return sandbox.usher("loop", "run", name).split()[0]


@pytest.mark.usefixtures("alone")
def test_a_fired_runs_reports_become_edges_and_a_restart_counts_none_twice(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 1, "UX": 1})
    script = (
        report(event="exchange", reason="delegation", to="ux", card="checkout"),
        "echo '::usher:: {not json'",
        report(event="exchange", loop="another", to="forged"),
        report(event="exchange", to="release", reason="request", runId="1", profile="p", sourceRef="main"),
        HOLD,
        report(event="exchange", reason="reply", to="release") + " | tr -d '\\n'",
    )
    sandbox.loop("triage", "\n".join(script), schedule="@yearly")

    long_ago = json.dumps({"status": {"lastFire": "2020-01-01T00:00:00Z"}})
    sandbox.kubectl("patch", "loop/triage", "--subresource=status", "--type=merge", "--patch", long_ago)

    until(lambda: sandbox.reports("triage")["accepted"] >= 2, "the running Pod's reports are counted")
    assert sandbox.reports("triage") == Counter(accepted=2, incomplete=1, dropped=2)
    (item,) = (each["metadata"]["name"] for each in sandbox.get("hqi")["items"])
    assert item.endswith("01010000")
    sandbox.wait(item, phase="Running")

    with sandbox.cluster.controller_stopped():
        sandbox.release(sandbox.pod(item))

    until(lambda: sandbox.reports("triage")["accepted"] >= 3, "the last report, with no line end, is counted")
    until(lambda: sandbox.loop_status("triage").get("lastSuccess"), "the run's end is recorded")
    assert sandbox.reports("triage") == Counter(accepted=3, incomplete=2, dropped=2)
    assert sandbox.loop_status("triage")["state"] == "Alive"
    assert edges(sandbox) == {
        ("loop:triage", "delegation", "seat:TC"): 1,
        ("loop:triage", "delegation", "seat:UX"): 1,
        ("loop:triage", "card", "card:checkout"): 1,
        ("loop:triage", "request", "loop:release"): 1,
        ("loop:triage", "reply", "loop:release"): 1,
    }


def test_a_failing_loop_asks_its_owner_once_and_the_reply_is_an_edge(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 4, "OP": 1})
    sandbox.loop("broken", "exit 1", owner="OP")

    for _ in range(4):  # one more than it takes
        run_loop(sandbox, "broken")

    until(lambda: len(sandbox.loop_status("broken").get("recent", ())) == 4, "every failure is recorded")
    assert sandbox.loop_status("broken")["state"] == "Failing"
    (request,) = sandbox.requests("LoopCheck")
    assert request["spec"]["to"] == "OP"

    sandbox.usher("requests", "reply", request["metadata"]["name"], "Mended.")

    assert edges(sandbox)["seat:OP", "reply", "loop:broken"] == 1


def test_the_last_report_is_read_after_many_long_lines(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 1})
    # Each second holds more than a reading, so the reader is behind when the run ends.
    bursts = "for _ in $(seq 8); do yes $(printf '%04000d' 0) | head -n 150; sleep 1; done"
    sandbox.loop("wordy", f"{bursts}; {report(event='tick')}")

    sandbox.wait(run_loop(sandbox, "wordy"), phase="Succeeded")

    until(lambda: sandbox.reports("wordy")["accepted"] == 1, "its last report is counted")


def test_a_flood_of_output_holds_up_no_launch_and_fills_no_memory(sandbox: Sandbox) -> None:
    sandbox.pool({"TC": 2})
    script = rf"""
        printf '::usher:: {{"event": "tick", "reason": "'
        head -c 10000000 /dev/zero | tr '\0' x
        echo '"}}'
        {HOLD}
        trap 'exit 0' TERM
        lines=$({report(event="tick")}; printf '%0200d' 0)
        while :; do yes "$lines" | head -n 15000 & sleep 1; wait; done
    """  # 100 MB a minute
    sandbox.loop("flood", script)
    memory = [sandbox.cluster.metric(MEMORY)]

    def counted(what: str, least: int) -> bool:
        memory.append(sandbox.cluster.metric(MEMORY))
        return sandbox.reports("flood")[what] >= least

    flood = run_loop(sandbox, "flood")
    # The flood waits for this, or the kubelet might rotate the long line away unread.
    until(lambda: counted("dropped", 1), "the long report is dropped", every=1)
    assert sandbox.reports("flood") == Counter(dropped=1)
    sandbox.wait(flood, phase="Running")
    sandbox.release(sandbox.pod(flood))
    until(lambda: counted("accepted", 1), "the flood is being read", every=1)

    sandbox.submit("meanwhile", template=shell("true"))

    sandbox.wait("meanwhile", phase="Succeeded")
    until(lambda: counted("accepted", 1000), "the flood has been read five times", every=1)
    sandbox.wait(flood, phase="Running", health="Healthy")
    print(f"The controllers' memory grew by {(max(memory) - memory[0]) / 2**20:.1f} MiB.")
    assert 0 < max(memory) < memory[0] + 24 * 2**20
    sandbox.edit(flood, cancel=True)
