"""The queue as the controller would see it, read once with the user's own rights."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from usher.api import times
from usher.api.reasons import Reason
from usher.api.resources import REPOSITORIES, Ref
from usher.kube.client import ApiError
from usher.kube.mirror import Mirror
from usher.queue import forecast
from usher.queue.blockers import Blocker
from usher.queue.counting import Run
from usher.queue.forecast import Estimate, RunTimes
from usher.queue.locks import Branch
from usher.queue.pool_status import NAMESPACES_SHOWN
from usher.queue.pools import Queue
from usher.queue.snapshot import Snapshot
from usher.queue.verdicts import Wait
from usher.runs import repositories
from usher.runs.repositories import RepositoryReconciler
from usher.state.cache import Cache
from usher.state.records import Item, Pool
from usher.views import scans
from usher.views.session import Session, if_allowed

LOOK_AHEAD = 500
PARTIAL = "You may read only this namespace, so items elsewhere may be ahead."
# Only the controller can find these out, so its word is taken.
DISCOVERED = frozenset(
    {
        Reason.PROFILE_INVALID,
        Reason.INPUT_NOT_FOUND,
        Reason.REPOSITORY_NOT_FOUND,
        Reason.JOB_NOT_CREATED,
        Reason.OTHER_CONTROLLER,
    }
)


@dataclass(frozen=True)
class Picture:
    cache: Cache
    queue: Queue
    partial: bool  # the user may read only their own namespace

    def snapshot(self, pool: Pool) -> Snapshot:
        """What only the controller can see is taken from the pool's status."""
        clusters = [each for each in pool.status.universes if each.type == "Cluster"]
        view = replace(self.queue.snapshot(pool), clusters=clusters, finish_gate=pool.status.finish_gate)
        hidden = self.partial or _cut(pool) or any(each.active for each in clusters)
        for seat in pool.status.seats if hidden else ():
            key = seat.name.lower()
            for _ in range(seat.parent + seat.child - len(view.census.of(key))):
                view.census.add(Run(key, "elsewhere", Ref("", "a run that you cannot see"), False))
        return view

    def run_times(self, pool: Pool) -> RunTimes:
        return RunTimes(each for each in self.cache.items.values() if each.lane.pool == pool.name)

    def forecast(self, pool: Pool, most: int) -> list[Estimate]:
        launched = {each.ref: each.launched_at for each in self.cache.items.values() if each.launched_at}
        return forecast.forecast(self.snapshot(pool), launched, self.run_times(pool), times.now(), most)

    def waiting(self, pool: str) -> list[Item]:
        return [each for each in self.cache.items.values() if each.waiting and each.lane.pool == pool]


async def take(session: Session) -> Picture:
    whole = await if_allowed(_read(session, ()))
    cache = whole or await _read(session, (session.namespace,))
    queue = Queue(cache, await _branches(session, cache), lambda pool: children(pool, cache))
    for namespace in {each.ref.namespace for each in cache.items.values() if each.awaited}:
        await queue.dependencies.reconcile(namespace)
    for item in cache.items.values():
        if item.reason in DISCOVERED:
            queue.blockers.add(Blocker(item.ref, Wait(Reason(item.reason), item.message or "")), [item.ref])
    return Picture(cache, queue, partial=whole is None)


async def _branches(session: Session, cache: Cache) -> Branch:
    """A branch is a lock, and its name rests on its Repository."""
    found = Mirror(session.client, REPOSITORIES, repositories.record, scope=cache.scope)
    if any(each.repository and each.waiting for each in cache.items.values()):
        with suppress(ApiError):
            await found.resync()
    return RepositoryReconciler(found, (), {}).branch


def _cut(pool: Pool) -> bool:
    return sum(each.type == "Namespace" for each in pool.status.universes) >= NAMESPACES_SHOWN


def children(pool: Pool, cache: Cache) -> set[str]:
    """If the status has no room for all, a namespace is served unless the controller has said no."""
    shown = {each.name for each in pool.status.universes if each.type == "Namespace"}
    if not _cut(pool):
        return shown
    items = [each for each in cache.items.values() if each.waiting and each.lane.pool == pool.name]
    refused = {each.ref.namespace for each in items if each.reason == Reason.NAMESPACE_NOT_IN_POOL}
    return shown | {each.ref.namespace for each in items}.difference(refused, pool.spec.namespaces)


async def _read(session: Session, namespaces: tuple[str, ...]) -> Cache:
    cache = Cache(session.client, "", namespaces)
    others = cache.pools, cache.freezes, cache.workloads.jobs, cache.workloads.pods
    readings = scans.fill(session, cache.items), *(each.resync() for each in others)
    for outcome in await asyncio.gather(*readings, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
    return cache
