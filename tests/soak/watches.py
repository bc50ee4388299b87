"""One watch of each kind for the whole driver, since each costs both it and the API server."""

import asyncio
from collections import defaultdict

from tests.rig.api import ITEM
from tests.rig.background import Background


class SharedWatches(Background):
    """Stands for an `Api`. Its watchers get the same objects, and must not change them."""

    def __init__(self, api):
        self._api = api
        self._known = {kind: {} for kind in ("SeatPool", ITEM, "Job", "Pod")}
        self._queues = defaultdict(list)

    def __getattr__(self, name):
        return getattr(self._api, name)

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            for kind in self._known:
                tasks.create_task(self._spread(kind))

    async def watch(self, kind):
        queue = asyncio.Queue()
        for obj in self._known[kind].values():
            queue.put_nowait(("ADDED", obj))
        self._queues[kind].append(queue)
        try:
            while True:
                yield await queue.get()
        finally:
            self._queues[kind].remove(queue)

    async def _spread(self, kind):
        async for change, obj in self._api.watch(kind):
            self._known[kind][obj["metadata"]["uid"]] = obj
            if change == "DELETED":
                del self._known[kind][obj["metadata"]["uid"]]
            for queue in self._queues[kind]:
                queue.put_nowait((change, obj))
