"""A Loop's next status, and the requests that it calls for. Pure."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from usher.api import repairs, tallies, text, times
from usher.api.conditions import with_condition
from usher.api.loop import LoopState, LoopStatus, NeighborStatus, Presence, Result
from usher.api.reasons import Reason
from usher.api.request import Source
from usher.api.schema import Mode
from usher.api.tallies import Mark
from usher.loops import asks, firing, heal, health, recording, timing, windows
from usher.loops.asks import Ask
from usher.loops.firing import Fate, Fire
from usher.loops.health import Case
from usher.loops.progress import Progress
from usher.loops.records import CronJob, Loop
from usher.state.records import Pool

_REPLACED = "concurrencyPolicy: Replace cuts off each run that is still going at the next fire."
_FORGOTTEN = "With failedJobsHistoryLimit: 0 its CronJob deletes a failed Job before Usher can see it."
_VALID = Reason.VALID, "The spec is valid."


@dataclass(frozen=True)
class Surroundings:
    pool: Pool | None = None
    progress: Progress = field(default_factory=Progress)  # of its items, or its CronJob's Jobs
    fire: Fire | None = None
    cron_job: CronJob | None = None
    heartbeats: Mapping[str, datetime | None] = field(default_factory=dict)  # the neighbors'
    frozen: bool = False
    refusal: str | None = None  # why its item cannot be queued


class Review:
    def __init__(self, loop: Loop, around: Surroundings, now: datetime) -> None:
        self.status: LoopStatus = loop.status.but(observed_generation=loop.generation)
        self._asks: list[Ask] = []
        self.wake_at: datetime | None = None
        self._loop, self._around, self._now = loop, around, now
        self._timing = timing.of(loop, around.cron_job)
        self._own()
        self._runs()
        self._fires()
        self._state()
        self._neighbors()
        self._windows()
        self._repairs()
        self._set(unfiled=asks.unfiled(loop, self._asks, self.status.owner, now))

    def _set(self, **changes: object) -> None:
        self.status = self.status.but(**changes)

    def _condition(self, type_: str, holds: bool | None, reason: str, message: str) -> None:
        old = self.status.conditions
        self._set(conditions=with_condition(old, type_, holds, reason, text.clip(message), self._now))

    def _wake(self, moment: datetime | None) -> None:
        self.wake_at = times.earliest(self.wake_at, moment)

    def _own(self) -> None:
        spec, pool = self._loop.spec, self._around.pool
        claims = (
            ("Loop", spec.owner),
            ("Item", spec.item and spec.item.seat),
            ("Pool", pool and pool.default_owner),
        )
        source, owner = next(((source, seat) for source, seat in claims if seat), (None, None))
        self._set(owner=owner and (pool.spelling(owner) if pool else owner), owner_source=source)

    def _fires(self) -> None:
        loop, fire, cron_job, now = self._loop, self._around.fire, self._around.cron_job, self._now
        schedule = self._timing.schedule
        if fire and schedule:
            passed_over = schedule.count(firing.dealt_with_until(loop), fire.time) - fire.unrecorded
            missed = max(0, passed_over) + (fire.fate is Fate.MISS)
            self._set(last_fire=fire.time, fires_since=None, missed_fires=self.status.missed_fires + missed)
        elif cron_job:
            # Should the Loop be edited to take the schedule over, what has passed was the CronJob's to run.
            self._set(fires_since=next(schedule.up_to(now), None) if schedule else None)
            if not (cron_job.last_fire and times.ahead(cron_job.last_fire, now)):
                self._set(last_fire=cron_job.last_fire)
        elif loop.spec.item and firing.starts_afresh(loop, self._timing):
            self._set(fires_since=now)
        on = not loop.off and not (cron_job and cron_job.suspended)
        self._set(next_fire=next(schedule.after(now), None) if schedule and on else None)
        self._wake(self.status.next_fire)

    def _runs(self) -> None:
        old, around = self.status, self._around
        self.status, new = recording.runs(old, around.progress, around.cron_job, self._now)
        marks = (mark for each in new for mark in self._marks(each))
        heal_since, wanted = heal.review(self._loop, new)
        self._set(
            obstacle=recording.obstacle(old, self.status.last_run, around.progress, around.refusal),
            activity=tallies.added(old.activity, marks, self._now),
            heal_since=heal_since,
        )
        self._asks += wanted

    def _marks(self, result: Result) -> Iterator[Mark]:
        item, pool = self._loop.spec.item, self._around.pool
        yield Mark("event", "", result.time)
        if item:
            yield Mark("delegation", f"seat:{pool.spelling(item.seat) if pool else item.seat}", result.time)
        if item and item.card:
            yield Mark("card", f"card:{item.card}", result.time)

    def _state(self) -> None:
        loop, around, old = self._loop, self._around, self._loop.status
        off = "It is suspended." if loop.off else None
        off = off or ("Its CronJob is suspended." if around.cron_job and around.cron_job.suspended else None)
        shadow = loop.spec.mode == Mode.SHADOW and loop.spec.item is not None
        was_idle = old.state in (LoopState.OFF, LoopState.UNREGISTERED) or old.reason == Reason.SHADOW
        resumed = was_idle and not (off or self._timing.fault or shadow)
        afresh = resumed or (old.state and timing.changed(loop, self._timing))
        since = self._now if afresh else old.judged_since or loop.created
        pinged = not (loop.spec.item or loop.spec.cron_job_ref)
        case = Case(
            since,
            self._timing,
            off,
            shadow,
            loop.spec.grace,
            self.status.last_run,
            self.status.recent,
            stuck=next((each.words for each in around.progress.unfinished), None),
            obstacle=self.status.obstacle,
            unfinished_since=self._unfinished_since(),
            patience=loop.spec.grace or loop.spec.expect_every if pinged else None,
            cancelled=around.progress.cancelled if loop.spec.concurrency_policy == "Replace" else (),
            why_unfinished=self._why_unfinished(),
        )
        state, reason, message, until = health.check(case, self._now)
        self._set(
            state=state,
            reason=reason,
            message=text.clip(message),
            schedule=self._timing.words,
            judged_since=since,
        )
        self._condition("Ready", not self._timing.fault, *self._timing.fault or _VALID)
        self._condition("Healthy", health.healthy(state), reason, message)
        self._wake(until)
        if state == LoopState.FAILING or (state == LoopState.LATE and not around.frozen):
            saying = f"Loop {loop.ref} is {state}. {message}"
            self._asks.append(Ask(Source.LOOP_CHECK, f"{state} {self._now.date()}", saying))
        if state in (LoopState.FAILING, LoopState.LATE):
            self._wake(times.next_day(self._now))

    def _unfinished_since(self) -> datetime | None:
        """An item that is left to run will end by its deadline, so it may take its time."""
        since, going = self.status.unfinished_since, self._around.progress.unfinished
        return None if since and self._loop.spec.item and going and going[0].created <= since else since

    def _why_unfinished(self) -> str | None:
        spec, cron_job = self._loop.spec, self._around.cron_job
        if cron_job:
            return _REPLACED if cron_job.replaces else None if cron_job.keeps_failures else _FORGOTTEN
        return _REPLACED if spec.item and spec.concurrency_policy == "Replace" else None

    def _neighbors(self) -> None:
        before, states = {each.name: each.state for each in self.status.neighbors}, []
        for neighbor in self._loop.spec.neighbors:
            heartbeat = self._around.heartbeats.get(neighbor.name)
            state, until = health.presence(neighbor, heartbeat, self._now)
            states.append(NeighborStatus(name=neighbor.name, state=state))
            self._wake(until)
            if heartbeat and state == Presence.ABSENT and before.get(neighbor.name) != state:
                exchange = (
                    f" The two exchange: {text.listing(neighbor.exchange)}." if neighbor.exchange else ""
                )
                saying = (
                    f"{neighbor.on_absent.action}: {neighbor.name}, a neighbor of Loop {self._loop.ref}, "
                    f"has been silent since {times.format_time(heartbeat)}.{exchange}"
                )
                period = f"{neighbor.name} {heartbeat}"
                self._asks.append(Ask(Source.NEIGHBOR, period, saying, neighbor.on_absent.delegate_to))
        self._set(neighbors=states)

    def _windows(self) -> None:
        openings = windows.review(self._loop, self._timing, self._now)
        self._set(windows=openings.in_force, last_window=openings.last)
        self._wake(openings.next)
        self._asks += openings.asks

    def _repairs(self) -> None:
        self._set(conditions=repairs.noted(self.status.conditions, self._loop.unusable, self._now))
        self._wake(repairs.noted_until(self.status.conditions))
