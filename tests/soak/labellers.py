"""Plays people who label issues, and checks that each labelling runs as one item, with one comment."""

import asyncio
import json
import random
import time
from collections import Counter, defaultdict

from tests.rig import build
from tests.rig.api import ITEM
from tests.rig.background import Background
from tests.rig.people import BOT, OnStandIn

NAMESPACE = "issues"


class Labellers(Background):
    """An item is deleted as it ends. Its issue is then labelled again, closed, or closed and reopened."""

    def __init__(self, api, github, *, seed, at_once):
        self._at_once = at_once
        self._api, self._shop, self._dice = (
            api,
            OnStandIn(github, "acme/shop"),
            random.Random(f"{seed} labels"),
        )
        self.flag = f"--forge={json.dumps(github.entry)}"
        self.labellings = Counter()  # by issue
        self._released = defaultdict(set)  # by issue and labelling: the UIDs of the items that could run
        self._open, self._stopped = set(), False

    async def __aenter__(self):
        item = {"seat": "TC", "pool": NAMESPACE, "ttlAfterFinished": "0s"}
        spec = {"secret": "shop", "pollEvery": "1s", "triggers": [{"label": "agent", "item": item}]}
        for manifest in (
            build.manifest("Namespace", NAMESPACE),
            build.manifest("ServiceAccount", "default", NAMESPACE),
            build.manifest("Secret", "shop", NAMESPACE, stringData={"token": self._shop.server.token}),
            build.pool(NAMESPACE, NAMESPACE),
            build.repository("shop", NAMESPACE, url=self._shop.url, **spec),
        ):
            await self._api.apply(manifest)
        return await super().__aenter__()

    async def run(self):
        for _ in range(self._at_once):
            self._label(self._shop.open_issue())
        async for change, item in self._api.watch(ITEM):
            if item["metadata"]["namespace"] != NAMESPACE or item["spec"]["suspend"]:
                continue
            origin = json.loads(item["metadata"]["annotations"]["usher.dev/origin"])
            self._released[origin["number"], origin["id"]].add(item["metadata"]["uid"])
            if change == "DELETED" and origin["number"] in self._open:
                self._go_on(origin["number"])

    def _label(self, number):
        self._shop.label(number, "agent")
        self.labellings[number] += 1
        self._open.add(number)

    def _go_on(self, number):
        self._open.remove(number)
        # In a long soak the stand-in's log would grow without end, and its hourly quota would run out.
        self._shop.server.calls.clear()
        self._shop.server.remaining = 5000
        if self._stopped:
            return
        if (fate := self._dice.random()) < 0.3:
            self._shop.unlabel(number, "agent")
            self._label(number)
            return
        self._shop.close_issue(number)
        if fate < 0.4:
            asyncio.get_running_loop().call_later(4, self._shop.reopen_issue, number)
        self._label(self._shop.open_issue())

    async def drain(self, patience):
        """Stop labelling, wait for the last items, and return what is wrong."""
        self._stopped, deadline = True, time.monotonic() + patience
        while (found := self._faults()) and time.monotonic() < deadline:
            await asyncio.sleep(1)
        return found

    def _faults(self):
        items = defaultdict(list)
        for (number, _), uids in self._released.items():
            items[number].append(len(uids))
        found = [f"Issue {number}'s last item has not come and gone." for number in sorted(self._open)]
        for number, count in self.labellings.items():
            if items[number] != [1] * count:
                found.append(f"Issue {number} was labelled {count} times, which made {items[number]} items.")
            if (said := sum(each.by == BOT for each in self._shop.comments(number))) != 1:
                found.append(f"Issue {number} has {said} comments by Usher.")
        return found
