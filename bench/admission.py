"""How fast Usher launches and how much memory it takes, against the floor.

A shared machine's speed drifts from minute to minute, so the two queues take turns at each measurement.
"""

import argparse
import asyncio
import statistics

from bench._report import machine, report
from bench._stage import Floor, Usher, in_turns, many

TURNS, SAMPLES = 5, 20  # of each latency, in each turn
DRAINS, RESTARTS = 3, 3
MOST_MEMORY = 160  # MiB
KUEUE_CPU = 21.5  # ms per run: see docs/performance.md
IDLE_SECONDS = 35  # long enough for every watch to be renewed


async def submissions(stage):
    seconds = []
    for _ in range(SAMPLES):
        job, took = await stage.time_to_start(stage.submit())
        seconds.append(took)
        await stage.finish(job)
    return seconds


async def hand_overs(stage):
    return await stage.hand_overs(SAMPLES)


async def restart(stage):
    return [await stage.restart()]


def within(times, what, ours, floor, unit="ms"):
    ours, floor = (statistics.median(each) * {"ms": 1000, "s": 1}[unit] for each in (ours, floor))
    figure = f"{ours:.1f} {unit}, {ours / floor:.2f} times the floor's {floor:.1f} {unit}"
    report(f"{what}, median", figure, f"{times} times", ours <= times * floor)


def latency(what, ours, floor):
    within(2.5, what, ours, floor)
    ours, floor = (1000 * statistics.quantiles(each, n=20)[-1] for each in (ours, floor))
    report(f"{what}, 95th percentile", f"{ours:.1f} ms, the floor {floor:.1f} ms")


async def with_empty_queue(usher, floor):
    before = await usher.writes()
    latency("Submit to launch", *await in_turns([usher, floor], TURNS, submissions))
    writes = (await usher.writes() - before) / (TURNS * SAMPLES)
    report("API writes per run", f"{writes:.1f}", "7", writes <= 7)
    report("Memory with an empty queue", f"{usher.memory():.0f} MiB")


async def as_queue_grows(usher, floor, backlog):
    stages, tenth = [usher, floor], backlog // 10
    for stage in stages:
        await stage.fill(tenth)
    short = await in_turns(stages, TURNS, hand_overs)
    for stage in stages:
        await many(backlog - tenth + TURNS * SAMPLES, lambda _, stage=stage: stage.submit())
        await stage.settle()
    writes = await usher.writes()
    full = await in_turns(stages, TURNS, hand_overs)
    writes = (await usher.writes() - writes) / (TURNS * SAMPLES)
    latency("Hand-over", *full)
    before, after = statistics.median(short[0]), statistics.median(full[0])
    figure = f"{1000 * before:.1f} ms; {backlog:,} takes {after / before:.2f} times that"
    report(f"Hand-over at {tenth:,}, median", figure, "1.2 times", after <= 1.2 * before)
    report("API writes per hand-over", f"{writes:.1f}")


async def at_rest(usher):
    writes, cpu = await usher.writes(), usher.cpu_seconds()
    await asyncio.sleep(IDLE_SECONDS)
    writes, share = await usher.writes() - writes, (usher.cpu_seconds() - cpu) / IDLE_SECONDS
    figure = f"{writes:.0f} writes but the Lease, {share:.1%} of a core"
    report(f"Idle for {IDLE_SECONDS} s", figure, "no writes", not writes)


async def draining(usher, floor, runs):
    async def drain(stage):
        return [await stage.drain(runs // DRAINS)]

    cpu = usher.cpu_seconds()
    ours, base = map(statistics.harmonic_mean, await in_turns([usher, floor], DRAINS, drain))
    figure = f"{ours:.0f} runs/s, {ours / base:.0%} of the floor's {base:.0f}"
    report("Drain", figure, "40%", ours >= 0.4 * base)
    cpu = 1000 * (usher.cpu_seconds() - cpu) / runs
    report("CPU per run", f"{cpu:.1f} ms", f"Kueue's {KUEUE_CPU} ms", cpu < KUEUE_CPU)


def peak_memory(what, usher):
    peak = usher.memory(peak=True)
    report(what, f"{peak:.0f} MiB", f"{MOST_MEMORY} MiB", peak <= MOST_MEMORY)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backlog", type=int, default=15_000, help="waiting items, 3,000 or more")
    backlog = parser.parse_args().backlog
    if backlog < 3000:
        parser.error("a backlog under 3,000 would run dry")
    machine()
    print(f"30 seats of 4 slots, and a backlog of {backlog:,}")
    async with Floor.up() as floor, Usher.up() as usher:
        await with_empty_queue(usher, floor)
        await as_queue_grows(usher, floor, backlog)
        await at_rest(usher)
        await draining(usher, floor, min(backlog // 5, 3000))
        peak_memory("Memory, peak", usher)
        within(3, "Restart to launch", *await in_turns([usher, floor], RESTARTS, restart), unit="s")
        peak_memory("Memory, peak in a restart", usher)
        report(
            "Most runs in a seat",
            f"{usher.most_in_a_seat}",
            f"{usher.cap}",
            usher.most_in_a_seat <= usher.cap,
        )


if __name__ == "__main__":
    asyncio.run(main())
