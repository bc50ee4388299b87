"""The pool's status: the admission records, and the figures beside them. Pure."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence
from datetime import datetime

from usher.api.conditions import with_condition
from usher.api.pool import Launch, PoolStatus, SeatStatus, UniverseState, UniverseStatus
from usher.api.reasons import Reason
from usher.api.schema import Mode
from usher.queue import gates, holds, spend
from usher.queue.counting import Census
from usher.queue.planner import Start
from usher.queue.snapshot import Snapshot, past_launches
from usher.queue.verdicts import Wait
from usher.state.records import Pool

_SPARE_ITEMS = 2  # so that a slot that comes free finds work waiting
NAMESPACES_SHOWN = 100  # the status is rewritten at every launch


def record(pool: Pool, start: Start, job_uid: str, now: datetime) -> Launch:
    item = start.item
    return Launch(
        namespace=item.ref.namespace,
        item=item.ref.name,
        item_uid=item.uid,
        attempt=item.attempt + 1,
        seat=pool.seats[item.lane.seat].name,
        job_uid=job_uid,
        time=now,
        profile=item.lane.profile,
        profile_digest=pool.digests.get(item.lane.profile or ""),
        max_cost=start.max_cost,
        locks=list(start.locks) or None,
    )


def admitted(
    pool: Pool,
    launches: Sequence[Launch],
    done: Callable[[Launch], bool],
    now: datetime,
    overtaking: Container[str] = (),
) -> PoolStatus:
    """The status with the settled records dropped and these launches added. `overtaking` has items' UIDs."""
    status = pool.status.but(launches=[*(each for each in pool.status.launches if not done(each)), *launches])
    if not launches:
        return status
    for each in launches:
        if each.item_uid in overtaking:  # the seat that is overtaken keeps its turn
            since = min(status.overtaken_since or now, now)
            status = status.but(overtaken_since=since, last_overtaker=each.seat)
        else:
            status = status.but(last_seat=each.seat, overtaken_since=None)
    burst = pool.spec.launch.burst
    recent = [*past_launches(pool, now), *(each.time for each in launches)]
    return status.but(
        tally=spend.reserved(pool, launches, now),
        holds=holds.with_probes(status.holds, launches),
        last_launch=launches[-1].time,
        recent_launches=recent[-burst.max :] if burst else [],
        active_namespaces=sorted({*status.active_namespaces, *(each.namespace for each in launches)}),
    )


def described(
    status: PoolStatus,
    snapshot: Snapshot,
    queued: Mapping[str, int],
    waits: Mapping[str, Wait],
    now: datetime,
) -> PoolStatus:
    """The status with the figures that people read."""
    pool, census = snapshot.pool, snapshot.census
    idle = {each.name.lower(): each.idle_since for each in status.seats}
    seats = [
        _seat(pool, key, census, queued.get(key, 0), waits.get(key), idle.get(key) or now)
        for key in pool.seats
    ]
    return status.but(
        observed_generation=pool.generation,
        conditions=with_condition(status.conditions, "Ready", *_validity(snapshot), now),
        active=len(census.runs),
        queued=sum(queued.values()),
        unattributed=len(census.of(None)),
        penalty=snapshot.penalty,
        seats=seats,
        finish_gate=snapshot.finish_gate,
        universes=_universes(snapshot, census),
        active_namespaces=sorted({run.holder.namespace for run in census.runs if run.ours}),
    )


def _seat(
    pool: Pool, key: str, census: Census, queued: int, wait: Wait | None, idle_since: datetime
) -> SeatStatus:
    own, cap, active = census.of(key), gates.cap(pool, key), len(census.against(pool, key))
    child = sum(run.universe is not None for run in own)
    idle = cap and not own and not queued and pool.spec.idle_requests.mode != Mode.DISABLED
    return SeatStatus(
        name=pool.seats[key].name,
        cap=cap,
        active=active,
        parent=len(own) - child,
        child=child,
        queued=queued,
        reason=wait.reason if wait else None,
        wanted=max(0, max(0, cap - active) + _SPARE_ITEMS - queued) if cap else 0,
        idle_since=idle_since.replace(microsecond=0) if idle else None,
    )


def _universes(snapshot: Snapshot, census: Census) -> list[UniverseStatus]:
    runs = Counter(run.universe for run in census.runs)
    busiest = sorted(snapshot.children, key=lambda name: (-runs[name], name))[:NAMESPACES_SHOWN]
    namespaces = [
        UniverseStatus(name=name, type="Namespace", state=UniverseState.READABLE) for name in busiest
    ]
    return [each.but(active=runs[each.name]) for each in (*snapshot.clusters, *namespaces)]


def _validity(snapshot: Snapshot) -> tuple[bool, str, str]:
    if snapshot.pool.invalid:
        return False, Reason.POOL_INVALID, f"{snapshot.pool.invalid}."
    for wait in snapshot.refusals.values():
        if wait.reason == Reason.PROFILE_INVALID:
            return False, wait.reason, wait.message
    return True, Reason.VALID, "The configuration is valid."
