from dataclasses import replace
from datetime import timedelta

import pytest

from tests.unit.world import MS, NOW, ago, ahead, item, job, pod
from usher.api.hold import Hold
from usher.api.item import Limit, Usage
from usher.runs import phases
from usher.runs.outcome import Sighting
from usher.runs.usage import Reported
from usher.state.builtin import Cause

BACKOFF = timedelta(seconds=10)
JOB = job()
QUOTA = Cause("FailedCreate", "Error creating: pods is forbidden: exceeded quota: one")
RUNS = {"running": {"startedAt": ago("30s").isoformat()}}


def exited(code, reason="Error", at="5s", message=""):
    times = {"startedAt": ago("30s").isoformat(), "finishedAt": ago(at).isoformat()}
    return {"terminated": {"exitCode": code, "reason": reason, "message": message, **times}}


def seen(phase, main=None, *, second=None, meta=None, **status):
    states = {"agent": main, "proxy": second}
    containers = [{"name": name, "state": state} for name, state in states.items() if state]
    return Sighting(
        JOB, pod(of=JOB, meta=meta, status={"phase": phase, "containerStatuses": containers} | status)
    )


def disrupted(reason, at="10s"):
    stamp = ago(at).isoformat()
    return [{"type": "DisruptionTarget", "status": "True", "reason": reason, "lastTransitionTime": stamp}]


def failed_job(reason):
    return Sighting(
        job(status={"conditions": [{"type": "Failed", "status": "True", "reason": reason}]}), None
    )


def advance(sighting, now=NOW, status=None, **spec):
    shown = {"phase": "Starting", "attempt": 1, "launchedAt": ago("1m").isoformat()} | (status or {})
    running = item(status=shown, **spec)
    return phases.advanced(running, running.status, sighting, now, BACKOFF)


DELETING = {"deletionTimestamp": ahead("20s").isoformat(), "deletionGracePeriodSeconds": 30}
INIT_FAILED = [{"name": "clone", "state": exited(3)}]
ENDS = {
    "Completed": seen("Succeeded", exited(0)),
    "NonZeroExit": seen("Failed", exited(1)),
    "OOMKilled": seen("Failed", exited(137, "OOMKilled")),
    "InitFailed": seen("Failed", initContainerStatuses=INIT_FAILED),
    "DeadlineExceeded": seen("Failed", exited(0), reason="DeadlineExceeded"),
    "JobDeleted": Sighting(None, None),
    "PodDeleted": seen("Failed", exited(143), meta=DELETING),
    "Evicted": seen("Failed", reason="Evicted"),
    "Preempted": seen("Succeeded", exited(0), conditions=disrupted("PreemptionByScheduler")),
    "NodeLost": seen("Failed", RUNS, conditions=disrupted("DeletionByPodGC")),
}


@pytest.mark.parametrize("reason", ENDS)
def test_each_end_has_its_own_reason(reason):
    status = advance(ENDS[reason], disruptionRetries=0)
    assert (status.phase, status.reason) == ("Succeeded" if reason == "Completed" else "Failed", reason)
    conditions = {each.type: each.status for each in status.conditions}
    assert conditions == {"Finished": "True", "Succeeded": str(reason == "Completed")}


@pytest.mark.parametrize("reason", sorted(ENDS.keys() - {"Completed"}))
def test_a_failure_and_a_disruption_draw_on_different_retries(reason):
    status = advance(ENDS[reason], retries=1, disruptionRetries=1)
    disruption = reason in ("Evicted", "Preempted", "NodeLost")
    assert (status.phase, status.retry_at) == ("Queued", ahead("10s"))
    assert (status.retries_used, status.disruption_retries_used) == (not disruption, disruption)


def unstarted(cause):
    end = exited(128, "StartError", message=f"failed to create containerd task: {cause}")["terminated"]
    return {"terminated": end | {"startedAt": "1970-01-01T00:00:00Z"}}


@pytest.mark.parametrize("in_init", [False, True], ids=["main", "init"])
@pytest.mark.parametrize(
    ("end", "is_the_nodes"),
    [
        (unstarted("failed to create shim task: context canceled: unknown"), True),
        (unstarted("context deadline exceeded"), True),
        (exited(255, "Unknown"), True),
        (unstarted('exec: "pyhton": executable file not found in $PATH'), False),
        (exited(255, message="context canceled"), False),
    ],
)
def test_a_container_that_its_node_lost_uses_none_of_the_items_retries(end, is_the_nodes, in_init):
    init = seen("Failed", initContainerStatuses=[{"name": "clone", "state": end}])
    status = advance(init if in_init else seen("Failed", end))
    own = "InitFailed" if in_init else "NonZeroExit"
    expected = ("Queued", "NodeLost") if is_the_nodes else ("Failed", own)
    assert (status.phase, status.history[-1].reason) == expected


def test_the_job_remembers_an_eviction_whose_pod_has_gone():
    assert advance(failed_job("PodFailurePolicy")).history[-1].reason == "Evicted"
    assert advance(failed_job("BackoffLimitExceeded")).reason == "PodDeleted"


def test_a_run_that_ended_before_its_eviction_keeps_its_result():
    late = seen("Succeeded", exited(0, at="20s"), conditions=disrupted("EvictionByEvictionAPI"))
    assert advance(late).phase == "Succeeded"


def test_the_back_off_grows_to_a_ceiling_and_the_history_is_bounded():
    old = [{"attempt": n, "reason": "x", "message": "", "finishedAt": NOW.isoformat()} for n in range(10, 20)]
    assert advance(ENDS["NonZeroExit"], status={"attempt": 3}, retries=99).retry_at == ahead("40s")
    status = advance(ENDS["NonZeroExit"], status={"attempt": 20, "history": old}, retries=99)
    assert status.retry_at == ahead("640s")
    assert [each.attempt for each in status.history] == list(range(11, 21))


def test_the_result_is_the_main_containers_although_another_lives_on():
    stopping = advance(seen("Running", exited(0, message="pull/7"), second=RUNS))
    assert (stopping.phase, stopping.ending.reason) == ("Running", "Completed")
    stopped = seen("Failed", exited(0, message="pull/7"), second=exited(137), reason="DeadlineExceeded")
    status = advance(stopped, status=stopping.dump())
    assert (status.phase, status.result, status.exit_code) == ("Succeeded", "pull/7", 0)


def test_a_pod_that_is_about_to_end_by_itself_is_not_stopped():
    assert advance(seen("Running", exited(0))).ending is None


def test_a_bad_image_of_its_own_shows_at_once_and_fails_at_the_start_deadline():
    pulling = seen("Pending", {"waiting": {"reason": "ErrImagePull", "message": "no such image"}})
    early = advance(pulling, ahead("9m") - MS)
    assert (early.phase, early.reason, early.ending) == ("Starting", "ImagePullFailed", None)
    late = advance(pulling, ahead("9m"), template={})
    assert (late.ending.reason, "no such image" in late.message) == ("StartDeadlineExceeded", True)


def unset(message):
    return seen("Pending", {"waiting": {"reason": "CreateContainerConfigError", "message": message}})


@pytest.mark.parametrize(
    ("sighting", "phase"),
    [
        (seen("Pending", {"waiting": {"reason": "ErrImagePull", "message": "no such image"}}), "Queued"),
        (unset('secret "model-key" not found'), "Queued"),
        (Sighting(JOB, None, Cause("FailedCreate", "violates PodSecurity")), "Queued"),
        (unset('secret "mine" not found'), "Failed"),
        (unset("couldn't find key k in Secret agents/mine"), "Failed"),
        (
            replace(seen("Pending"), obstacle=Cause("FailedMount", 'volume "usher-credential" : gone')),
            "Failed",
        ),
    ],
)
def test_a_start_that_the_profile_prevents_uses_no_retry_and_is_charged_nothing(sighting, phase):
    env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "mine", "key": "k"}}}]
    stopping = advance(sighting, ahead("9m"), {"maxCost": "5"}, env=env)
    status = advance(Sighting(None, None), ahead("9m"), stopping.dump(), env=env)
    assert (status.phase, status.retries_used, status.history[-1].charged) == (phase, 0, 0)


def reporting(sighting, cost=None, **reported):
    return replace(sighting, reported=Reported(usage=cost and Usage(cost=cost), **reported))


@pytest.mark.parametrize(
    ("code", "cost", "complete", "reason", "charged"),
    [
        (0, "9", True, "Completed", 9),
        (0, "1000000", True, "Completed", 20),
        (0, None, True, "Completed", 10),
        (1, "0", True, "BackOff", 0),
        (1, "4", False, "BackOff", 10),
        (1, "10", True, "CostExceeded", 10),
    ],
)
def test_an_attempt_is_charged_what_it_reported_or_else_its_cap(code, cost, complete, reason, charged):
    sighting = reporting(seen("Failed" if code else "Succeeded", exited(code)), cost, complete=complete)
    status = advance(sighting, status={"maxCost": "10"}, retries=3)
    assert (status.reason, status.history[-1].charged) == (reason, charged)


def test_a_run_over_its_cap_is_stopped_unless_it_exits_first():
    over = reporting(seen("Running", RUNS), "11", over_since=NOW)
    assert advance(over, status={"maxCost": "10"}).ending is None
    assert advance(over, ahead("3s"), {"maxCost": "10"}).ending.reason == "CostExceeded"


@pytest.mark.parametrize(
    ("requeues", "end"), [(19, ("Queued", "ProviderLimit")), (20, ("Failed", "NonZeroExit"))]
)
def test_a_providers_limit_queues_an_item_again_twenty_times(requeues, end):
    limited = reporting(seen("Failed", exited(1)), limit=Limit(reported_at=NOW))
    status = advance(limited, status={"requeues": requeues})
    assert (status.phase, status.reason, status.retry_at, status.requeues) == (*end, None, 20)


def test_a_quota_refusal_queues_again_and_uses_no_retry():
    stopping = advance(Sighting(JOB, None, QUOTA), ahead("9m"))
    status = advance(Sighting(None, None), ahead("9m"), stopping.dump())
    assert (status.phase, status.retries_used, status.disruption_retries_used) == ("Queued", 0, 0)
    assert status.history[-1].reason == "QuotaExceeded"


def test_an_end_waits_until_the_pod_has_stopped():
    assert advance(seen("Running", RUNS), cancel=True).phase == "Running"
    assert advance(Sighting(None, None, unconfirmed=True)).phase == "Starting"
    assert advance(seen("Running", RUNS), ahead("3h")).ending.reason == "DeadlineExceeded"


def test_a_silent_node_is_shown_but_ends_nothing():
    status = advance(replace(seen("Running", RUNS), node_silent=True))
    assert (status.phase, status.reason, status.ending) == ("Running", "NodeLost", None)
    assert advance(seen("Running", RUNS), status=status.dump()).reason == "Started"


@pytest.mark.parametrize("reason", ["NodeLost", "Delivering", "ImagePullFailed"])
def test_a_reason_stands_from_the_pods_going_until_the_job_ends(reason):
    last_seen = {"reason": reason, "podName": "a-1-x", "node": "node-2"}
    assert advance(Sighting(JOB, None), status=last_seen).reason == reason


def test_exiting_with_0_on_sigterm_is_no_success():
    drained = seen("Succeeded", exited(0, at="10s"), conditions=disrupted("EvictionByEvictionAPI"))
    assert advance(drained).history[-1].reason == "Evicted"


def test_a_grace_period_past_the_end_of_time_is_still_a_deletion():
    forever = {"deletionTimestamp": "5195-01-01T00:00:00Z", "deletionGracePeriodSeconds": 10**15}
    assert advance(seen("Running", RUNS, meta=forever)).ending.reason == "PodDeleted"


@pytest.mark.parametrize(
    ("reason", "charged"), [("Launched", 10), ("ImagePullFailed", 0), ("Unschedulable", 0)]
)
def test_a_job_that_vanishes_is_charged_only_if_it_may_have_run(reason, charged):
    status = advance(Sighting(None, None), status={"maxCost": "10", "reason": reason})
    assert status.history[-1].charged == charged


@pytest.mark.parametrize(("digest", "retry_at"), [("same", ahead("3m")), ("edited", None)])
def test_a_probe_that_never_started_lets_another_item_be_the_next(digest, retry_at):
    hold = Hold(
        namespace="agents",
        profile="default",
        reason="ProfileFailing",
        message="",
        since=NOW,
        renewed_at=NOW,
        until=NOW,
        profile_digest="same",
    )
    stuck = {"profileDigest": "same", "ending": {"reason": "ProfileFailing", "message": "No image."}}
    status = advance(Sighting(None, None, probes=hold, profile_digest=digest), status=stuck)
    assert (status.phase, status.retry_at) == ("Queued", retry_at)


@pytest.mark.parametrize("failure", ["PodFailurePolicy", "BackoffLimitExceeded"])
def test_a_pod_that_goes_unseen_from_a_silent_node_was_lost_with_it(failure):
    status = advance(failed_job(failure), status={"reason": "NodeLost", "node": "node-2"})
    assert (status.history[-1].reason, status.disruption_retries_used) == ("NodeLost", 1)
