"""A Loop's state, and its neighbors'. Pure, and each answer says when time alone could change it."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import times
from usher.api.loop import LoopState, Neighbor, Presence, Result
from usher.api.reasons import Reason
from usher.api.times import format_duration, format_time
from usher.loops.timing import Timing

FAILURES = 3
TROUBLE = (LoopState.LATE, LoopState.FAILING, LoopState.UNREGISTERED)


class Judgement(NamedTuple):
    state: LoopState
    reason: Reason
    message: str
    until: datetime | None = None


@dataclass(frozen=True)
class Case:
    since: datetime  # nothing that was due before this is held against it
    timing: Timing
    off: str | None = None
    shadow: bool = False
    grace: timedelta | None = None
    last_run: datetime | None = None
    recent: Sequence[Result] = ()
    stuck: str | None = None  # what its oldest unfinished run is doing
    obstacle: str | None = None  # what has refused a run since the last one started
    unfinished_since: datetime | None = None
    patience: timedelta | None = None  # how long a run may take, if not until two more are due
    cancelled: Sequence[datetime] = ()  # the starts of the runs that later fires have cut off
    why_unfinished: str | None = None


def check(case: Case, now: datetime) -> Judgement:
    """The first that applies."""
    if case.off:
        return Judgement(LoopState.OFF, Reason.SUSPENDED, case.off)
    if case.timing.fault:
        return Judgement(LoopState.UNREGISTERED, *case.timing.fault)
    last = case.recent[-FAILURES:]
    if len(last) == FAILURES and not any(each.succeeded for each in last):
        latest = f"{last[-1].name}: {last[-1].reason}" if last[-1].reason else last[-1].name
        message = _join(f"Its last {FAILURES} runs failed. The latest was {latest}.", case.obstacle)
        return Judgement(LoopState.FAILING, Reason.RUNS_FAILED, message)
    if case.shadow:
        return Judgement(LoopState.UNKNOWN, Reason.SHADOW, "It records its fires and queues nothing.")
    due = _due_after(case, case.last_run)
    missed_at = times.earliest(*due[1:], due[0] + case.grace if due and case.grace else None)
    if missed_at and now >= missed_at:
        ran = f"It last ran at {format_time(case.last_run)}" if case.last_run else "It has never run"
        every = f" (every {format_duration(case.timing.every)})" if case.timing.every else ""
        message = _join(f"{ran}, and was due at {format_time(due[0])}{every}.", case.obstacle, case.stuck)
        return Judgement(LoopState.LATE, Reason.RUNS_MISSED, message)
    overrun_at = _overrun_at(case)
    if case.unfinished_since and overrun_at and now >= overrun_at:
        at = format_time(case.unfinished_since)
        began = f"A run started at {at}, and none has succeeded or failed since."
        message = _join(began, case.obstacle, case.why_unfinished or case.stuck)
        return Judgement(LoopState.LATE, Reason.RUN_UNFINISHED, message)
    late_at = times.earliest(missed_at, overrun_at)
    if case.obstacle:
        return Judgement(LoopState.UNKNOWN, Reason.RUN_BLOCKED, case.obstacle, late_at)
    if case.last_run is None:
        return Judgement(LoopState.UNKNOWN, Reason.NEVER_RAN, "It has not run yet.", late_at)
    if missed_at is None:
        message = "It has no schedule or interval to be judged by."
        return Judgement(LoopState.UNKNOWN, Reason.NO_INTERVAL, message, late_at)
    return Judgement(LoopState.ALIVE, Reason.ON_TIME, "It runs when it should.", late_at)


def healthy(state: LoopState) -> bool | None:
    return False if state in TROUBLE else True if state == LoopState.ALIVE else None


def _due_after(case: Case, moment: datetime | None) -> list[datetime]:
    """The next two runs."""
    start = max(case.since, moment or case.since)
    if schedule := case.timing.schedule:
        return list(itertools.islice(schedule.after(start), 2))
    if every := case.timing.every:
        return [start + every, start + 2 * every + timedelta(microseconds=1)]  # "older than twice"
    return []


def _overrun_at(case: Case) -> datetime | None:
    """Runs that keep starting and never end get no work done."""
    if case.unfinished_since is None:
        return None
    if sum(each >= case.unfinished_since for each in case.cancelled) >= 2:
        return case.unfinished_since  # like Failing, this is not mended by an edit or a suspension alone
    if case.patience:
        return max(case.since, case.unfinished_since) + case.patience
    return times.earliest(*_due_after(case, case.unfinished_since)[1:])


def _join(*sentences: str | None) -> str:
    return " ".join(dict.fromkeys(filter(None, sentences)))


def presence(
    neighbor: Neighbor, heartbeat: datetime | None, now: datetime
) -> tuple[Presence, datetime | None]:
    if heartbeat is None or heartbeat > now:
        return Presence.UNKNOWN, heartbeat
    silence = neighbor.heartbeat.every * neighbor.heartbeat.missed_ticks
    absent_at = heartbeat + min(silence, timedelta(days=36500))
    return (Presence.ABSENT, None) if now >= absent_at else (Presence.PRESENT, absent_at)
