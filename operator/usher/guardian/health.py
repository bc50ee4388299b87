"""The six classes. Pure."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import times
from usher.api.item import Health
from usher.api.pool import Guardian
from usher.api.reasons import Reason
from usher.api.resources import Ref
from usher.guardian.trail import SKEW, Trail

SHARED_BY = 3


@dataclass(frozen=True)
class Run:
    item: Ref
    seat: str
    trail: Trail
    node_silent: bool = False
    orphaned: bool = False  # its parent was cancelled, or deleted unfinished
    clock_behind: bool = False


class Failure(NamedTuple):
    item: Ref
    cause: str
    time: datetime


class Diagnosis(NamedTuple):
    run: Run
    health: Health
    reason: Reason | None


def sharers(runs: Iterable[Run], failures: Iterable[Failure]) -> dict[str, set[Ref]]:
    """The items that have each cause. An item's own retries do not add up to an infection."""
    found = defaultdict[str, set[Ref]](set)
    for run in runs:
        if run.trail.cause:
            found[run.trail.cause].add(run.item)
    for failure in failures:
        found[failure.cause].add(failure.item)
    return found


def classify(
    runs: Sequence[Run],
    failures: Sequence[Failure],
    stall_after: timedelta,
    now: datetime,
    read_by: datetime | None = None,
) -> list[Diagnosis]:
    """`now` is from before the logs were read, and `read_by` from after."""
    horizon = (read_by or now) + SKEW
    shared = sharers(runs, failures)
    return [Diagnosis(run, *_class_of(run, shared, stall_after, now, horizon)) for run in runs]


def _class_of(
    run: Run, shared: Mapping[str, set[Ref]], stall_after: timedelta, now: datetime, horizon: datetime
) -> tuple[Health, Reason | None]:
    trail = run.trail
    # Ahead of Unmeasured, or it could never match: a silent node serves no logs.
    if run.node_silent:
        return Health.ZOMBIE, Reason.NODE_LOST
    if trail.blind or trail.binary or trail.progress is None:
        return Health.UNMEASURED, trail.blind or (Reason.LOG_BINARY if trail.binary else Reason.LOG_EMPTY)
    if run.clock_behind or trail.backdated or (times.parse_time(trail.after) or now) > horizon:
        return Health.UNMEASURED, Reason.CLOCK_SKEW
    now = min(now, trail.read_at or now)  # what it has printed since is not known
    if trail.lease_ends and now >= trail.lease_ends:
        return Health.ZOMBIE, Reason.LEASE_EXPIRED
    if run.orphaned:
        return Health.ZOMBIE, Reason.PARENT_GONE
    if trail.risk:
        return Health.INFECTED, Reason.RISK_REPORTED
    if trail.cause and len(shared[trail.cause]) >= SHARED_BY:
        return Health.INFECTED, Reason.CAUSE_SHARED
    quiet = now - trail.progress
    if quiet >= stall_after:
        return Health.STALLED, Reason.NO_PROGRESS
    if trail.budget and quiet > 2 * trail.budget:
        return Health.SLOW, Reason.OVER_BUDGET
    return Health.HEALTHY, None


def evictable(diagnoses: Iterable[Diagnosis], rules: Guardian) -> list[Diagnosis]:
    """The quietest first. Only `rules.max_evictions` are stopped, in case the patrol is what is wrong."""
    listed = (each for each in diagnoses if each.health in rules.evict)
    return sorted(
        listed, key=lambda each: (each.run.trail.progress is None, each.run.trail.progress, each.run.item)
    )
