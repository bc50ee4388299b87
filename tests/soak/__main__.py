"""Two controllers under random faults, until both --minutes and --launches have been reached."""

import argparse
import asyncio
import contextlib
import random
import shutil
import sys
import time
from collections import Counter

from tests.rig.control_plane import ControlPlane
from tests.rig.github import GitHub
from tests.rig.observer import Observer
from tests.rig.process import REPO
from tests.rig.proxy import Proxy
from tests.soak import memory
from tests.soak.chaos import Chaos
from tests.soak.labellers import Labellers
from tests.soak.replicas import Replica
from tests.soak.report import show, tally
from tests.soak.runs import Runs
from tests.soak.traffic import Traffic
from tests.soak.watches import SharedWatches

# The caps add up to more than the limit, so that both bind.
POOLS = {"red": (8, {"TC": 5, "MK": 3, "OP": 2}), "blue": (5, {"TC": 4, "UX": 2})}
BULK = {"bulk": (48, {"TC": 24, "MK": 16, "OP": 12})}
PATIENCE = 120  # seconds without progress
LOGS = REPO / ".local/soak"


def parse():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    add = parser.add_argument
    add("--minutes", type=float, default=5, help="the least time under faults (5)")
    add("--launches", type=int, default=0, help="the least launches under faults (0)")
    add("--seed", type=int, default=random.randrange(10**6), help="fixes the choices, but not the timing")
    add("--fault-every", type=float, default=3, help="mean seconds between faults in requests (3)")
    add("--leader-every", type=float, default=25, help="mean seconds that a leader is left alone (25)")
    add("--lease", type=int, default=4, help="the Lease's seconds. A busy machine needs more (4)")
    add("--bulk", action="store_true", help="add a large pool of instant runs, for many more launches")
    add("--calm", type=float, default=0, help="the last share of the soak, in which one leader stays (0)")
    add("--pods", action="store_true", help="run the real Job controller, which is slower")
    return parser.parse_args()


async def soak(options):
    seed, bulk = options.seed, BULK if options.bulk else {}
    pools = POOLS | bulk
    # A launch costs several times as much in the small pools, so beside the large one they go slower.
    seconds, issues = (3, 2) if bulk else (0.4, 6)
    print(f"Seed {seed}. The controllers' logs go to {LOGS}.", flush=True)
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        plane = await enter(ControlPlane(controller_manager=options.pods))
        api = await enter(SharedWatches(await enter(plane.api())))
        observer = await enter(Observer(api, items=True))
        await enter(
            Runs(api, seed=seed, seconds=seconds, deleted=0.05, failed=0.1, pods=options.pods, bulk=bulk)
        )
        traffic = await enter(
            Traffic(api, pools, seed=seed, meddling=0.06, ordered=True, bulk=bulk, ttlAfterFinished="5s")
        )
        labellers = await enter(Labellers(api, stack.enter_context(GitHub()), seed=seed, at_once=issues))
        replicas = [
            await enter(Replica(plane, await enter(Proxy(plane)), labellers.flag, lease=options.lease))
            for _ in range(2)
        ]
        stack.callback(keep_logs, replicas)

        began = time.monotonic()
        rates = {"fault_every": options.fault_every, "leader_every": options.leader_every}
        async with Chaos(api, replicas, seed=seed, **rates) as chaos:
            stuck = await watch_over(observer, traffic, chaos, replicas, options)
        memories = [await memory.describe(each) for each in replicas]
        traffic.stop()
        leftovers = await labellers.drain(PATIENCE) + await traffic.drain(PATIENCE)

        replay = await observer.replay()
        violations = [*replay.violations, *traffic.violations, *stuck, *leftovers]
        seconds = time.monotonic() - began
        show(
            {
                "Launches": f"{replay.total} in {seconds:.0f} s, {replay.total / seconds:.1f} a second",
                "Most at once": ", ".join(
                    f"{pool} {replay.peak[pool]} of {pools[pool][0]}" for pool in pools
                ),
                "Items": tally(traffic.ends),
                "Labellings": f"{labellers.labellings.total()}, of {len(labellers.labellings)} issues",
                "Budgets": f"used up, and raised, {traffic.raises} times",
                "Faults": tally(chaos.faults),
                "Leaders": tally(chaos.upsets),
                "Exits by code": tally(sum((each.exit_codes for each in replicas), Counter())),
                "Peak RSS": ", ".join(f"{each.peak_rss / 1024:.0f} MiB" for each in replicas),
                "Memory": "\n               ".join(memories),
            },
            violations,
        )
        return violations


async def watch_over(observer, traffic, chaos, replicas, options):
    """Judge the launches as they come, until there are enough or something is wrong."""
    began = moved = shown = time.monotonic()
    launches = 0

    def has_done(share):
        return (
            time.monotonic() - began >= share * options.minutes * 60 and launches >= share * options.launches
        )

    while not has_done(1):
        chaos.calm = has_done(1 - options.calm)
        await asyncio.sleep(2)
        replay, now = await observer.replay(), time.monotonic()
        if replay.violations or traffic.violations:
            break
        if replay.total > launches:
            launches, moved = replay.total, now
        if now - moved > PATIENCE:
            return [f"Nothing was launched for {PATIENCE} seconds."]
        if now - shown > 30:
            shown = now
            sizes = " and ".join(f"{each.rss[-1][1]:.1f}" for each in replicas if each.rss)
            print(
                f"{now - began:5.0f} s: {launches} launches, {sizes} MiB{', calm' * chaos.calm}", flush=True
            )
    return []


def keep_logs(replicas):
    LOGS.mkdir(parents=True, exist_ok=True)
    for number, replica in enumerate(replicas):
        shutil.copy(replica.controller.log, LOGS / f"usher-{number}.log")


if __name__ == "__main__":
    sys.exit(1 if asyncio.run(soak(parse())) else 0)
