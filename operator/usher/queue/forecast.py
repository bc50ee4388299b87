"""When each item will start: the real planner, run forward over recent run times. Pure."""

import bisect
import heapq
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import times
from usher.api.item import Phase
from usher.api.resources import Ref
from usher.kube.mirror import Index
from usher.queue import gates, order, planner, pool_status, spend
from usher.queue.counting import Census
from usher.queue.order import Backlog
from usher.queue.planner import Plan, Start
from usher.queue.snapshot import Locks, Snapshot
from usher.state.records import Item, Lane, Pool

_RECENT = 50
_GUESS = timedelta(hours=1)  # with no history this gives an order, and no times
_SOON = timedelta(seconds=1)


class RunTimes:
    """How long each seat's latest runs held their slots. A seat with none goes by the whole pool's."""

    def __init__(self, items: Iterable[Item]) -> None:
        ended = sorted(
            (each.finished_at, each.lane.seat, each.finished_at - each.launched_at)
            for each in items
            if each.finished_at and each.launched_at and each.phase != Phase.CANCELLED
        )
        spans = defaultdict[str | None, list[timedelta]](list)
        for _, seat, span in ended:
            spans[seat].append(span)
            spans[None].append(span)
        self._spans = {seat: sorted(each[-_RECENT:]) for seat, each in spans.items()}

    def __bool__(self) -> bool:
        return bool(self._spans)

    def remaining(self, seat: str | None, elapsed: timedelta) -> timedelta:
        """The mean of the runs that lasted at least as long: a queue waits for a sum of run times."""
        spans = self._spans.get(seat) or self._spans.get(None) or [_GUESS]
        longer = [each.total_seconds() for each in spans[bisect.bisect_left(spans, elapsed) :]]
        return max(_SOON, timedelta(seconds=statistics.fmean(longer)) - elapsed if longer else elapsed / 2)


class Estimate(NamedTuple):
    item: Item
    start: datetime | None


class _Rest(Backlog):
    """A copy to take launches from. The planner is shown little of it: most of a pass is saying who waits."""

    def __init__(self, whole: Backlog, pool: Pool) -> None:
        self._lanes = {lane: list(whole.of(lane)) for lane in whole.lanes()}
        self.parents = Index(lambda item: None)  # they change only the words of a wait
        self._caps = {seat: gates.cap(pool, seat) for seat in pool.seats}
        self._shown: list[Lane] = []
        skips = any(item.skip_stagger for items in self._lanes.values() for item in items)
        self.gap = timedelta() if skips else pool.spec.launch.stagger  # no two launches are closer

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def lanes(self) -> list[Lane]:
        return self._shown

    def plan(self, snapshot: Snapshot, now: datetime, room: int) -> Plan:
        """Full seats are left out. If there is room for one, the seat whose turn it is mostly takes it."""
        pool, census = snapshot.pool, snapshot.census
        lanes = [each for each in self._lanes if len(census.of(each.seat)) < self._caps.get(each.seat, 0)]
        if room == 1 and (turns := order.turns(pool, {each.seat for each in lanes}, pool.status.last_seat)):
            self._shown = [each for each in lanes if each.seat == turns[0]]
            if (found := planner.plan(snapshot, now, room)).starts:
                return found
        self._shown = lanes
        return planner.plan(snapshot, now, room)


def forecast(
    snapshot: Snapshot, launched: Mapping[Ref, datetime], history: RunTimes, now: datetime, most: int
) -> list[Estimate]:
    """The next `most` launches, in order."""
    rest = _Rest(snapshot.backlog, snapshot.pool)
    snapshot, slots = replace(snapshot, backlog=rest), snapshot.pool.spec.limit - snapshot.penalty
    ends = [
        (now + history.remaining(run.seat, now - launched.get(run.holder, now)), number, run)
        for number, run in enumerate(snapshot.census.runs)
    ]
    heapq.heapify(ends)
    horizon = now + timedelta(days=366)  # a budget that is reserved for good would have it wait for ever
    found: list[Estimate] = []
    holders = dict(snapshot.locks.holders)
    while rest and len(found) < most and now < horizon:
        census = Census(run for _, _, run in ends)
        running = {run.holder for run in census.runs}
        held = {lock: ref for lock, ref in holders.items() if ref in running}
        locks = Locks(snapshot.locks.needed_by, holders=held)  # without their lines, which would not move
        gap = timedelta() if snapshot.pool.status.holds else rest.gap  # a probe takes longer
        room = min(1 if gap else most - len(found), slots - len(ends))
        plan = rest.plan(replace(snapshot, census=census, doubt=None, locks=locks), now, room)
        for item, *_, taken in plan.starts:
            holders |= {(item.ref.namespace, lock): item.ref for lock in taken}
            found.append(Estimate(item, now if history else None))
            rest.discard(item)
            run = snapshot.run_of(item)
            heapq.heappush(ends, (now + history.remaining(run.seat, timedelta()), -len(found), run))
        if plan.starts:
            snapshot = _after(snapshot, plan.starts, now)
        wake_at = plan.wake_at if plan.wake_at and plan.wake_at > now else None
        later = times.earliest(wake_at, ends[0][0] if ends else None)
        if plan.starts and gap:
            later = now + gap
        if not later:
            break
        now = later
        while ends and ends[0][0] <= now:
            heapq.heappop(ends)
    return found


def _after(snapshot: Snapshot, starts: list[Start], now: datetime) -> Snapshot:
    launches = [pool_status.record(snapshot.pool, start, "", now) for start in starts]
    overtaking = {start.item.uid for start in starts if start.overtakes}
    status = pool_status.admitted(snapshot.pool, launches, lambda launch: True, now, overtaking)
    pool = replace(snapshot.pool, status=status)
    # Each run is taken to use all of its cap, and each probe to get through.
    tally = spend.settled(pool, lambda uid, attempt, reserved: reserved, now)
    probed = {(each.namespace, each.profile) for each in launches}
    holds = [each for each in status.holds if (each.namespace, each.profile) not in probed]
    return replace(snapshot, pool=replace(pool, status=status.but(tally=tally, holds=holds)))
