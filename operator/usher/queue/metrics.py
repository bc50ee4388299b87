"""The queue's metrics."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from usher import metrics
from usher.api import times
from usher.api.item import ItemStatus, Phase
from usher.api.pool import UniverseState
from usher.metrics import Metrics, Sample
from usher.queue import spend
from usher.state.cache import Cache
from usher.state.records import Item, Lane, Pool

_Times = defaultdict[tuple[str, str, str], list[datetime]]  # by pool, seat and reason


def pool_changed(sink: Metrics, old: Pool | None, new: Pool | None) -> None:
    if old and not new:
        sink.forget(pool=old.name)
    elif new and not (old and old.spec is new.spec):
        seats = {each.name for each in new.spec.seats}
        for seat in {each.name for each in old.spec.seats} - seats if old else ():
            sink.forget(pool=new.name, seat=seat)
        sink.expect(new.name, seats)


class QueueMetrics:
    def __init__(self, cache: Cache, sink: Metrics) -> None:
        self._cache, self._sink = cache, sink
        sink.sources += [self._usage, self._items, self._budgets]

    def launched(self, item: Item, status: ItemStatus) -> None:
        labels, waited = self._labels(item.lane), _seconds(item.retry_at or item.created, status.launched_at)
        self._sink.launches.labels(*labels).inc()
        self._sink.wait_time.labels(*labels).observe(waited)

    def ended(self, item: Item, status: ItemStatus) -> None:
        labels, last = self._labels(item.lane), status.history[-1]
        self._sink.outcomes.labels(*labels, last.reason).inc()
        self._sink.run_time.labels(*labels).observe(_seconds(last.launched_at, last.finished_at))
        if used := status.attempt_usage:
            self._sink.cost.labels(*labels).inc(float(used.cost or 0))
            self._sink.tokens.labels(*labels, "input").inc(used.input_tokens or 0)
            self._sink.tokens.labels(*labels, "output").inc(used.output_tokens or 0)

    def _labels(self, lane: Lane) -> tuple[str, str]:
        return self._cache.known(lane.pool, lane.seat)

    def _usage(self) -> Iterator[Sample]:
        for pool in self._cache.pools.values():
            yield metrics.POOL_LIMIT, [pool.name], pool.spec.limit
            yield metrics.POOL_RUNS, [pool.name], pool.status.active
            for seat in pool.status.seats:
                yield metrics.SEAT_CAP, [pool.name, seat.name], seat.cap
                yield metrics.SEAT_RUNS, [pool.name, seat.name], seat.active
                yield metrics.SEAT_WANTED, [pool.name, seat.name], seat.wanted
                yield metrics.SEAT_IDLE, [pool.name, seat.name], _seconds(seat.idle_since, times.now())
            if gate := pool.status.finish_gate:
                yield metrics.FINISH_GATE, [pool.name, gate.verdict], 1
            for each in pool.status.universes:
                if each.type == "Cluster":
                    labels = [pool.name, each.name]
                    yield metrics.UNIVERSE_READABLE, labels, each.state == UniverseState.READABLE
                    yield metrics.UNIVERSE_TROUBLE, labels, _seconds(each.trouble_since, times.now())
            for hold in pool.status.holds:
                labels = [pool.name, hold.namespace, hold.profile, hold.reason]
                yield metrics.HOLD, labels, _seconds(hold.since, times.now())

    def _budgets(self) -> Iterator[Sample]:
        for pool in self._cache.pools.values():
            use = spend.Use(pool, times.now())
            budgets = {None: pool.spec.budget} | {name: seat.budget for name, seat in pool.seats.items()}
            for seat, budget in budgets.items():
                labels = [pool.name, pool.spelling(seat or "")]
                if budget or seat in use.spent:
                    yield metrics.BUDGET_SPENT, labels, float(use.spent[seat])
                    yield metrics.BUDGET_RESERVED, labels, float(use.reserved[seat])
                if budget and budget.per_day is not None:
                    yield metrics.BUDGET_PER_DAY, labels, float(budget.per_day)
                    yield metrics.BUDGET_PER_RUN, labels, float(budget.per_run or 0)

    def _items(self) -> Iterator[Sample]:
        now, waiting, starting = times.now(), _Times(list), _Times(list)
        for item in self._cache.items.values():
            if item.waiting:
                waiting[*self._labels(item.lane), item.reason or ""].append(item.retry_at or item.created)
            elif item.phase == Phase.STARTING:
                starting[*self._labels(item.lane), item.reason or ""].append(item.launched_at or now)
        for labels, since in waiting.items():
            yield metrics.QUEUED, labels, len(since)
            yield metrics.OLDEST, labels, _seconds(min(since), now)
        for labels, since in starting.items():
            yield metrics.SLOWEST_START, labels, _seconds(min(since), now)


def _seconds(start: datetime | None, end: datetime | None) -> float:
    return max(0.0, (end - start).total_seconds()) if start and end else 0.0
