"""Gives each launched Job its end: it succeeds, fails or is deleted."""

import asyncio
import random

from tests.rig import build
from tests.rig.background import Background
from tests.rig.kubelet import Kubelet
from tests.soak.traffic import is_finished, unless_overtaken


class Runs(Background):
    """With `pods` it plays the node for the real Job controller. Without, it plays the Job controller."""

    def __init__(self, api, *, seed, seconds, deleted, failed=0.0, pods=False, gather=1, bulk=()):
        """None ends until `gather` have been under way at once, however slowly they are launched.

        In the pools that `bulk` names, nine runs in ten succeed at once.
        """
        self._bulk = bulk
        self._gather, self._gathered = gather, asyncio.Event()
        self._api, self._seed, self._seconds = api, seed, seconds
        self._odds = {"deleted": deleted, "failed": failed, "succeeded": 1 - deleted - failed}
        self._kubelet = Kubelet(api, stops=True) if pods else None
        self.deletions = 0

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._each("Job", is_released, self._end_job, tasks))
            if self._kubelet:
                async with self._kubelet:
                    await self._each("Pod", is_running, self._end_pod, tasks)

    async def _each(self, kind, is_live, end, tasks):
        begun = set()
        async for change, obj in self._api.watch(kind):
            uid = obj["metadata"]["uid"]
            if change == "DELETED":
                begun.discard(uid)
            elif uid not in begun and is_live(obj):
                begun.add(uid)
                tasks.create_task(self._live(obj, end))
                if len(begun) >= self._gather:
                    self._gathered.set()

    async def _live(self, obj, end):
        # Seeded by the attempt, so that a Job and its Pod meet the same fate.
        labels = obj["metadata"]["labels"]
        dice = random.Random(f"{self._seed} {labels['usher.dev/item']} {labels['usher.dev/attempt']}")
        await self._gathered.wait()
        fate = "succeeded"
        if labels.get("usher.dev/pool") not in self._bulk or dice.random() < 0.1:
            await asyncio.sleep(dice.uniform(0, self._seconds))
            (fate,) = dice.choices(list(self._odds), list(self._odds.values()))
        with unless_overtaken():
            await end(obj, fate)

    async def _end_job(self, job, fate):
        if fate == "deleted":
            await self._api.delete(job, preconditions={"uid": job["metadata"]["uid"]})
            self.deletions += 1
        elif not self._kubelet:
            unchanged = {"resourceVersion": job["metadata"]["resourceVersion"]}
            await self._api.patch(job, metadata=unchanged, status=final_status(fate))

    async def _end_pod(self, pod, fate):
        if fate != "deleted":
            await self._kubelet.exit(pod, int(fate == "failed"))


def is_released(job):
    return not job["spec"]["suspend"] and not is_finished(job)


def is_running(pod):
    return pod["status"]["phase"] == "Running"


def final_status(fate):
    now = build.timestamp()
    if fate == "failed":
        status, types, reason = {"failed": 1}, ("FailureTarget", "Failed"), "BackoffLimitExceeded"
    else:
        status = {"succeeded": 1, "completionTime": now}
        types, reason = ("SuccessCriteriaMet", "Complete"), "CompletionsReached"
    condition = {"status": "True", "reason": reason, "lastTransitionTime": now}
    return status | {"startTime": now, "conditions": [condition | {"type": each} for each in types]}
