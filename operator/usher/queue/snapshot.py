"""What the planner and the gates decide from."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from usher.api.pool import FinishGateStatus, UniverseStatus
from usher.api.resources import Ref
from usher.queue import spend
from usher.queue.counting import Census, Run
from usher.queue.locks import Lock
from usher.queue.order import Backlog
from usher.queue.verdicts import Wait
from usher.state.records import Freeze, Item, Lane, Pool


class Locks(NamedTuple):
    needed_by: Callable[[Item], Sequence[str]] = lambda item: item.locks
    ahead_of: Callable[[Item], Iterable[tuple[str, int, Ref]]] = lambda item: ()
    holders: Mapping[Lock, Ref] = {}  # in every pool
    uncounted: Sequence[Pool] = ()  # the other pools, in which an earlier leader could still take one


@dataclass(frozen=True)
class Snapshot:
    pool: Pool
    backlog: Backlog
    census: Census
    children: Set[str] = frozenset()  # child namespaces
    freezes: Sequence[Freeze] = ()
    refusals: Mapping[Lane, Wait] = field(default_factory=dict)  # lanes whose Jobs cannot be created
    locks: Locks = Locks()  # noqa: RUF009
    clusters: Sequence[UniverseStatus] = ()
    doubt: str | None = None  # why the count may be wrong
    finish_gate: FinishGateStatus | None = None

    @property
    def penalty(self) -> int:
        return sum(each.penalty for each in self.clusters)

    def run_of(self, item: Item) -> Run:
        """The run that launching this item would add."""
        namespace = item.ref.namespace
        return Run(item.lane.seat, namespace if namespace in self.children else None, item.ref, ours=True)


class Turn:
    """A snapshot, with what the current pass has already decided."""

    def __init__(self, snapshot: Snapshot, now: datetime) -> None:
        self.snapshot, self.pool, self.now = snapshot, snapshot.pool, now
        self.census, self.launch_times = Census(snapshot.census.runs), past_launches(snapshot.pool, now)
        self.overtaking = False  # the seat whose turn it is waits for the stagger
        self.holders, self.probes = dict(snapshot.locks.holders), dict[str, str]()  # by the hold's name

    @cached_property
    def use(self) -> spend.Use:
        return spend.Use(self.pool, self.now)

    def launch(self, item: Item) -> None:
        self.census.add(self.snapshot.run_of(item))
        self.launch_times.append(self.now)
        self.holders |= {(item.ref.namespace, each): item.ref for each in self.snapshot.locks.needed_by(item)}
        if amount := spend.reservation(self.pool, item):
            self.use.reserve(item.lane.seat, amount)
        if hold := self.pool.hold_on(item.lane):
            self.probes[hold.name] = item.ref.name


def past_launches(pool: Pool, now: datetime) -> list[datetime]:
    """Oldest first. A launch time in the future comes from a wrong clock, and delays nothing."""
    status = pool.status
    known = status.recent_launches or ([status.last_launch] if status.last_launch else [])
    return sorted(time for time in known if time <= now)
