"""Gathers a patrol's facts: those of each running attempt, and the failures of the last hour."""

from collections.abc import Sequence
from datetime import datetime

from usher.api.item import ItemStatus, Phase
from usher.api.resources import ITEMS, Ref
from usher.guardian import causes, trail
from usher.guardian.health import Failure, Run
from usher.guardian.logs import RunLogs
from usher.guardian.parents import Parents
from usher.guardian.proposals import HOUR
from usher.state.builtin import Pod
from usher.state.cache import Cache
from usher.state.records import Item, Pool

_MOST_FAILURES_READ = 500


class Facts:
    """One for each pool. It remembers only what spares it reading; a restart reads that again."""

    def __init__(self, cache: Cache, logs: RunLogs, parents: Parents) -> None:
        self._cache, self._logs, self._parents = cache, logs, parents
        self._failures: dict[tuple[str, int], Failure] = {}  # by attempt, also those with no cause

    def pod_of(self, item: Item) -> Pod | None:
        """Its Pod, if its main container runs and nothing is stopping it."""
        if item.phase != Phase.RUNNING or (status := item.status).ending:
            return None
        pods = self._cache.workloads.pods_of[status.job_uid or ""]
        return next((pod for pod in pods if pod.live and not pod.exit), None)

    async def running(self, pool: Pool, items: Sequence[Item]) -> list[Run]:
        runs = [(item, pod) for item in items if (pod := self.pod_of(item))]
        await self._logs.catch_up([pod for _, pod in runs if not self._silent(pod)])
        return [self._run(pool, item, pod) for item, pod in runs]

    def _silent(self, pod: Pod) -> bool:
        node = self._cache.nodes.get(Ref("", pod.node or ""))
        return bool(node and node.silent and not self._cache.nodes.fault)  # or it may be back, unseen

    def _run(self, pool: Pool, item: Item, pod: Pod) -> Run:
        launched = item.status.launched_at
        return Run(
            item.ref,
            pool.spelling(item.lane.spelling),
            self._logs.of(pod),
            node_silent=self._silent(pod),
            orphaned=self._parents.orphaned(item),
            clock_behind=bool(pod.started_at and launched and pod.started_at < launched - trail.SKEW),
        )

    async def failed(self, items: Sequence[Item], now: datetime) -> list[Failure]:
        self._failures = {key: each for key, each in self._failures.items() if now - each.time < HOUR}
        unread = [
            (item, time)
            for item in items
            if (time := _failed_at(item))
            and now - time < HOUR
            and (item.uid, item.attempt) not in self._failures
        ]
        for item, time in unread[:_MOST_FAILURES_READ]:
            # The cache keeps no results.
            raw = await self._cache.client.get(ITEMS, item.ref) or {}
            status = ItemStatus.model_validate(raw.get("status", {}))
            cause = causes.of_failure(item.ref.name, item.loop, status)
            self._failures[item.uid, item.attempt] = Failure(item.ref, cause or "", time)
        return [each for each in self._failures.values() if each.cause]


def _failed_at(item: Item) -> datetime | None:
    if item.attempt and item.phase == Phase.QUEUED:
        return next((each.finished_at for each in reversed(item.status.history)), None)
    return item.finished_at if item.attempt and item.phase == Phase.FAILED else None
