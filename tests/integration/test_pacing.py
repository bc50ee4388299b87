"""The stagger and the burst limit. A long wait is cut short by editing the pool, never slept through."""

import math
from datetime import UTC, datetime, timedelta


def ending_soon(start):
    """A whole number of seconds from `start` that has not quite passed."""
    return math.ceil((datetime.now(UTC) - start).total_seconds()) + 1


async def test_the_stagger_holds_across_a_restart(queue, controller):
    await queue.pool(launch={"stagger": "1h"})
    await queue.add("a")
    first = datetime.fromisoformat((await queue.pool_status(lastSeat="TC"))["lastLaunch"])

    await controller.restart()
    await queue.add("b")
    await queue.waits("b", "Stagger")
    stagger = ending_soon(first)
    await queue.edit_pool(launch={"stagger": f"{stagger}s"})

    _, second = await queue.launches(2)
    assert second.at >= first + timedelta(seconds=stagger)


async def test_skipping_the_stagger_makes_the_next_launch_wait_anew(queue):
    await queue.pool(launch={"stagger": "1h"})
    await queue.add("a", "b")
    first = await queue.pool_status(lastSeat="TC")
    await queue.waits("b", "Stagger")

    await queue.add("urgent", priority=1, skipStagger=True)

    await queue.runs("urgent")
    await queue.pool_status(lambda status: status["lastLaunch"] != first["lastLaunch"])
    await queue.waits("b", "Stagger")
    assert await queue.launched() == ["a", "urgent"]


async def test_skipping_the_stagger_skips_no_other_gate(queue):
    await queue.pool(limit=1, launch={"stagger": "1h"})
    await queue.add("a", "b", skipStagger=True)

    await queue.waits("b", "PoolLimit")
    assert await queue.launched(1) == ["a"]


async def test_the_burst_limit_holds_across_a_restart_until_its_window_has_passed(queue, controller):
    began = datetime.now(UTC)
    await queue.pool(launch={"stagger": "0s", "burst": {"max": 2, "window": "1h"}})
    await queue.add("a", "b")
    await queue.runs("a", "b")

    await controller.restart()
    await queue.add("c", skipStagger=True)
    await queue.waits("c", "BurstLimit")
    window = ending_soon(began)
    await queue.edit_pool(launch={"burst": {"window": f"{window}s"}})

    *_, third = await queue.launches(3)
    assert third.at >= began + timedelta(seconds=window)
