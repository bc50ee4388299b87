"""Releases, stops and deletes Usher's Jobs, as `job_lifecycle` decides."""

from collections.abc import Callable
from datetime import datetime, timedelta

from usher.api import times
from usher.api.pool import Launch
from usher.api.resources import JOBS, PODS, Json, Ref
from usher.kube.client import ApiError
from usher.kube.work import WorkQueue
from usher.runs import job_lifecycle
from usher.runs.job_lifecycle import Action, Case
from usher.state import launches
from usher.state.builtin import AttemptOf, Job, Pod
from usher.state.cache import Cache

_STOP_NOW = 1  # the least activeDeadlineSeconds that a Pod may have


class JobReconciler:
    def __init__(self, cache: Cache, job_ttl: timedelta) -> None:
        self.work = WorkQueue("Jobs", self.reconcile, workers=16)
        self.log_is_needed: Callable[[AttemptOf], bool] = lambda attempt: False
        self._cache, self._jobs, self._job_ttl = cache, cache.workloads.jobs, job_ttl
        self._jobs_of = self._jobs.index(lambda job: job.attempt and job.attempt.item)

    def admitted(self, launch: Launch) -> None:
        self.work.add(launches.job_ref(launch))

    def workload_changed(self, workload: Job | Pod) -> None:
        if workload.charge.item:
            self.wake_jobs_of(Ref(workload.ref.namespace, workload.charge.item))

    def wake_jobs_of(self, item: Ref) -> None:
        for job in self._jobs_of[item]:
            self.work.add(job.ref)

    async def reconcile(self, ref: Ref) -> datetime | None:
        job = self._jobs.get(ref)
        if job is None or not job.suspended:
            self._cache.launches.set_unreleased(ref, None)
        if job is None or job.attempt is None:
            return None
        case = self._case(job, job.attempt)
        action = job_lifecycle.decide(case, times.now(), self._job_ttl)
        if case.item is None or action is Action.WITHDRAW:
            # The Job's watch may be ahead of the item's and the pool's.
            await self._cache.items.refresh(job.attempt.item)
            await self._cache.pools.refresh(Ref("", job.charge.pool))
            action = job_lifecycle.decide(self._case(job, job.attempt), times.now(), self._job_ttl)
        match action:
            case Action.RELEASE:
                await self._release(job)
            case Action.WITHDRAW | Action.DELETE:
                await self._jobs.delete(job, unchanged=action is Action.WITHDRAW)
            case Action.STOP:
                await self._stop(job)
            case None if job.suspended and not job.deleting:
                return times.now() + timedelta(seconds=2)  # in case the launch is given up
            case _:
                return action
        return None

    def _case(self, job: Job, attempt: AttemptOf) -> Case:
        cache = self._cache
        item, pool = cache.items.get(attempt.item), cache.pool(job.charge.pool)
        launch = pool.launches.get(attempt.item_uid) if pool else None
        return Case(
            job,
            attempt.number,
            item if item and item.uid == attempt.item_uid else None,
            recorded=bool(launch and launch.job_uid == job.uid),
            # Until our epoch is raised, an earlier leader's admission may still land.
            preparing=cache.launches.preparing(job.charge.pool, attempt.item_uid)
            or bool(pool and pool.status.leader != cache.identity),
            log_needed=self.log_is_needed(attempt),
        )

    async def _release(self, job: Job) -> None:
        steps: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": job.uid},
            {"op": "test", "path": "/metadata/generation", "value": 1},
            {"op": "replace", "path": "/spec/suspend", "value": False},
            {"op": "replace", "path": "/spec/parallelism", "value": 1},
            # Nobody applies our Jobs, and tracking their fields' managers doubles the cost of each write.
            {"op": "add", "path": "/metadata/managedFields", "value": [{}]},
        ]
        try:
            self._jobs.put(await self._cache.client.patch(JOBS, job.ref, steps))
        except ApiError as error:
            self._cache.launches.set_unreleased(job.ref, str(error))
            await self._jobs.refresh(job.ref)
            raise

    async def _stop(self, job: Job) -> None:
        workloads = self._cache.workloads
        if job.uid not in workloads.pods_of:
            await workloads.refresh_pods(job.ref.namespace, job.uid)
        pods = list(workloads.pods_of[job.uid])
        live = [pod for pod in pods if pod.live and not pod.disturbed_at]
        # Only a kubelet acts on a deadline, and not while it waits for a volume. There are no logs to lose.
        if not pods or any(not pod.has_logs for pod in live):
            await self._jobs.delete(job)
            return
        for pod in live:
            if pod.deadline_seconds != _STOP_NOW:
                patch = {"metadata": {"uid": pod.uid}, "spec": {"activeDeadlineSeconds": _STOP_NOW}}
                workloads.pods.put(await self._cache.client.patch(PODS, pod.ref, patch))
