"""Seeded random faults, in two lanes that overlap.

Those of one lane take turns, since work outlives its Pod only while the forge is up and the kubelet gives
the Pod its grace. A fault is counted only if it met what it was aimed at.
"""

import asyncio
import contextlib
import random
from collections import Counter
from datetime import UTC, datetime

from tests.rig import build
from tests.rig.api import path_of
from tests.rig.kubelet import has_ended
from tests.rig.waiting import until
from tests.soak.pods.site import NAMESPACE, NODES, now
from tests.soak.pods.work import POOL, profiles
from tests.soak.traffic import FINAL, unless_overtaken

PATIENCE = 240
KINDS = (
    "Pod evicted",
    "run cancelled",
    "kubelet killed",
    "node killed",
    "forge stopped",
    "leader killed",
    "disk squeezed",
    "provider's limit",
    "profile broken",
)
# What Kubernetes writes to a Pod once someone has removed its Node, or marked that out of service.
COLLECTED = {
    "phase": "Failed",
    "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}],
}


class Chaos:
    def __init__(self, api, site, work, diary, *, seed, pause, may_lose):
        self._api, self._site, self._work, self._diary = api, site, work, diary
        self._seed, self._pause, self._may_lose = seed, pause, may_lose
        self.stopped = asyncio.Event()
        self.faults = Counter()
        self.killed = {}  # when, by item and attempt
        self.kubelet_outages = []  # when each was killed, and when it was back

    async def run(self):
        """Until `stopped` is set, and the faults that are under way have ended."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(
                self._lane(self._stop_pods, self._kill_node, self._kill_kubelet, self._stop_forge)
            )
            tasks.create_task(self._lane(self._kill_leader, self._squeeze, self._limit, self._break_profile))

    async def _lane(self, *faults):
        dice = random.Random(f"{self._seed} {faults[0].__name__}")
        while True:
            for fault in dice.sample(faults, len(faults)):
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.stopped.wait(), dice.uniform(0.5, 1.5) * self._pause)
                if self.stopped.is_set():
                    return
                await fault(random.Random(dice.random()))

    def _note(self, what, detail):
        self.faults.update([what] if what in KINDS else [])
        print(f"{datetime.now(UTC):%H:%M:%S} {now():.2f} {what}: {detail}", file=self._diary, flush=True)

    async def _stop_pods(self, dice):
        """Evict a run at work and two others at whatever stage they are, and cancel a fourth."""
        evicted, cancelled = await asyncio.gather(
            self._at_work("long", dice.uniform(1, 8)), self._at_work("cancelled", dice.uniform(1, 8))
        )
        await self._api.patch(build.item(cancelled, NAMESPACE), spec={"cancel": True})
        self._note("run cancelled", cancelled)
        pods = [pod for pod in await self._live_pods() if attempt_of(pod)[0] != cancelled]
        dice.shuffle(pods)
        pods = sorted(pods, key=lambda pod: attempt_of(pod)[0] != evicted)[:3]
        for pod in pods:
            with unless_overtaken():
                eviction = build.manifest("Eviction", pod["metadata"]["name"])
                await self._api.request("POST", f"{path_of(pod)}/eviction", eviction)
                self._note("Pod evicted", attempt_of(pod))
        stopping = {attempt_of(pod) for pod in pods}
        await until(
            self._live_pods,
            lambda live: (
                not any(attempt_of(pod) in stopping or attempt_of(pod)[0] == cancelled for pod in live)
            ),
            what=f"{stopping} and {cancelled} to stop",
            timeout=PATIENCE,
        )

    async def _kill_node(self, dice):
        """Its kubelet and its runs die at once. One has worked for longer than it may lose."""
        victim = await self._at_work("long", self._may_lose + dice.uniform(3, 8))
        node = self._site.ledgers(f"{victim}.*.log")[0].relative_to(self._site.cluster.directory).parts[0]
        async with self._without_kubelet(node):
            at, _ = await asyncio.to_thread(self._site.kill_containers, node, "namespace", NAMESPACE)
            pods = [pod for pod in await self._live_pods() if pod["spec"]["nodeName"] == node]
            for pod in pods:
                self.killed[attempt_of(pod)] = at
                with unless_overtaken():
                    await self._api.patch(pod, status=COLLECTED)
                    await self._api.delete(pod, gracePeriodSeconds=0)
            if pods:
                self._note("node killed", f"{node} at {at}, with {[attempt_of(pod) for pod in pods]}")

    async def _kill_kubelet(self, dice):
        """Its containers go on, but for one that it was starting. After 20 seconds the node is NotReady."""
        async with self._without_kubelet(node := dice.choice(NODES)):
            killed = now()
            self._note("kubelet killed", node)
            await asyncio.sleep(dice.uniform(2, 28))
        self.kubelet_outages.append((killed, now()))

    @contextlib.asynccontextmanager
    async def _without_kubelet(self, node):
        async def renewed():
            return (await self._api.get(build.manifest("Lease", node, "kube-node-lease")))["spec"][
                "renewTime"
            ]

        await self._api.patch(manifest := build.manifest("Node", node), spec={"unschedulable": True})
        await asyncio.to_thread(self._site.kill_kubelet, node)
        yield
        last = await renewed()
        await asyncio.to_thread(self._site.start_kubelet, node)
        await until(renewed, lambda at: at != last, what=f"{node}'s kubelet", timeout=PATIENCE)
        await self._api.patch(manifest, spec={"unschedulable": False})
        self._note("kubelet back", node)

    async def _stop_forge(self, dice):
        self._note("forge stopped", "by SIGTERM")
        await asyncio.to_thread(self._site.stop_forge)
        await asyncio.sleep(dice.uniform(3, 10))
        await asyncio.to_thread(self._site.start_forge)
        self._note("forge back", self._site.gitea.url)

    async def _kill_leader(self, _):
        async def holder():
            return (await self._api.get(build.manifest("Lease", "usher", "usher-system")))["spec"][
                "holderIdentity"
            ]

        old = await until(holder, what="a leader", timeout=PATIENCE)
        if not (pod := await self._api.get(build.manifest("Pod", old.partition("_")[0], "usher-system"))):
            return
        name, node = pod["metadata"]["name"], pod["spec"]["nodeName"]
        if (await asyncio.to_thread(self._site.kill_containers, node, "name", name))[1]:
            self._note("leader killed", name)
        await self._api.delete(pod)  # The kubelet would restart it ever more slowly.
        new = await until(holder, lambda new: new not in (old, ""), what="another leader", timeout=PATIENCE)
        self._note("new leader", new)

    async def _squeeze(self, dice):
        await asyncio.to_thread(self._site.squeeze, node := dice.choice(NODES))
        self._note("disk squeezed", node)
        await asyncio.sleep(dice.uniform(10, 25))
        await asyncio.to_thread(self._site.relieve, node)
        self._note("disk relieved", node)

    async def _limit(self, _):
        item = await self._work.submit("limited")
        status = await self._status(item, lambda status: status.get("history"), "end an attempt")
        if status["history"][0]["reason"] == "ProviderLimit":
            self._note("provider's limit", item)

    async def _break_profile(self, _):
        await self._api.patch(POOL, spec={"profiles": profiles(broken=True)})
        item = await self._work.submit("fragile")
        stuck = ("PodSetupFailed", "ProfileFailing")
        status = await self._status(item, lambda status: status.get("reason") in stuck, "be stuck")
        if status["reason"] in stuck:
            self._note("profile broken", item)
        await self._api.patch(POOL, spec={"profiles": profiles()})

    async def _status(self, item, holds, what):
        async def status():
            return self._work.statuses[item]

        return await until(
            status,
            lambda it: holds(it) or it.get("phase") in FINAL,
            what=f"{item} to {what}",
            timeout=PATIENCE,
        )

    async def _at_work(self, kind, seconds):
        """A new item, once its first attempt has been writing for this long."""
        item = await self._work.submit(kind)
        await self._status(item, lambda _: self._site.ledgers(f"{item}.*.log"), "start")
        await asyncio.sleep(seconds)
        return item

    async def _live_pods(self):
        pods = await self._api.list("Pod", NAMESPACE)
        return [pod for pod in pods if "nodeName" in pod["spec"] and not has_ended(pod)]


def attempt_of(pod):
    labels = pod["metadata"]["labels"]
    return labels["usher.dev/item"], int(labels["usher.dev/attempt"])
