"""What becomes of one of Usher's Jobs: released, stopped or deleted. Pure."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from usher.state.builtin import Job
from usher.state.records import Item

_FOR_ITS_LOG = timedelta(hours=1)  # the longest that a Job outstays its TTL


class Action(Enum):
    RELEASE = auto()  # the third step of a launch
    WITHDRAW = auto()  # delete it, provided that it is still suspended
    STOP = auto()
    DELETE = auto()


@dataclass(frozen=True)
class Case:
    job: Job
    attempt: int
    item: Item | None
    recorded: bool  # the pool has admitted this very Job
    preparing: bool  # the pool may be about to
    log_needed: bool = False  # its Pod has the only copy of a log that is to be kept


def decide(case: Case, now: datetime, ttl: timedelta) -> Action | datetime | None:
    """What to do, or when to look again."""
    job, item = case.job, case.item
    if job.deleting:
        return None
    if job.suspended:
        if case.recorded and job.untouched and item and not (item.finished or item.cancel):
            return Action.RELEASE
        return None if case.preparing and not case.recorded else Action.WITHDRAW
    if item is None:
        return Action.DELETE
    ended_at = _outcome_recorded(item, case.attempt, job)
    if ended_at is None:
        ending = item.attempt == case.attempt and not item.waiting and item.status.ending
        return Action.STOP if ending and not job.finished else None
    if not job.finished:
        return Action.STOP
    if case.log_needed and ended_at + ttl <= now < ended_at + ttl + _FOR_ITS_LOG:
        return now + max(timedelta(seconds=1), (now - ended_at - ttl) / 4)
    return Action.DELETE if now >= ended_at + ttl else ended_at + ttl


def _outcome_recorded(item: Item, attempt: int, job: Job) -> datetime | None:
    if item.finished:
        return item.finished_at or job.created
    if item.attempt < attempt or (item.attempt == attempt and not item.waiting):
        return None
    return next((each.finished_at for each in item.status.history if each.attempt == attempt), job.created)
