"""What must not make the controller grow: large items, other people's Pods, a wide pool and time."""

import argparse
import asyncio
import json
import statistics

from bench._report import machine, report
from bench._stage import NAMESPACE, Usher, in_turns, many
from tests.rig import build
from tests.rig.api import path_of

ITEMS, ITEM_BYTES = 2000, 200 * 1024
STRANGERS = 20_000
WIDE_SEATS, WIDE_CAP = 200, 5
ETCD_LIMIT_KIB = 1536
SLACK_MIB = 16  # the allocator keeps some of what one page of a list took


async def peak_of_restart(stage):
    """With a launch to wait for, so that everything has been listed."""
    await stage.stop()
    await stage.submit()
    stage.start()
    await stage.finish(await stage.next_start())
    await stage.settle()
    return stage.memory(peak=True)


def growth(what, before, after):
    report(
        what,
        f"{after:.0f} MiB, against {before:.0f} MiB",
        f"{SLACK_MIB} MiB more",
        after <= before + SLACK_MIB,
    )


async def held(**spec):
    """The memory with these items waiting, and its peak in a restart."""
    async with Usher.up() as stage:
        await many(ITEMS, lambda _: stage.submit(suspend=True, **spec))
        await stage.settle()
        return stage.memory(), await peak_of_restart(stage)


async def large_items():
    print(f"{ITEMS:,} waiting items of {ITEM_BYTES // 1024} KiB, input and template, against small ones")
    half = "x" * (ITEM_BYTES // 2)
    small, large = await held(), await held(input=half, template=build.template(args=[half]))
    growth("Memory", small[0], large[0])
    growth("Memory, peak in a restart", small[1], large[1])


async def strangers():
    print(f"{STRANGERS:,} Pods and Jobs that are not Usher's, against none")
    async with Usher.up() as stage:
        before = stage.memory()
        await stage.create(build.manifest("ServiceAccount", "default", NAMESPACE))
        kinds = build.pod, build.job
        await many(STRANGERS, lambda n: stage.create(kinds[n % 2](f"other-{n}", NAMESPACE, {"stranger": ""})))
        growth("Memory", before, stage.memory())
        growth("Memory, peak in a restart", before, await peak_of_restart(stage))


async def wide_pool():
    print(f"{WIDE_SEATS} seats with {WIDE_SEATS * WIDE_CAP:,} runs, and twice as many waiting")
    async with Usher.up(WIDE_SEATS, WIDE_CAP) as stage, Usher.up() as narrow:
        sizes = []

        async def weigh():
            async for pools in stage.api.batches("SeatPool"):
                sizes.extend(len(json.dumps(each, separators=(",", ":"))) / 1024 for each in pools)

        for each in stage, narrow:
            await each.fill(3 * each.slots)
        active = (await stage.api.request("GET", path_of(stage.pool)))["status"]["active"]
        seconds = await in_turns([stage, narrow], 5, lambda each: each.hand_overs(10))
        weighing = asyncio.create_task(weigh())
        rate = await stage.drain(stage.slots)
        weighing.cancel()
        report("Runs at once", f"{active:,}", f"{stage.slots:,}", active == stage.slots)
        report(
            "Most runs in a seat", f"{stage.most_in_a_seat}", f"{WIDE_CAP}", stage.most_in_a_seat <= WIDE_CAP
        )
        figure = f"{max(sizes):.0f} KiB, {max(sizes) / ETCD_LIMIT_KIB:.0%} of etcd's limit"
        report("The pool at its largest", figure, "20%", max(sizes) <= ETCD_LIMIT_KIB / 5)
        wide, usual = (1000 * statistics.median(each) for each in seconds)
        figure = f"{wide:.0f} ms, {wide / usual:.2f} times {usual:.0f} ms at {len(narrow.seats)} seats"
        report("Hand-over, median", figure, "1.5 times", wide <= 1.5 * usual)
        report("Drain", f"{rate:.0f} runs/s")
        report("Memory, peak", f"{stage.memory(peak=True):.0f} MiB")


async def churn(runs):
    print(f"{runs:,} runs whose items are deleted as they end, against the first quarter of them")
    async with Usher.up() as stage:

        async def come_and_go(_):
            await stage.submit(ttlAfterFinished="0s")
            await stage.finish(await stage.next_start())

        memory = []
        for _ in range(4):
            await many(runs // 4, come_and_go, at_once=64)
            await stage.settle()
            memory.append(stage.memory())
        growth("Memory", memory[0], memory[-1])
        report("By quarter", ", ".join(f"{each:.1f}" for each in memory) + " MiB")


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8000, help="how many come and go")
    options = parser.parse_args()
    machine()
    await large_items()
    await strangers()
    await wide_pool()
    await churn(options.runs)


if __name__ == "__main__":
    asyncio.run(main())
