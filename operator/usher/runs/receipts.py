"""Reads the receipts of Usher's containers in a run's Pod, and tells them what only the controller sees."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from usher.api import delivery, labels, times
from usher.api.delivery import Receipt
from usher.api.resources import PODS, Ref
from usher.kube.client import ApiError
from usher.kube.work import WorkQueue
from usher.reports import logs
from usher.runs import outcome
from usher.runs.repositories import RepositoryReconciler
from usher.state.builtin import Pod
from usher.state.cache import Cache

_SOON = timedelta(milliseconds=300)


class ReceiptReconciler:
    def __init__(self, cache: Cache, repositories: RepositoryReconciler, interval: timedelta) -> None:
        self.work = WorkQueue("Usher's containers", self.reconcile, workers=8)
        # Apart, so that the log of a Pod on a dead node holds up no other run's delivery.
        self.readings = WorkQueue("receipts", self._read, workers=8)
        self.on_received: Callable[[Ref], None] = lambda item: None
        self._cache, self._pods, self._repositories = cache, cache.workloads.pods, repositories
        self._interval = interval
        self._latest: dict[Ref, tuple[str | None, Receipt]] = {}  # by item, with the Job's UID

    def latest(self, item: Ref, job_uid: str | None) -> Receipt | None:
        of_job, receipt = self._latest.get(item, (None, None))
        return receipt if of_job == job_uid else None

    def forget(self, item: Ref) -> None:
        self._latest.pop(item, None)

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        # At once: an evicted Pod goes within moments of its last status.
        if new and new.helpers:
            receipt, before = new.helpers.receipt, old and old.helpers and old.helpers.receipt
            if receipt and receipt != before:
                self._keep(new, receipt)
            self.work.add(new.ref)
            self.readings.add(new.ref, 0 if new.helpers.checking_out else self._interval.total_seconds())

    def _keep(self, pod: Pod, receipt: Receipt) -> None:
        item = self._cache.items.get(_item_of(pod))
        # An earlier attempt's Pod stays for a while, and an item's status follows a launch.
        if not item or item.finished or pod.attempt != item.attempt + item.waiting:
            return
        if receipt != self.latest(item.ref, pod.job_uid):
            self._latest[item.ref] = pod.job_uid, receipt
            if receipt.facts:
                self._repositories.checked_out(item, receipt.facts.base)
            self.on_received(item.ref)

    async def reconcile(self, ref: Ref) -> None:
        pod = self._pods.get(ref)
        if not (pod and pod.live and pod.helpers and (item := self._cache.items.get(_item_of(pod)))):
            return
        receipt = self.latest(item.ref, pod.job_uid)
        wanted = receipt.facts.annotations if receipt and receipt.facts and pod.helpers.checking_out else {}
        if pod.helpers.delivering and labels.AGENT_END not in pod.helpers.told:
            wanted |= {labels.AGENT_END: end} if (end := outcome.agent_end(item, pod)) else {}
        if not wanted.items() <= pod.helpers.told.items():
            patch = {"metadata": {"uid": pod.uid, "annotations": wanted}}
            self._pods.put(await self._cache.client.patch(PODS, ref, patch))

    async def _read(self, ref: Ref) -> datetime | None:
        pod, now = self._pods.get(ref), times.now()
        helpers = pod.helpers if pod and pod.live else None
        if not (pod and helpers and (helpers.checking_out or helpers.delivering)):
            return None
        with suppress(ApiError):  # the container has not started, or its node does not answer
            container = delivery.CHECKOUT if helpers.checking_out else delivery.DELIVERY
            receipt = Receipt.read(await logs.last_line(self._cache.client, pod, container))
            current = self._pods.get(ref)
            # An outcome counts only once its container has ended, when the Pod's status has it.
            if receipt and not receipt.reason and current and current.helpers == helpers:
                self._keep(pod, receipt)
                self.work.add(ref)
        if helpers.checking_out:
            return now + min(max(_SOON, (now - helpers.checking_out) / 10), self._interval)
        return now + (self._interval if pod.exit else self._pause(pod))

    def _pause(self, pod: Pod) -> timedelta:
        item = self._cache.items.get(_item_of(pod))
        found = item and self._repositories.get(item)
        every = found.spec.checkpoint_every if found and found.spec else timedelta()
        return max(self._interval, every / 5)


def _item_of(pod: Pod) -> Ref:
    return Ref(pod.ref.namespace, pod.charge.item or "")
