"""Plays the users: keeps the pool full, pays for it, and follows each item to its end."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tests.e2e.shop import agent
from tests.rig import build
from tests.rig.api import ITEM
from tests.rig.background import Background
from tests.soak.pods.site import LEDGER, NAMESPACE, now
from tests.soak.traffic import FINAL

POOL = build.manifest("SeatPool", NAMESPACE)
LIMIT, CAPS = 9, {"TC": 6, "MK": 5}  # The caps add up to more than the limit, so that both bind.
OPEN, RAISE = 14, 20
GRACE = 25  # seconds, in which a checkpoint must fit
SCRIPT = Path(__file__).with_name("agent.sh").read_text()


@dataclass(frozen=True)
class Kind:
    share: int = 0  # of the steady flow. The faults submit the rest
    ends: str = "Succeeded"
    workspace: str = "Ephemeral"
    deliver: str = "PullRequest"
    profile: str = "default"
    env: dict = field(default_factory=dict)


KINDS = {
    "short": Kind(80),
    "node": Kind(8, workspace="Node"),
    "unpushed": Kind(6, workspace="Node", deliver="None"),  # Only salvage saves its work.
    "failing": Kind(6, ends="Failed", env={"END": "fail"}),
    "long": Kind(env={"FILES": "120", "PAUSE": "0.5"}),
    "cancelled": Kind(ends="Cancelled", env={"FILES": "1000", "PAUSE": "0.5"}),
    "limited": Kind(profile="limited", env={"END": "limit"}),
    "fragile": Kind(profile="fragile"),
}


def kind_of(item):
    return KINDS[item.partition("-")[0]]


def profiles(*, broken=False):
    def profile(name, **main):
        main["volumeMounts"] = [{"name": "ledger", "mountPath": "/ledger"}]
        volumes = [{"name": "ledger", "hostPath": {"path": LEDGER}}]
        template = agent(SCRIPT, main, volumes=volumes, terminationGracePeriodSeconds=GRACE)
        return {"name": name, "template": template}

    fault = {"envFrom": [{"secretRef": {"name": "misspelt"}}]} if broken else {}
    return [profile("default"), profile("limited"), profile("fragile", **fault)]


class Work(Background):
    def __init__(self, api, shops, *, seed):
        self._api, self._shops, self._dice = api, shops, random.Random(f"{seed} work")
        self.feeding = True
        self.statuses = {}  # of every item that was submitted
        self.budgets = [(datetime.now(UTC), RAISE)]  # from when, and the day's budget
        self.waits = Counter()  # the reasons that were given
        self.vanished, self.revived, self.unexplained = set(), set(), set()
        self._silent_since = {}

    async def __aenter__(self):
        spec = {
            "limit": LIMIT,
            "seats": build.seats(**CAPS),
            "profiles": profiles(),
            "budget": build.budget(perRun=1, perDay=RAISE),
            "notifications": [{"secret": "absent", "events": ["Failed"]}],
        }
        await self._api.create(build.pool(NAMESPACE, NAMESPACE, **spec))
        return await super().__aenter__()

    @property
    def open(self):
        ended = {name for name, status in self.statuses.items() if status.get("phase") in FINAL}
        return self.statuses.keys() - ended - self.vanished

    async def submit(self, kind_name, *, priority=1):
        """No item has `retries`, so any that is used up fails."""
        kind, number = KINDS[kind_name], len(self.statuses)
        name = f"{kind_name}-{number:05}"
        self.statuses[name], self._silent_since[name] = {}, now()
        env = {"FILES": "3", "PAUSE": "0", "END": "succeed"} | kind.env
        spec = {
            "pool": NAMESPACE,
            "seat": self._dice.choice(list(CAPS)),
            "priority": priority,
            "profile": kind.profile,
            "env": [{"name": key, "value": value} for key, value in env.items()],
            "workspace": {"type": kind.workspace},
            "repository": {"name": self._shops[number % len(self._shops)].name, "deliver": kind.deliver},
            "disruptionRetries": 100,
        }
        await self._api.create(build.item(name, NAMESPACE, **spec))
        return name

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow())
            while True:
                while self.feeding and len(self.open) < OPEN:
                    (kind,) = self._dice.choices(list(KINDS), [each.share for each in KINDS.values()])
                    await self.submit(kind, priority=0)
                await self._fund()
                # A minute outlasts a change of leader.
                self.unexplained |= {name for name, since in self._silent_since.items() if now() > since + 60}
                await asyncio.sleep(0.5)

    async def _fund(self):
        """Raises the budget only once it binds."""
        pool = await self._api.get(POOL)
        status = pool.get("status", {})
        is_current = status.get("observedGeneration") == pool["metadata"]["generation"]
        if is_current and any(seat.get("reason") == "Budget" for seat in status.get("seats", ())):
            self.budgets.append((datetime.now(UTC), amount := self.budgets[-1][1] + RAISE))
            await self._api.patch(POOL, spec={"budget": {"perDay": amount}})

    async def _follow(self):
        async for change, item in self._api.watch(ITEM):
            if item["metadata"]["namespace"] != NAMESPACE:
                continue
            name, status = item["metadata"]["name"], item.get("status", {})
            before, self.statuses[name] = self.statuses[name], status
            if change == "DELETED":
                self.vanished.add(name)
            if before.get("phase") in FINAL and status.get("phase") != before["phase"]:
                self.revived.add(name)
            if not status.get("reason"):
                self._silent_since.setdefault(name, now())
                continue
            self._silent_since.pop(name, None)
            if status["phase"] == "Queued" and status["reason"] != before.get("reason"):
                self.waits[status["reason"]] += 1
