"""From Jobs, Pods and admission records to runs."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Set
from itertools import chain
from typing import NamedTuple

from usher.api.pool import Launch
from usher.api.resources import Ref
from usher.state.builtin import Job, Pod
from usher.state.cache import Cache
from usher.state.records import Pool

Elsewhere = Mapping[str, Iterable[Job | Pod]]  # by child cluster


class Run(NamedTuple):
    seat: str | None  # in lower case; None if unattributed
    universe: str | None  # None in the parent
    holder: Ref  # the item, or what was started by hand
    ours: bool  # an attempt in this cluster


class Census:
    def __init__(self, runs: Iterable[Run] = ()) -> None:
        self.runs: list[Run] = []
        self._by_seat: dict[str | None, list[Run]] = {}
        for run in runs:
            self.add(run)

    def add(self, run: Run) -> None:
        self.runs.append(run)
        self._by_seat.setdefault(run.seat, []).append(run)

    def of(self, seat: str | None) -> list[Run]:
        return self._by_seat.get(seat, [])

    def against(self, pool: Pool, seat: str) -> list[Run]:
        return self.of(seat) + self.of(None) if pool.spec.unattributed == "EverySeat" else self.of(seat)


def count(
    pool: Pool,
    children: Set[str],
    records: Iterable[Launch],
    local: Iterable[Job | Pod],
    remote: Elsewhere | None = None,
    launched: Callable[[Ref], bool] = lambda item: False,
) -> Census:
    """Each cluster's workloads must come Jobs first, so that a Pod can join its Job's run."""
    parents, runs = set(pool.spec.namespaces), dict[Hashable, Run]()
    # A label alone does not prove an attempt: any namespace could then use up the pool.
    departed = set(pool.status.active_namespaces)

    def note(key: Hashable, seat: str, universe: str | None, holder: Ref, ours: bool) -> None:
        if key not in runs or (universe is None and runs[key].universe):
            runs[key] = Run(seat if seat in pool.seats else None, universe, holder, ours)

    def universe_of(namespace: str) -> str | None:
        return namespace if namespace in children else None

    for launch in records:
        holder = Ref(launch.namespace, launch.item)
        note(launch.job_uid, launch.seat.lower(), universe_of(launch.namespace), holder, True)

    for cluster, workloads in ((None, local), *(remote or {}).items()):
        jobs: set[str] = set()
        for each in workloads:
            namespace, charge = each.ref.namespace, each.charge
            holder = Ref(namespace, charge.item) if charge.item else each.ref
            served = namespace in parents or namespace in children
            inside = served or (charge.item and (namespace in departed or launched(holder)))
            unit = each.uid if isinstance(each, Job) else each.job_uid or each.uid
            if unit in jobs or not (cluster or inside):
                continue
            jobs.add(unit)
            key = (charge.seat, charge.run) if charge.run and not charge.item else unit
            ours = bool(charge.item) and not cluster
            note(key, charge.seat, cluster or universe_of(namespace), holder, ours)

    return Census(runs.values())


def in_cache(pool: Pool, children: Set[str], cache: Cache, remote: Elsewhere | None) -> Census:
    def launched(ref: Ref) -> bool:
        """The item's word outlasts a pool that is deleted and made again."""
        item = cache.items.get(ref)
        return bool(item and item.lane.pool == pool.name and (item.attempt or cache.launches.admitted(item)))

    records = [each for each in pool.status.launches if not cache.launches.settled(each)]
    # A failure may start a hold, so its slot is not handed on until it has been recorded.
    failed = (
        job for item in cache.under_way[pool.name] for job in cache.workloads.failed[item.job_uid or ""]
    )
    local = chain(failed, cache.workloads.occupants(pool.name))
    return count(pool, children, records, local, remote, launched)
