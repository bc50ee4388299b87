"""The admission loop: the one writer of each pool's status."""

import asyncio
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from usher.api import times
from usher.api.item import Phase
from usher.api.pool import Launch, PoolStatus, UniverseState
from usher.api.resources import Ref
from usher.kube.client import ApiError
from usher.kube.process import Fatal
from usher.kube.work import WorkQueue
from usher.queue import holds, planner, pool_status, spend, universes
from usher.queue.charges import Charges
from usher.queue.finish_readings import FinishGateReconciler
from usher.queue.order import Backlog
from usher.queue.planner import Plan, Start
from usher.queue.pools import Queue
from usher.queue.preparation import Preparation
from usher.queue.snapshot import Snapshot
from usher.queue.troubles import Troubles
from usher.queue.verdicts import Ready
from usher.queue.waiting import WaitingReconciler
from usher.state.cache import Cache
from usher.state.records import Item, Pool
from usher.state.remotes import Remotes

_FIGURES_SECONDS = 0.5  # what changes within this time shares one write of the figures
_LULL_SECONDS = 0.1  # before a pass that will seldom find a free slot, so that it delays no launch


@dataclass
class _Claim:
    """This process's hold on one pool."""

    uid: str
    raised: bool = False
    counted: bool = False  # Jobs and Pods have been listed since the epoch was raised
    sure: bool = False  # no write of ours can still land
    blind: bool = False  # the last read of the freezes failed
    figures_due: datetime | None = None


@dataclass
class AdmissionReconciler:
    _cache: Cache
    _queue: Queue
    _preparation: Preparation
    _waiting: WaitingReconciler
    _remotes: Remotes
    _finish_gates: FinishGateReconciler
    _troubles: Troubles

    def __post_init__(self) -> None:
        self.work = WorkQueue("pools", self.reconcile, workers=32)
        self._launches, self._identity = self._cache.launches, self._cache.identity
        self._charges = Charges(self._cache)
        self._deposed: asyncio.Queue[Pool] = asyncio.Queue()
        self._claims: dict[str, _Claim] = {}

    async def until_deposed(self) -> None:
        pool = await self._deposed.get()
        raise Fatal(f"{pool.status.leader} has taken over pool {pool.name}.")

    def item_moved(self, item: Item) -> None:
        # Far from the front it can change only the figures, which are in no hurry.
        self.work.add(item.lane.pool, _FIGURES_SECONDS if self._queue.ahead_of(item) > planner.BATCH else 0)

    def attempt_changed(self, item: Item, *, gone: bool) -> None:
        """It may free a failed run's slot, end a hold or settle a reservation."""
        pool, ended = self._cache.pool(item.lane.pool), gone or not item.job_uid
        failed = ended and item.phase != Phase.SUCCEEDED
        if pool and (failed or pool.status.holds or (ended and pool.status.tally)):
            self.wake(pool.name, at_once=failed)

    def wake(self, pool: str, *, at_once: bool = True) -> None:
        self.work.add(pool, 0 if at_once else _LULL_SECONDS)

    def wake_all(self, *, at_once: bool = True) -> None:
        for pool in self._cache.pools.values():
            self.wake(pool.name, at_once=at_once)

    async def reconcile(self, name: str) -> datetime | None:
        pool, claim = self._cache.pool(name), self._claims.get(name)
        if claim and (pool is None or pool.uid != claim.uid):
            del self._claims[name]
            self._launches.set_preparing(name)
            self._waiting.publish(name, {})
            self._troubles.forget(name)
            self.wake_all()
        if pool is None:
            return None
        claim = self._claims.setdefault(name, _Claim(pool.uid))
        if not (claim.sure and claim.counted):
            await self._claim(pool, claim)
            return times.now()
        if not self._still_ours(pool, claim):
            return None
        if claim.blind:
            self._require_freezes(pool, claim, await self._read_freezes())
        return await self._admit(name, claim)

    def _still_ours(self, pool: Pool, claim: _Claim) -> bool:
        if claim.raised and pool.status.leader not in (self._identity, None):
            self._deposed.put_nowait(pool)
            return False
        return True

    async def _claim(self, pool: Pool, claim: _Claim) -> None:
        """Raise the epoch, then count. Raising it also shuts out a write of ours that is still on its way."""
        try:
            if not claim.counted and not claim.raised:
                self._show_doubt(pool, "A new leader is still counting the pool's runs.")
            if not claim.sure:
                await self._cache.pools.refresh(pool.ref)
                fresh = self._cache.pool(pool.name)
                if not fresh or fresh.uid != claim.uid or not self._still_ours(fresh, claim):
                    return
                claim.counted &= fresh.status.leader == self._identity
                claimed = fresh.status.but(epoch=fresh.status.epoch + 1, leader=self._identity)
                await self._cache.pools.put_status(fresh, claimed.dump())
                claim.raised = claim.sure = True
                self._launches.set_preparing(pool.name)
                pool = fresh
            if not claim.counted:
                await self._cache.workloads.resync()
                for launch in pool.status.launches:
                    await self._cache.items.refresh(Ref(launch.namespace, launch.item))
                claim.counted = True
            self.wake_all()  # other pools may wait for locks that this one might have held
        except ApiError as error:
            self._show_doubt(pool, f"Cannot count the pool's runs: {error}.")
            raise

    def _show_doubt(self, pool: Pool, doubt: str) -> None:
        blind = replace(self._snapshot(pool), doubt=doubt)
        self._waiting.publish(pool.name, planner.plan(blind, times.now()).heads)

    def _snapshot(self, pool: Pool) -> Snapshot:
        rules, clusters, elsewhere = pool.spec.child_universes, [], {}
        before = {each.name: each for each in pool.status.universes if each.type == "Cluster"}
        for cluster in rules.clusters:
            remote = self._remotes.get(cluster.kubeconfig_secret)
            fault = remote.fault if remote else None
            state = UniverseState.UNREADABLE if fault else UniverseState.CONNECTING
            if remote and remote.workloads:
                state, elsewhere[cluster.name] = UniverseState.READABLE, remote.workloads.occupants(pool.name)
            clusters.append(
                universes.advanced(cluster.name, before.get(cluster.name), state, fault, rules, times.now())
            )
        view = self._queue.snapshot(self._settled(pool), elsewhere)
        claims = ((each, self._claims.get(each.name)) for each in self._cache.pools.values())
        uncounted = [each for each, claim in claims if not (claim and claim.counted)]
        doubt = self._cache.doubt(pool, view.children)
        return replace(
            view,
            clusters=clusters,
            doubt=doubt,
            finish_gate=self._finish_gates.of(pool),
            locks=view.locks._replace(uncounted=uncounted),
        )

    def _settled(self, pool: Pool) -> Pool:
        """With the charges and the holds that its next write will record."""
        now = times.now()
        tally = spend.settled(pool, partial(self._charges.of, pool), now)
        held = holds.advanced(pool, self._troubles.of(pool.name), self._cache.items.get, now)
        return replace(pool, status=pool.status.but(tally=tally, holds=held))

    async def _admit(self, name: str, claim: _Claim) -> datetime | None:
        pool, now = self._cache.pool(name), times.now()
        if pool is None or pool.uid != claim.uid or pool.status.leader != self._identity:
            claim.sure = False
            return now
        view, troubles = self._snapshot(pool), self._troubles.of(name)
        latest = now + timedelta(seconds=_FIGURES_SECONDS)
        due = claim.figures_due = min(claim.figures_due or latest, latest)  # the clock may be set back
        # A flood of launches must not keep the figures and the reasons from ever being written.
        if now < due and (starts := planner.starts(view, now)):
            launched = await self._launch(pool, starts, claim)
            return due if len(starts) == launched < planner.BATCH else now
        plan = planner.plan(view, now)
        self._waiting.publish(name, plan.heads)
        if now < due:
            return times.earliest(plan.wake_at, due)
        claim.figures_due = None
        await self._write(pool, self._figures(view, plan), claim)
        self._troubles.taken_in(name, troubles)
        changes = (holds.next_change(each, self._cache.items.get) for each in view.pool.status.holds)
        return now if plan.starts else times.earliest(plan.wake_at, *changes)

    async def _launch(self, pool: Pool, starts: list[Start], claim: _Claim) -> int:
        self._cache.client.precedence.take()
        self._launches.set_preparing(pool.name, {start.item.uid for start in starts})
        # A freeze that was created before the item binds it, however far behind the watch is.
        *jobs, doubt = await asyncio.gather(
            *(self._preparation.prepare(pool, start) for start in starts), self._read_freezes()
        )
        self._require_freezes(pool, claim, doubt)
        prepared = {start.item.uid: (start, job) for start, job in zip(starts, jobs, strict=True) if job}
        # Time has passed, so these items pass the gates again. If the pool has changed, the write fails.
        items = filter(None, (self._queue.unchanged(start.item) for start, _ in prepared.values()))
        now = times.now()
        ready = Backlog(item for item in items if isinstance(self._queue.verdict(item, now), Ready))
        view, troubles = self._snapshot(pool), self._troubles.of(pool.name)
        launches = [
            pool_status.record(pool, start, prepared[start.item.uid][1], now)
            for start in planner.starts(replace(view, backlog=ready, refusals={}), now)
            if start.terms == prepared[start.item.uid][0].terms
        ]
        if launches:
            self._launches.set_preparing(pool.name, prepared.keys(), launches)
            overtaking = {start.item.uid for start in starts if start.overtakes}
            status = pool_status.admitted(view.pool, launches, self._launches.settled, now, overtaking)
            await self._write(pool, status, claim)
            self._troubles.taken_in(pool.name, troubles)
        self._launches.set_preparing(pool.name)
        return len(launches)

    def _require_freezes(self, pool: Pool, claim: _Claim, doubt: str | None) -> None:
        claim.blind = bool(doubt)
        if doubt:
            self._launches.set_preparing(pool.name)
            self._show_doubt(pool, doubt)
            raise ApiError(doubt)

    async def _read_freezes(self) -> str | None:
        try:
            await self._cache.read_freezes()
        except ApiError as error:
            return f"Cannot read the freezes: {error}."
        return None

    def _figures(self, view: Snapshot, plan: Plan) -> PoolStatus:
        pool, now = view.pool, times.now()
        status = pool_status.admitted(pool, [], self._launches.settled, now)
        status = status.but(conditions=self._cache.remarks.added_to(status.conditions, pool.name, now))
        queued = self._queue.queued(pool.name)
        queued.subtract(each.seat.lower() for each in status.launches if self._still_queued(each))
        return pool_status.described(status, view, queued, plan.seats, now)

    async def _write(self, pool: Pool, status: PoolStatus, claim: _Claim) -> None:
        if status != pool.status:
            # The write may land although it fails, so nothing is decided until the epoch is raised again.
            claim.sure = False
            await self._cache.pools.put_status(pool, status.dump())
            claim.sure = True

    def _still_queued(self, launch: Launch) -> bool:
        item = self._cache.items.get(Ref(launch.namespace, launch.item))
        return bool(item and item.uid == launch.item_uid and item.waiting and item.attempt < launch.attempt)
