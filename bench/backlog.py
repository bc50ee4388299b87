"""A very long queue, against the usual long one: nothing may grow faster than the queue does."""

import argparse
import asyncio
import statistics

from bench._report import machine, report
from bench._stage import Usher

USUAL = 15_000
RESTARTS = 3


async def measure(stage):
    memory, hand_overs = stage.memory(peak=True), await stage.hand_overs(50)
    restarts = []
    for _ in range(RESTARTS):
        restarts.append(await stage.restart())
        await stage.settle()
    return {
        "Memory, peak (MiB)": memory,
        "Memory, peak in a restart (MiB)": stage.memory(peak=True),
        "Restart to launch, median (s)": statistics.median(restarts),
        "Hand-over, median (ms)": 1000 * statistics.median(hand_overs),
    }


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000)
    items = parser.parse_args().items
    if items <= USUAL:
        parser.error(f"--items must be above {USUAL}")
    machine()
    print(f"{items:,} waiting items, against {USUAL:,}")
    async with Usher.up() as stage:
        await stage.fill(USUAL)
        usual = await measure(stage)
        await stage.fill(items - USUAL)
        long, most = await measure(stage), items / USUAL
    for what, after in long.items():
        figure = f"{after:.1f}, {after / usual[what]:.2f} times {usual[what]:.1f}"
        report(what, figure, f"{most:.1f} times", after <= most * usual[what])


if __name__ == "__main__":
    asyncio.run(main())
