"""The patrol. Whatever goes wrong in it is logged and counted, and reaches nothing else."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from usher import metrics
from usher.api import times
from usher.api.item import Ending, Health
from usher.api.reasons import Reason
from usher.api.resources import ITEMS, POOLS
from usher.api.schema import Mode
from usher.guardian import health, proposals
from usher.guardian.facts import Facts
from usher.guardian.health import Diagnosis
from usher.guardian.logs import RunLogs
from usher.guardian.parents import Parents
from usher.guardian.proposal_reconciler import ProposalReconciler
from usher.kube.client import ApiError, Conflict, NotFound
from usher.kube.events import Events
from usher.metrics import Metrics, Sample
from usher.state.cache import Cache
from usher.state.records import Pool

log = logging.getLogger(__name__)


class HealthReconciler:
    def __init__(
        self, cache: Cache, logs: RunLogs, proposing: ProposalReconciler, events: Events, sink: Metrics
    ) -> None:
        self._cache, self._proposals, self._events, self._sink = cache, proposing, events, sink
        self.parents = Parents(cache.items)
        self._new_facts = partial(Facts, cache, logs, self.parents)
        self._facts: dict[str, Facts] = {}
        self._classes: dict[str, Counter[Health]] = {}
        sink.sources.append(self._samples)

    async def run(self, interval: timedelta) -> None:
        while True:
            # First of all, so that a controller that keeps restarting does not evict at each start.
            await asyncio.sleep(interval.total_seconds())
            pools = [each for each in self._cache.pools.values() if each.spec.guardian.mode != Mode.DISABLED]
            self._facts = {each.name: self._facts.get(each.name) or self._new_facts() for each in pools}
            self._classes = {name: each for name, each in self._classes.items() if name in self._facts}
            for pool in pools:
                try:
                    await self.reconcile(pool)
                except Exception as error:
                    self._classes.pop(pool.name, None)
                    context = {"pool": pool.name, "cause": str(error)}
                    log.warning("The patrol failed", extra=context, exc_info=not isinstance(error, ApiError))
                    self._sink.patrol_errors.labels(pool.name).inc()
                    self._events.post(POOLS, pool, "PatrolFailed", str(error), warning=True)

    async def reconcile(self, pool: Pool) -> None:
        items = [each for each in self._cache.items.values() if each.attempt and each.lane.pool == pool.name]
        attempts = {each.ref: (each.uid, each.attempt) for each in items}
        facts, rules = self._facts[pool.name], pool.spec.guardian
        failures = await facts.failed(items, times.now())
        now = times.now()  # a slow reading must not look like a quiet run
        runs = await facts.running(pool, items)
        diagnoses = health.classify(runs, failures, rules.stall_after, now, times.now())
        self._classes[pool.name] = Counter(each.health for each in diagnoses)

        current = self._cache.pool(pool.name)
        if not current or current.spec.guardian != rules:
            return  # they changed while the logs were read
        evictable = health.evictable(diagnoses, rules) if rules.mode == Mode.LIVE else []
        doomed = {each.run.item for each in evictable[: rules.max_evictions]}
        self._sink.spared.labels(pool.name).inc(len(evictable) - len(doomed))
        for each in diagnoses:
            with contextlib.suppress(Conflict, NotFound):  # it has moved on, and the next patrol will see
                await self._mark(pool, each, attempts[each.run.item], evict=each.run.item in doomed)
        await self._proposals.reconcile(pool, proposals.groups(diagnoses, failures))

    async def _mark(self, pool: Pool, found: Diagnosis, attempt: tuple[str, int], *, evict: bool) -> None:
        item = self._cache.items.get(found.run.item)
        if not item or (item.uid, item.attempt) != attempt or not self._facts[pool.name].pod_of(item):
            return
        old = item.status
        status = old.but(health=found.health, health_reason=found.reason, cause=found.run.trail.cause)
        if evict:
            status = status.but(ending=_ending(found))
        if status != old:
            await self._cache.items.put_status(item, status.dump())
        if evict:
            self._sink.evictions.labels(pool.name, found.health).inc()
        if found.health not in (old.health, Health.HEALTHY):
            self._events.post(
                ITEMS, item, found.health, f"It is {found.health}: {found.reason}.", warning=True
            )

    def _samples(self) -> Iterator[Sample]:
        for pool, counts in self._classes.items():
            for each in Health:
                yield metrics.RUN_HEALTH, [pool, each], counts[each]


def _ending(found: Diagnosis) -> Ending:
    """A lost node is not the run's fault, so it keeps the reason that draws on disruptionRetries."""
    return Ending(
        reason=Reason.NODE_LOST if found.reason == Reason.NODE_LOST else found.health,
        message=f"The guardian stopped it, having found it {found.health} ({found.reason}).",
    )
