"""Seeded random faults: in the requests of either replica, and in the life of the leader."""

import asyncio
import contextlib
import random
from collections import Counter

from tests.rig import build
from tests.rig.background import Background
from tests.rig.proxy import Stage, answer, delay, drop, hold
from tests.soak.traffic import unless_overtaken

LEASE = build.manifest("Lease", "usher", "default")
ADMISSION = ("PUT|PATCH", "/seatpools/.*/status")
WRITES = (
    ADMISSION,
    ADMISSION,
    ("POST", "/jobs$"),
    ("PATCH", "/jobs/"),
    ("DELETE", "/jobs/"),
    ("PUT", "/harnessqueueitems/"),
    ("PUT", "/leases/"),
)
REQUESTS = (*WRITES, ("GET", "/harnessqueueitems/"), ("GET", "/(jobs|pods|freezes)"), (".*", ""))
WATCHES = [("GET", f"/{kind}$") for kind in ("jobs", "(jobs|pods)", "seatpools", "harnessqueueitems")]

# 409 and 429 say that nothing was done, so they never replace the reply to a write that landed.
FAULTS = {
    "request delayed": (delay(0.7), Stage.REQUEST, REQUESTS),
    "request dropped": (drop, Stage.REQUEST, REQUESTS),
    "request held": (hold, Stage.REQUEST, REQUESTS),
    "reply delayed": (delay(0.7), Stage.REPLY, REQUESTS),
    "reply dropped": (drop, Stage.REPLY, REQUESTS),
    "reply held": (hold, Stage.REPLY, REQUESTS),
    "409": (answer(409), Stage.REQUEST, WRITES),
    "410": (answer(410), Stage.EVENT, WATCHES),
    "429": (answer(429), Stage.REQUEST, REQUESTS),
    "500": (answer(500), Stage.REQUEST, REQUESTS),
    "500 after acting": (answer(500), Stage.REPLY, WRITES),
    "watch cut": (drop, Stage.EVENT, WATCHES),
    "watch stalled": (hold, Stage.EVENT, WATCHES),
}
LONGER_THAN_A_TIMEOUT = 15


class Chaos(Background):
    """Leaving the `async with` ends every fault."""

    def __init__(self, api, replicas, *, seed, fault_every, leader_every):
        self._api, self._replicas, self._seed = api, replicas, seed
        self._fault_every, self._leader_every = fault_every, leader_every
        self.faults = Counter()  # only those that met a request
        self.upsets = Counter()
        self.calm = False  # Once set, faults go on, but none that would cost the leader its Lease.

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._upset_leaders())
            dice = random.Random(f"{self._seed} faults")
            while True:
                await asyncio.sleep(dice.expovariate(1 / self._fault_every))
                tasks.create_task(self._inject(random.Random(dice.random())))

    async def _inject(self, dice):
        name = dice.choice(list(FAULTS))
        fault, stage, targets = FAULTS[name]
        watch = stage is Stage.EVENT
        replica = dice.choice(self._replicas) if dice.random() < 0.15 else await self._leader()
        options = {"at": stage, "watch": watch, "times": dice.randint(1, 3)}
        method, path = dice.choice(targets)
        if self.calm:
            path = f"^(?!.*/leases).*{path}"
        with applied(replica, fault, method, path, **options) as rule:
            await asyncio.sleep(LONGER_THAN_A_TIMEOUT if dice.random() < 0.05 else dice.uniform(0.5, 3))
        if rule.hits:
            self.faults[name] += 1

    async def _upset_leaders(self):
        dice = random.Random(f"{self._seed} leaders")
        upsets = {
            "killed": self._kill,
            "paused": self._pause,
            "killed with a write held": lambda leader: self._hold_write(leader, self._kill),
            "paused with a write held": lambda leader: self._hold_write(leader, self._pause),
            "given a rival": self._rival,
        }
        while True:
            for name in dice.sample(list(upsets), len(upsets)):
                await asyncio.sleep(dice.uniform(0.5, 1.5) * self._leader_every)
                if self.calm:
                    return
                await upsets[name](await self._leader())
                self.upsets[name] += 1

    async def _kill(self, leader):
        leader.controller.kill()
        await self._leader()

    async def _pause(self, leader):
        leader.controller.pause()
        try:
            await self._leader()
        finally:
            leader.controller.resume()

    async def _hold_write(self, leader, upset):
        """A write of the pool's status reaches the API server only once the successor is at work."""
        with applied(leader, hold, *ADMISSION):
            await asyncio.sleep(0.5)
            await upset(leader)
            await asyncio.sleep(0.5)

    async def _rival(self, leader):
        """The standby takes a new Lease while the leader, blind to Jobs, still trusts the old one."""
        with applied(leader, hold, path="/leases"), applied(leader, hold, "GET", "/jobs$", at=Stage.EVENT):
            with unless_overtaken():
                await self._api.delete(LEASE)
            await asyncio.sleep(leader.lease)

    async def _leader(self):
        while True:
            for replica in self._replicas:
                if await replica.leads():
                    return replica
            await asyncio.sleep(0.3)


@contextlib.contextmanager
def applied(replica, *args, **options):
    rule = replica.proxy.add(*args, **options)
    try:
        yield rule
    finally:
        rule.lift()
