"""The controller's part: it files a request when an attempt ends, and clears away those that are over."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import NamedTuple

from usher.api import times, workspaces
from usher.api.delivery import Receipt
from usher.api.item import ItemStatus, Phase
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase, ReclaimSpec
from usher.api.resources import NODES, Ref
from usher.kube.client import NotFound
from usher.kube.mirror import Mirror
from usher.kube.work import WorkQueue
from usher.state.builtin import Node
from usher.state.records import Item
from usher.steward import filing
from usher.steward.controller import absences
from usher.steward.findings import Findings
from usher.steward.records import Request
from usher.steward.statuses import Outcome, Verdict, conditions, status_of

_KEPT_FOR = timedelta(days=1)


class _Leftover(NamedTuple):
    item: Ref
    spec: str  # as JSON, since a key must be hashable


class ExpiryReconciler:
    def __init__(self, requests: Mirror[Request], nodes: Mirror[Node], root: str) -> None:
        self.filings = WorkQueue("run directories", self._file, workers=2)
        self.work = WorkQueue("reclaim requests", self.reconcile, workers=2)
        self._requests, self._nodes, self._root = requests, nodes, root
        self._on = requests.index(lambda request: None if request.finished else request.node)

    def workspace_left(self, item: Item, status: ItemStatus, receipt: Receipt | None) -> None:
        """If a crash loses this, the steward's sweep finds the directory."""
        if item.node_workspace and status.node:
            path = f"{workspaces.runs(self._root, item.ref.namespace)}/{status.job_name}"
            spec = ReclaimSpec(
                node=status.node,
                path=path,
                kind="PodDir",
                owner=f"pod:{status.pod_name}",
                requester="usher",
                keep_until=None if status.phase == Phase.SUCCEEDED else times.now() + filing.AFTER_FAILURE,
                saved=receipt.saved if receipt else None,
            )
            self.filings.add(_Leftover(item.ref, spec.model_dump_json()))

    async def _file(self, leftover: _Leftover) -> None:
        item, spec = leftover.item, ReclaimSpec.model_validate_json(leftover.spec)
        with suppress(NotFound):  # the namespace has gone
            await filing.file(self._requests.client, item.namespace, spec, item.name)

    def node_gone(self, node: Node) -> None:
        for request in self._on[node.ref.name]:
            self.work.add(request.ref)

    async def reconcile(self, ref: Ref) -> datetime | None:
        if (request := self._requests.get(ref)) is None:
            return None
        node, now = Ref("", request.node), times.now()
        if request.finished:
            if now >= (expires := (request.finished_at or request.created) + _KEPT_FOR):
                await self._requests.delete(request)
                return None
            if not request.up_to_date:
                await self._restate(request, now)
            return expires
        if not (self._nodes.get(node) or await self._nodes.client.get(NODES, node)):
            gone = Verdict(ReclaimPhase.RECLAIMED, Reason.NODE_GONE, absences.message(request))
            status = status_of(request, Outcome(gone, Findings()), now, now)
            await self._requests.put_status(request, status.dump())
        return None

    async def _restate(self, request: Request, now: datetime) -> None:
        """No steward judges it again, and `kubectl wait` distrusts conditions about an older spec."""
        if raw := await self._requests.refresh(request.ref):  # the cache keeps no message
            status = raw["status"] | {"observedGeneration": request.generation}
            found = conditions(request, ReclaimPhase.RECLAIMED, request.reason or Reason.REMOVED, "", now)
            await self._requests.put_status(request, status | {"conditions": [each.dump() for each in found]})
