"""The picture that `picture.take` reads once, following its mirrors instead."""

import asyncio
from collections import defaultdict

from usher.api.reasons import Reason
from usher.kube.mirror import Mirror
from usher.queue.blockers import Blocker
from usher.queue.pools import Queue
from usher.queue.verdicts import Wait
from usher.runs.repositories import Repository, RepositoryReconciler
from usher.state.cache import Cache
from usher.state.records import Item, Pool
from usher.views import picture


class LivePicture:
    """Make it once the mirrors have been listed."""

    def __init__(self, cache: Cache, repositories: Mirror[Repository]) -> None:
        self._cache = cache
        # The queue asks again only when a pool's spec changes, so these sets are edited in place.
        self._children = defaultdict[str, set[str]](set)
        cache.pools.subscribe(self._pool_changed)
        cache.items.subscribe(self._unblock)  # before the queue hears of the change
        branch = RepositoryReconciler(repositories, (), {}).branch
        self._queue = Queue(cache, branch, lambda pool: self._children[pool.name])
        cache.items.subscribe(self._block)
        self.seen = picture.Picture(cache, self._queue, bool(cache.scope))

    async def run(self) -> None:
        await asyncio.gather(self._queue.alarms.run(), self._queue.dependencies.work.run())

    def _pool_changed(self, old: Pool | None, new: Pool | None) -> None:
        if new:
            self._children[new.name].clear()
            self._children[new.name].update(picture.children(new, self._cache))

    def _unblock(self, old: Item | None, new: Item | None) -> None:
        if old:
            self._queue.blockers.release(old.ref)

    def _block(self, old: Item | None, new: Item | None) -> None:
        if new and new.waiting and new.reason in picture.DISCOVERED:
            blocker = Blocker(new.ref, Wait(Reason(new.reason), new.message or ""))
            self._queue.blockers.add(blocker, [new.ref])
