"""How far a Loop's runs have got, whether they are items or a CronJob's Jobs. Pure."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from usher.api import times
from usher.api.item import Phase
from usher.api.loop import Result
from usher.api.reasons import NEEDS_A_PERSON, Reason
from usher.api.resources import Json
from usher.state.builtin import Cause, Pod
from usher.state.records import Item

# Not the gates, nor Unschedulable: on a cluster that scales, every healthy run waits for its node.
_BLOCKS = NEEDS_A_PERSON | {
    Reason.JOB_NOT_CREATED,
    Reason.POD_REJECTED,
    Reason.QUOTA_EXCEEDED,
    Reason.IMAGE_PULL_FAILED,
    Reason.POD_SETUP_FAILED,
}


class Unfinished(NamedTuple):
    created: datetime
    words: str
    started: bool = False
    blocked: bool = False  # something refuses it, as opposed to its waiting for a turn


class Progress(NamedTuple):
    starts: Sequence[datetime] = ()
    results: Sequence[Result] = ()
    unfinished: Sequence[Unfinished] = ()  # oldest first
    cancelled: Sequence[datetime] = ()  # the starts of those that were cut off


def of_items(items: Collection[Item]) -> Progress:
    going = (each for each in items if not (each.finished or each.cancel))
    return Progress(
        [each.started_at for each in items if each.started_at],
        list(filter(None, map(_item_result, items))),
        sorted(map(_unfinished_item, going)),
        [each.started_at for each in items if each.started_at and each.phase == Phase.CANCELLED],
    )


def _item_result(item: Item) -> Result | None:
    if item.finished_at is None or item.phase == Phase.CANCELLED:
        return None
    succeeded = item.phase == Phase.SUCCEEDED
    return Result(name=item.ref.name, time=item.finished_at, succeeded=succeeded, reason=item.reason)


def _unfinished_item(item: Item) -> Unfinished:
    if item.phase == Phase.RUNNING:
        return Unfinished(item.created, f"Its item {item.ref.name} is still running.", started=True)
    words = f"Its item {item.ref.name} has not started: {item.reason or 'it is new'}. {item.message or ''}"
    return Unfinished(item.created, words.strip(), blocked=item.reason in _BLOCKS)


def of_jobs(jobs: Collection[Json], pods: Collection[Pod], warnings: Mapping[str, Cause]) -> Progress:
    """`pods` are those of the unfinished Jobs, and `warnings` are by the UID of a Job or a Pod."""
    starts, ended, unfinished = [], [], []
    for job in jobs:
        own = [each for each in pods if each.job_uid == job["metadata"]["uid"]]
        if start := _start(job, own):
            starts.append(start)
        if result := job_result(job):
            ended.append(result)
        else:
            unfinished.append(_unfinished_job(job, own, warnings, started=start is not None))
    return Progress(starts, ended, sorted(unfinished))


def job_result(job: Json) -> Result | None:
    for each in job.get("status", {}).get("conditions") or ():
        if each["type"] in ("Complete", "Failed") and each["status"] == "True":
            succeeded = each["type"] == "Complete"
            # The CronJob dates its last success by the same field.
            time = job["status"].get("completionTime") or each["lastTransitionTime"]
            name = job["metadata"]["name"]
            return Result(name=name, time=time, succeeded=succeeded, reason=each.get("reason"))
    return None


def _start(job: Json, pods: Collection[Pod]) -> datetime | None:
    """A Job has a startTime even if it never gets a Pod."""
    status = job.get("status", {})
    ran = any(status.get(each) for each in ("ready", "succeeded", "failed", "completionTime"))
    by_pods = times.earliest(*(each.started_at for each in pods))
    return by_pods or (times.parse_time(status.get("startTime")) if ran else None)


def _unfinished_job(
    job: Json, pods: Sequence[Pod], warnings: Mapping[str, Cause], started: bool
) -> Unfinished:
    meta = job["metadata"]
    created, it = datetime.fromisoformat(meta["creationTimestamp"]), f"Its Job {meta['name']}"
    if started:
        return Unfinished(created, f"{it} is still running.", started=True)
    if job["spec"].get("suspend"):
        return Unfinished(created, f"{it} is suspended.")
    cause = pods[-1].waiting or warnings.get(pods[-1].uid) if pods else warnings.get(meta["uid"])
    if cause is None:
        return Unfinished(created, f"{it} has not started." if pods else f"{it} has no Pod.")
    words = f"{it} has not started: {cause.reason}. {cause.message}".strip()
    return Unfinished(created, words, blocked=cause.reason not in ("Unschedulable", "SchedulingGated"))
