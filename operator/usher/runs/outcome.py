"""What an attempt's Job and Pod say of it. Pure."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from usher.api import delivery
from usher.api.delivery import AgentEnd, Receipt
from usher.api.hold import Hold
from usher.api.item import Ending, ItemStatus
from usher.api.reasons import Reason
from usher.api.times import earliest, format_duration
from usher.runs import costs, faults
from usher.runs.usage import Reported
from usher.state.builtin import Cause, Exit, Initializing, Job, Pod
from usher.state.records import Item

NO_ROOM = frozenset({Reason.QUOTA_EXCEEDED, Reason.UNSCHEDULABLE})
DISRUPTIONS = frozenset(
    {Reason.EVICTED, Reason.PREEMPTED, Reason.NODE_LOST, Reason.DELIVERY_INTERRUPTED, Reason.OTHER_CONTROLLER}
)
SUCCESSES = frozenset({Reason.COMPLETED, Reason.NO_CHANGES})
TO_DELIVER = delivery.PATIENCE + timedelta(minutes=5)  # beyond the deadline, which is the agent's

# The report that passes the cap may be the last of a run that has finished, and whose exit is yet to show.
_TO_EXIT = timedelta(seconds=3)
_SLOW_INIT = timedelta(seconds=10)  # a quicker init container is not worth a write

_IMAGE_TROUBLE = frozenset({"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})
_CUT_SHORT = re.compile("context (canceled|deadline exceeded)")


@dataclass(frozen=True)
class Sighting:
    job: Job | None
    pod: Pod | None
    obstacle: Cause | None = None
    node_silent: bool = False
    unconfirmed: bool = False  # the Job has gone, and its Pods have not been listed since
    receipt: Receipt | None = None  # the latest from Usher's containers
    reported: Reported = Reported()  # noqa: RUF009
    profile_digest: str | None = None  # of its profile as that is now
    probes: Hold | None = None  # the hold that it is the probe of
    others_failing: bool = False  # so many runs of its profile have failed that it is held
    claim: str | None = None  # another controller's, on the Jobs of its namespace

    @property
    def job_taken(self) -> bool:
        return self.job is None or self.job.deleting or self.job.suspended

    @property
    def alive(self) -> bool:
        """Whether a Pod runs, or may yet."""
        if self.unconfirmed:
            return True
        return self.pod.live if self.pod else bool(self.job and not self.job.finished)


def _say(reason: Reason, message: str) -> Ending:
    return Ending(reason=reason, message=message.strip())


def ending(item: Item, status: ItemStatus, seen: Sighting, now: datetime) -> Ending | None:
    """Why the attempt is over, or must be stopped. The first that applies."""
    own, helpers = _own_exit(seen.pod), seen.pod and seen.pod.helpers
    other = (
        (_say(Reason.CANCELLED, "It was cancelled.") if item.cancel else None)
        or _interruption(item, seen)
        or (costs.exceeded(status, stopped=False) if (due := _stop_for_cost(seen)) and now >= due else None)
        or _profile_failing(item, status, seen, now)
        or _overdue(item, status, seen, now)
    )
    if not (helpers and helpers.delivers):
        return own or other
    # The agent's end is not the attempt's: its work must first be delivered, or saved.
    if over := other or (helpers.delivery_exit and _delivery_ended(helpers.delivery_exit, seen.receipt)):
        return own if own and own.reason != Reason.COMPLETED and not _only_delivers(seen.pod) else over
    return None


def delivered(seen: Sighting) -> Ending | None:
    """What came of a delivery is a fact on the forge, whatever befell the Pod meanwhile."""
    receipt = seen.receipt
    if receipt and receipt.reason in SUCCESSES | {Reason.DELIVERY_FAILED}:
        return _say(Reason(receipt.reason), receipt.message)
    return None


def agent_end(item: Item, pod: Pod) -> AgentEnd | None:
    """Only an agent that succeeded before anyone stopped it has its work delivered."""
    if pod.exit is None:
        return None
    own = _own_exit(pod)
    succeeded = own and own.reason == Reason.COMPLETED and not (item.cancel or item.status.ending)
    return AgentEnd.SUCCEEDED if succeeded else AgentEnd.FAILED


def _only_delivers(pod: Pod | None) -> bool:
    return bool(pod and pod.main == delivery.DELIVERY)


def _is_delivering(pod: Pod | None) -> bool:
    return bool(pod and pod.helpers and pod.helpers.delivers and (pod.exit or _only_delivers(pod)))


def _delivery_ended(end: Exit, receipt: Receipt | None) -> Ending:
    words = receipt.message if receipt else ""
    return _say(Reason.DELIVERY_INTERRUPTED, f"Container {_how(end)} before it had delivered. {words}")


def trouble(seen: Sighting, now: datetime) -> Ending | None:
    """What keeps a live attempt from getting on."""
    pod, obstacle = seen.pod, seen.obstacle
    if pod and seen.node_silent:
        return _node_lost(pod)
    if pod and pod.started_at:
        if not _is_delivering(pod):
            return None
        doing = "saved" if pod.exit and pod.exit.code else "delivered"
        words = seen.receipt.message if seen.receipt else ""
        return _say(Reason.DELIVERING, f"The agent has ended, and its work is being {doing}. {words}")
    if pod and pod.waiting:
        if pod.node is None:
            return _say(Reason.UNSCHEDULABLE, f"No node can take the Pod: {pod.waiting.message}")
        reason = Reason.IMAGE_PULL_FAILED if pod.waiting.reason in _IMAGE_TROUBLE else Reason.POD_SETUP_FAILED
        return _say(reason, pod.waiting.message)
    if pod and pod.initializing:
        return _initializing(pod.initializing) if now >= pod.initializing.since + _SLOW_INIT else None
    if not obstacle:
        return None
    if pod:
        return _say(Reason.POD_SETUP_FAILED, f"The Pod cannot start: {obstacle.message}")
    reason = Reason.QUOTA_EXCEEDED if "exceeded quota" in obstacle.message else Reason.POD_REJECTED
    return _say(reason, f"The Pod was refused: {obstacle.message.removeprefix('Error creating: ')}")


def _initializing(init: Initializing) -> Ending:
    return _say(Reason.INITIALIZING, f"Init container {init.container} has not finished.")


def next_look(item: Item, status: ItemStatus, seen: Sighting, now: datetime) -> datetime | None:
    span = _deadline(item, seen) if status.started_at else _start_deadline(item)
    slow = seen.pod and seen.pod.initializing and seen.pod.initializing.since + _SLOW_INIT
    return earliest(
        status.launched_at and status.launched_at + span,
        slow if slow and slow > now else None,
        _stop_for_cost(seen),
    )


def _start_deadline(item: Item) -> timedelta:
    return min(item.limits.start_deadline, item.limits.deadline)


def _deadline(item: Item, seen: Sighting) -> timedelta:
    return item.limits.deadline + (TO_DELIVER if _is_delivering(seen.pod) else timedelta())


def _own_exit(pod: Pod | None) -> Ending | None:
    """The main container's end, unless something else brought that about."""
    if pod is None or (end := pod.exit) is None or _is_the_nodes(end):
        return None
    if pod.disturbed_at and end.time:
        # Times are in whole seconds, and a run that exits with 0 on SIGTERM mostly does so within one.
        if end.time >= pod.disturbed_at:
            return None
    elif pod.failure and pod.failure.reason:
        return None
    return _exited(end)


def _is_the_nodes(end: Exit) -> bool:
    """containerd's words for a container that went with a reboot, or whose kubelet died while starting it."""
    return end.reason == "Unknown" or (end.reason == "StartError" and bool(_CUT_SHORT.search(end.message)))


def _exited(end: Exit) -> Ending:
    if end.code == 0:
        return _say(Reason.COMPLETED, "The run succeeded.")
    reason = Reason.OOM_KILLED if end.reason == "OOMKilled" else Reason.NON_ZERO_EXIT
    return _say(reason, f"Container {_how(end)}.")


def _how(end: Exit) -> str:
    how = "ran out of memory" if end.reason == "OOMKilled" else f"exited with code {end.code}"
    return f"{end.container} {how}"


def _interruption(item: Item, seen: Sighting) -> Ending | None:
    job, pod = seen.job, seen.pod
    if pod and pod.disruption:
        return _disrupted(pod, pod.disruption, seen.node_silent)
    if seen.claim:
        return _say(Reason.OTHER_CONTROLLER, seen.claim)
    if job is None or job.deleting:
        return _say(Reason.JOB_DELETED, "Its Job was deleted.")
    if job.suspended:
        return _say(Reason.JOB_DELETED, "Its Job was suspended by hand, and an attempt cannot start twice.")
    if pod and pod.disturbed_at:
        return _say(Reason.POD_DELETED, "Its Pod was deleted.")
    if pod and (end := pod.init_failure or pod.exit) and _is_the_nodes(end):
        return _say(Reason.NODE_LOST, f"Node {pod.node} lost container {end.container}. {end.message}")
    if pod and pod.failure:
        return _failed(pod, pod.failure, seen.receipt)
    if job.succeeded:
        return _say(Reason.COMPLETED, "The run succeeded.")
    if job.failure and not pod and item.reason == Reason.NODE_LOST:
        return _say(Reason.NODE_LOST, f"Node {item.status.node} stopped answering, and its Pod has gone.")
    if job.failure and job.failure.reason == "PodFailurePolicy":
        return _say(Reason.EVICTED, "Its Pod was evicted, and has gone.")
    if job.failure:
        return _say(Reason.POD_DELETED, "Its Pod failed, and has gone.")
    return None


def _disrupted(pod: Pod, cause: Cause, node_silent: bool) -> Ending:
    if node_silent or cause.reason == "DeletionByPodGC":
        return _node_lost(pod)
    if cause.reason == "PreemptionByScheduler":
        return _say(Reason.PREEMPTED, f"Its Pod was preempted. {cause.message}")
    return _say(Reason.EVICTED, f"Its Pod was evicted. {cause.message}")


def _node_lost(pod: Pod) -> Ending:
    return _say(
        Reason.NODE_LOST, f"Node {pod.node} stopped answering. The slot is held until the Pod has gone."
    )


def _failed(pod: Pod, cause: Cause, receipt: Receipt | None) -> Ending:
    if cause.reason == "DeadlineExceeded":
        return _say(Reason.DEADLINE_EXCEEDED, "It ran past its Pod's deadline.")
    if cause.reason.startswith("OutOf"):
        return _say(Reason.UNSCHEDULABLE, f"Node {pod.node} had no room after all. {cause.message}")
    if receipt and receipt.reason in (Reason.CHECKOUT_FAILED, Reason.FORGE_UNAVAILABLE):
        return _say(Reason(receipt.reason), receipt.message)
    if end := pod.init_failure:
        return _say(Reason.INIT_FAILED, f"Init container {_how(end)}.")
    if pod.helpers and pod.helpers.delivery_exit and not cause.reason:
        return _delivery_ended(pod.helpers.delivery_exit, receipt)
    return _say(Reason.EVICTED, f"Node {pod.node} ended its Pod. {cause.message}")


def _stop_for_cost(seen: Sighting) -> datetime | None:
    over_since = seen.reported.over_since
    return over_since + _TO_EXIT if over_since and seen.pod and not seen.pod.exit else None


def _profile_failing(item: Item, status: ItemStatus, seen: Sighting, now: datetime) -> Ending | None:
    """An attempt that its profile keeps from starting gives up at its deadline, or once that is edited."""
    cause = None if status.started_at else trouble(seen, now)
    if not (cause and status.launched_at and faults.is_the_profiles(item, cause.reason, cause.message)):
        return None
    edited = status.profile_digest and seen.profile_digest not in (None, status.profile_digest)
    late = now - status.launched_at >= _start_deadline(item)
    return _say(Reason.PROFILE_FAILING, cause.message) if edited or late else None


def _overdue(item: Item, status: ItemStatus, seen: Sighting, now: datetime) -> Ending | None:
    if status.launched_at is None:
        return None
    limits, age = item.limits, now - status.launched_at
    started = status.started_at or (seen.pod and seen.pod.started_at)
    if not started and age >= _start_deadline(item):
        init = seen.pod and seen.pod.initializing
        cause = trouble(seen, now) or (init and _initializing(init))
        if cause and cause.reason in NO_ROOM | DISRUPTIONS:
            return cause
        if limits.start_deadline <= limits.deadline:
            late = f"It did not start within {format_duration(limits.start_deadline)}."
            return _say(Reason.START_DEADLINE_EXCEEDED, f"{late} {cause.message if cause else ''}")
    if age >= _deadline(item, seen):
        return _say(
            Reason.DEADLINE_EXCEEDED, f"It ran past its deadline of {format_duration(limits.deadline)}."
        )
    return None
