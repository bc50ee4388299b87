"""What an attempt's Job and Pod say of it. Pure."""

from dataclasses import dataclass
from datetime import datetime

from usher.api.item import Ending, ItemStatus
from usher.api.reasons import Reason
from usher.api.times import format_duration
from usher.kube.builtin import Cause, Exit, Job, Pod
from usher.kube.records import Item

NO_ROOM = frozenset({Reason.QUOTA_EXCEEDED, Reason.UNSCHEDULABLE})
DISRUPTIONS = frozenset({Reason.EVICTED, Reason.PREEMPTED, Reason.NODE_LOST})

_IMAGE_TROUBLE = frozenset({"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"})


@dataclass(frozen=True)
class Sighting:
    job: Job | None
    pod: Pod | None
    obstacle: Cause | None = None
    node_silent: bool = False
    unconfirmed: bool = False  # the Job has gone, and its Pods have not been listed since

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
    return (
        _own_exit(seen.pod)
        or (_say(Reason.CANCELLED, "It was cancelled.") if item.cancel else None)
        or _interruption(item, seen)
        or _overdue(item, status, seen, now)
    )


def trouble(seen: Sighting) -> Ending | None:
    """What keeps a live attempt from getting on."""
    pod, obstacle = seen.pod, seen.obstacle
    if pod and seen.node_silent:
        return _node_lost(pod)
    if pod and pod.started_at:
        return None
    if pod and pod.waiting:
        if pod.node is None:
            return _say(Reason.UNSCHEDULABLE, f"No node can take the Pod: {pod.waiting.message}")
        reason = Reason.IMAGE_PULL_FAILED if pod.waiting.reason in _IMAGE_TROUBLE else Reason.POD_SETUP_FAILED
        return _say(reason, f"A container cannot start: {pod.waiting.message}")
    if not obstacle:
        return None
    if pod:
        return _say(Reason.POD_SETUP_FAILED, f"The Pod cannot start: {obstacle.message}")
    reason = Reason.QUOTA_EXCEEDED if "exceeded quota" in obstacle.message else Reason.POD_REJECTED
    return _say(reason, f"The Pod was refused: {obstacle.message.removeprefix('Error creating: ')}")


def next_deadline(item: Item, status: ItemStatus) -> datetime | None:
    limits = item.limits
    span = limits.deadline if status.started_at else min(limits.deadline, limits.start_deadline)
    return status.launched_at and status.launched_at + span


def _own_exit(pod: Pod | None) -> Ending | None:
    """The main container's end, unless something else brought that about."""
    if pod is None or (end := pod.exit) is None:
        return None
    if pod.disturbed_at and end.time:
        # Times are in whole seconds, and a run that exits with 0 on SIGTERM mostly does so within one.
        if end.time >= pod.disturbed_at:
            return None
    elif pod.failure and pod.failure.reason:
        return None
    return _exited(end)


def _exited(end: Exit) -> Ending:
    if end.code == 0:
        return _say(Reason.COMPLETED, "The run succeeded.")
    if end.reason == "OOMKilled":
        return _say(Reason.OOM_KILLED, f"Container {end.container} ran out of memory.")
    return _say(Reason.NON_ZERO_EXIT, f"Container {end.container} exited with code {end.code}.")


def _interruption(item: Item, seen: Sighting) -> Ending | None:
    job, pod = seen.job, seen.pod
    if pod and pod.disruption:
        return _disrupted(pod, pod.disruption, seen.node_silent)
    if job is None or job.deleting:
        return _say(Reason.JOB_DELETED, "Its Job was deleted.")
    if job.suspended:
        return _say(Reason.JOB_DELETED, "Its Job was suspended by hand, and an attempt cannot start twice.")
    if pod and pod.disturbed_at:
        return _say(Reason.POD_DELETED, "Its Pod was deleted.")
    if pod and pod.failure:
        return _failed(item, pod, pod.failure)
    if job.succeeded:
        return _say(Reason.COMPLETED, "The run succeeded.")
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


def _failed(item: Item, pod: Pod, cause: Cause) -> Ending:
    if cause.reason == "DeadlineExceeded":
        return _say(Reason.DEADLINE_EXCEEDED, "It ran past its Pod's deadline.")
    if cause.reason.startswith("OutOf"):
        return _say(Reason.UNSCHEDULABLE, f"Node {pod.node} had no room after all. {cause.message}")
    if end := pod.init_failure:
        return _say(Reason.INIT_FAILED, f"Init container {end.container} exited with code {end.code}.")
    return _say(Reason.EVICTED, f"Node {pod.node} ended its Pod. {cause.message}")


def _overdue(item: Item, status: ItemStatus, seen: Sighting, now: datetime) -> Ending | None:
    if status.launched_at is None:
        return None
    limits, age = item.limits, now - status.launched_at
    started = status.started_at or (seen.pod and seen.pod.started_at)
    if not started and age >= min(limits.start_deadline, limits.deadline):
        cause = trouble(seen)
        if cause and cause.reason in NO_ROOM | DISRUPTIONS:
            return cause
        if limits.start_deadline <= limits.deadline:
            late = f"It did not start within {format_duration(limits.start_deadline)}."
            return _say(Reason.START_DEADLINE_EXCEEDED, f"{late} {cause.message if cause else ''}")
    if age >= limits.deadline:
        return _say(
            Reason.DEADLINE_EXCEEDED, f"It ran past its deadline of {format_duration(limits.deadline)}."
        )
    return None
