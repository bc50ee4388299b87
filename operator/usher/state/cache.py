"""Everything that the controller knows of its own cluster."""

from collections.abc import Sequence, Set
from typing import Any

from usher.api import resources, text
from usher.api.resources import Ref
from usher.kube.client import Client
from usher.kube.mirror import Mirror
from usher.state import builtin, records
from usher.state.launches import Launches
from usher.state.records import Freeze, Pool
from usher.state.remarks import Remarks
from usher.state.workloads import Workloads


class Cache:
    def __init__(self, client: Client, identity: str, scope: Sequence[str] = ()) -> None:
        """`scope` is the namespaces that may be read, or empty for all."""
        self.client, self.identity, self.scope = client, identity, scope
        self.pools = Mirror(client, resources.POOLS, records.pool)
        self.freezes = Mirror(client, resources.FREEZES, records.freeze)
        self.items = Mirror(client, resources.ITEMS, records.item, scope=scope)
        self.namespaces = Mirror(client, resources.NAMESPACES, builtin.namespace)
        self.workloads = Workloads(client, scope)
        self.nodes = Mirror(client, resources.NODES, builtin.node)
        self.obstacles = Mirror(
            client, resources.EVENTS, builtin.obstacle, fields="type=Warning", scope=scope
        )
        self.launches = Launches(self.pools, self.items, self.workloads)
        self.remarks = Remarks()
        self.under_way = self.items.index(lambda item: item.lane.pool if item.job_uid else None)
        self._freezes_of = self.freezes.index(lambda freeze: None if freeze.over else freeze.spec.pool)
        self._obstacles_to = self.obstacles.index(lambda obstacle: obstacle.about_uid)
        self.essential: list[Mirror[Any]] = [self.pools, self.freezes, self.items, self.namespaces]
        self.essential += [self.workloads.jobs, self.workloads.pods]
        # Nodes and Events only explain a run, so the queue goes on without them.
        self.mirrors = [*self.essential, self.nodes, self.obstacles]

    def pool(self, name: str) -> Pool | None:
        return self.pools.get(Ref("", name))

    def obstacle(self, uid: str) -> builtin.Cause | None:
        """The latest warning about a CronJob, a Job or a Pod."""
        latest = max(self._obstacles_to[uid], key=lambda each: each.version, default=None)
        return latest.cause if latest else None

    def freezes_of(self, pool: str) -> list[Freeze]:
        return list(self._freezes_of[pool])

    async def read_freezes(self) -> None:
        """Bring in those that the watch has yet to tell of. Ended ones pile up, and are left out."""
        for raw in await self.client.list(resources.FREEZES, fieldSelector="status.phase!=Ended"):
            self.freezes.put(raw)

    def doubt(self, pool: Pool, children: Set[str]) -> str | None:
        """Why the pool's count may be wrong."""
        selects = pool.spec.child_universes.namespace_selector is not None
        if doubt := self.workloads.doubt or self.freezes.doubt or (selects and self.namespaces.doubt):
            return doubt
        if self.scope and (beyond := sorted({*pool.spec.namespaces, *children}.difference(self.scope))):
            return f"Usher may not read {text.listing(beyond)}. Add that to the chart's watchNamespaces."
        return None

    def known(self, pool_name: str, seat_name: str) -> tuple[str, str]:
        """The pool and seat as metric labels: blank unless they exist, which bounds the series."""
        pool = self.pool(pool_name)
        seat = pool.seats.get(seat_name.lower()) if pool else None
        return pool.name if pool else "", seat.name if seat else ""
