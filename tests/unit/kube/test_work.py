import asyncio

from usher.kube.work import WorkQueue


async def handled(queue, log, count):
    worker = asyncio.create_task(queue.run())
    try:
        return [await log.get() for _ in range(count)]
    finally:
        worker.cancel()


async def test_a_key_added_while_it_is_handled_is_handled_once_more_and_not_at_once():
    log, busy = asyncio.Queue(), set()

    async def handle(key):
        log.put_nowait((key, key in busy))
        busy.add(key)
        queue.add("a")
        await asyncio.sleep(0)
        busy.remove(key)

    queue = WorkQueue("test", handle, workers=4)
    queue.add("a")
    queue.add("a")
    assert await handled(queue, log, 3) == [("a", False)] * 3


async def test_a_key_that_raises_comes_back_and_stops_no_other():
    log = asyncio.Queue()

    async def handle(key):
        log.put_nowait(key)
        if key == "broken":
            raise ValueError(key)

    queue = WorkQueue("test", handle, workers=1)
    queue.add("broken")
    queue.add("good")
    assert await handled(queue, log, 3) == ["broken", "good", "broken"]
