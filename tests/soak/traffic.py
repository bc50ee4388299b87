"""Plays the users: keeps pools full of items, and follows each item to its end."""

import asyncio
import contextlib
import itertools
import math
import random
import time
from collections import Counter

from tests.rig import build
from tests.rig.api import ITEM, ApiError
from tests.rig.background import Background
from tests.rig.kubelet import has_ended

NAMESPACE = "soak"
FINAL = ("Succeeded", "Failed", "Cancelled")


@contextlib.contextmanager
def unless_overtaken():
    try:
        yield
    except ApiError as error:
        if error.code not in (404, 409):
            raise


class Traffic(Background):
    """`pools` maps a name to its limit and its seats' caps. Each gets `items` items, or until `stop()`.

    With `ordered`, some have locks or come after others, and each pool has a budget that often binds.
    The pools that `bulk` names go without those, and are fed eight items at a time.
    """

    def __init__(self, api, pools, *, seed, items=math.inf, meddling=0.0, ordered=False, bulk=(), **spec):
        self._bulk, self._ordered = bulk, set(pools).difference(bulk) if ordered else set()
        self._api, self._pools, self._seed = api, pools, seed
        self._items, self._meddling, self._spec = items, meddling, spec
        # Three items for each slot keep a pool saturated and etcd small.
        self._room = {pool: asyncio.Semaphore(3 * limit) for pool, (limit, _) in pools.items()}
        self._feeding = set(pools)
        self._deleted = set()
        self._moved = time.monotonic()
        self.open = set()
        self.ends = Counter()
        self.violations = []
        self.raises = 0

    async def __aenter__(self):
        await self._api.create(build.manifest("Namespace", NAMESPACE))
        await self._api.apply(build.manifest("ServiceAccount", "default", NAMESPACE))
        for pool, (limit, caps) in self._pools.items():
            budget = {"budget": {"perRun": 1, "perDay": 1}} if pool in self._ordered else {}
            await self._api.create(
                build.pool(pool, NAMESPACE, limit=limit, seats=build.seats(**caps), **budget)
            )
        return await super().__aenter__()

    def stop(self):
        self._items = 0

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow())
            for pool in self._pools:
                tasks.create_task(self._feed(pool, tasks))
                if pool in self._ordered:
                    tasks.create_task(self._fund(pool))

    async def drain(self, patience):
        """Wait until nothing is left. If no item ends for `patience` seconds, return what is."""
        while (leftovers := await self._leftovers()) and time.monotonic() < self._moved + patience:
            await asyncio.sleep(0.3)
        return leftovers

    async def _leftovers(self):
        found = [f"Item {name} has not ended." for name in sorted(self.open)]
        found += [f"Pool {pool} is still being fed." for pool in self._feeding]
        if found:
            return found
        for pool in self._pools:
            status = (await self._api.get(build.manifest("SeatPool", pool)))["status"]
            used = {key: status[key] for key in ("active", "queued", "launches") if status.get(key)}
            seats = status.get("tally", {}).get("seats", {})
            used |= {f"reserved in {name}": it["reserved"] for name, it in seats.items() if it["reserved"]}
            found += [f"Pool {pool} still has {key}: {value}." for key, value in used.items()]
        for job in await self._api.list("Job", NAMESPACE):
            if not is_finished(job):
                state = "suspended" if job["spec"]["suspend"] else "live"
                found.append(f"Job {job['metadata']['name']} is still {state}.")
        pods = await self._api.list("Pod", NAMESPACE)
        return found + [f"Pod {pod['metadata']['name']} is still live." for pod in pods if not has_ended(pod)]

    async def _feed(self, pool, tasks):
        dice, seats = random.Random(f"{self._seed} {pool}"), list(self._pools[pool][1])
        for number in itertools.count():
            await self._room[pool].acquire()
            if number >= self._items:
                break
            name = f"{pool}-{number:06}"
            spec = self._spec | {"seat": dice.choice(seats), "retries": dice.choice((0, 0, 2))}
            # So that two leaders do not always agree on who is next.
            spec["priority"] = int(dice.random() < 0.2)
            spec |= self._order(dice) if pool in self._ordered else {}
            self.open.add(name)
            created = tasks.create_task(self._api.create(build.item(name, NAMESPACE, pool=pool, **spec)))
            if dice.random() < self._meddling:
                tasks.create_task(self._meddle(created, dice.uniform(0, 3), cancel=dice.random() < 0.5))
            if pool not in self._bulk or number % 8 == 0:
                await created
        self._feeding.remove(pool)

    def _order(self, dice):
        """Both reach across the pools."""
        spec = {"locks": dice.sample(("a", "b", "c", "d"), dice.choice((0, 0, 0, 0, 1, 2)))}
        if self.open and dice.random() < 0.15:
            # The deadline ends it if the other one is deleted.
            spec |= {"after": [dice.choice(sorted(self.open))], "queueDeadline": "15s"}
        return spec

    async def _fund(self, pool):
        """Raises the budget only once it binds."""
        raised = None  # the last generation whose budget has been raised
        async for _, found in self._api.watch("SeatPool"):
            status, generation = found.get("status", {}), found["metadata"]["generation"]
            is_current = found["metadata"]["name"] == pool and status.get("observedGeneration") == generation
            binds = any(seat.get("reason") == "Budget" for seat in status.get("seats", ()))
            if is_current and binds and raised != generation:
                raised = generation
                self.raises += 1
                await asyncio.sleep(0.3)  # time for a launch that it should have stopped
                budget = {"perDay": found["spec"]["budget"]["perDay"] + 12}
                await self._api.patch(found, spec={"budget": budget})

    async def _meddle(self, created, after, cancel):
        item = await created
        await asyncio.sleep(after)
        with unless_overtaken():
            if cancel:
                await self._api.patch(item, spec={"cancel": True})
            elif (name := item["metadata"]["name"]) in self.open:
                self._deleted.add(name)
                await self._api.delete(item)

    async def _follow(self):
        async for change, item in self._api.watch(ITEM):
            if item["metadata"]["namespace"] != NAMESPACE:
                continue
            name, status = item["metadata"]["name"], item.get("status", {})
            if name not in self.open:
                if status.get("phase") not in FINAL:
                    self.violations.append(f"Item {name} came back after its end.")
            elif status.get("phase") in FINAL:
                self._close(item, status["reason"])
            elif change == "DELETED" and name in self._deleted:
                self._close(item, "deleted")
            elif change == "DELETED":
                self.violations.append(f"Item {name} was lost: it vanished before its end.")
                self._close(item, "lost")

    def _close(self, item, end):
        self.ends[end] += 1
        self._moved = time.monotonic()
        self.open.remove(item["metadata"]["name"])
        self._deleted.discard(item["metadata"]["name"])
        self._room[item["spec"]["pool"]].release()


def is_finished(job):
    return any(each["type"] in ("Complete", "Failed") for each in job["status"].get("conditions", []))
