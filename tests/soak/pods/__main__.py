"""The chart on real nodes under random faults, until both --runs and --minutes have been reached."""

import argparse
import asyncio
import contextlib
import random
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from tests.e2e.cluster import REPO
from tests.rig.api import Api
from tests.rig.observer import MARKERS, Observer
from tests.soak.pods import promises
from tests.soak.pods.chaos import KINDS, PATIENCE, Chaos
from tests.soak.pods.site import NAMESPACE, Site
from tests.soak.pods.work import LIMIT, Work
from tests.soak.report import show, tally
from tests.soak.watches import SharedWatches

# Few enough that a clone and a list of pull requests stay cheap.
RUNS_TO_A_REPOSITORY = 40


def parse():
    parser = argparse.ArgumentParser(prog="make soak-pods", description=__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=100, help="the least attempts that are launched under faults (100)")
    add("--minutes", type=float, default=4, help="the least time under faults (4)")
    add("--seed", type=int, default=random.randrange(10**6), help="fixes the choices, but not the timing")
    add("--pause", type=float, default=10, help="mean seconds between two faults of one lane (10)")
    add("--checkpoint-every", type=int, default=5, help="seconds. With 0 the soak must find files lost (5)")
    add("--push", type=float, default=15, help="seconds for usher-delivery to start and to push (15)")
    add("--evidence", type=Path, default=REPO / ".local/soak-pods", help="gets a folder for each soak")
    return parser.parse_args()


def main(options):
    evidence = options.evidence.resolve() / f"{time.strftime('%Y%m%d-%H%M%S')}-{options.seed}"
    evidence.mkdir(parents=True)
    print(f"Seed {options.seed}. The evidence goes to {evidence}. Starting a cluster.", flush=True)
    with Site.started(evidence) as site, (evidence / "faults.log").open("w") as diary:
        site.install(options.runs // RUNS_TO_A_REPOSITORY + 1, options.checkpoint_every)
        promises.set_traps(site)
        began, may_lose = time.monotonic(), options.checkpoint_every + options.push
        with site.cluster.proxy() as address:
            work, chaos, replay, violations = asyncio.run(soak(site, address, diary, may_lose, options))
        seconds = time.monotonic() - began

        print("Emptying the disks, and looking for every file.", flush=True)
        site.start_forge()  # in case a fault was cut short
        try:
            promises.empty_the_disks(site)
        except AssertionError as error:
            violations.append(str(error))
        site.hold_logs()
        checks = promises.Promises(site, work, replay, chaos, may_lose)
        violations += checks.violations()
        violations += [f"No fault of this kind happened: {kind}." for kind in KINDS if not chaos.faults[kind]]
        statuses, verdicts = work.statuses.values(), checks.verdicts
        rows = {
            "Runs": f"{replay.total} in {seconds:.0f} s, at most {replay.peak[NAMESPACE]} of {LIMIT} at once",
            "Items": tally(Counter(each.get("reason") for each in statuses)),
            "Attempts": tally(Counter(it["reason"] for each in statuses for it in each.get("history", ()))),
            "Waits": tally(work.waits),
            "Budget": f"used up, and raised, {len(work.budgets) - 1} times",
            "Faults": tally(chaos.faults),
            "Files": tally(sum((each.places for each in verdicts.values()), Counter())),
            "Longest loss": f"{verdicts['Ephemeral'].longest_loss:.1f} s of work with a killed node or "
            f"kubelet, with a checkpoint every {options.checkpoint_every} s and {options.push:.0f} s to "
            "start and push",
        }
        show(rows, violations)
        (evidence / "violations.log").write_text("".join(f"{each}\n" for each in violations))
        return violations


async def soak(site, address, diary, may_lose, options):
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        api = await enter(SharedWatches(await enter(Api(f"http://{address}", None, ""))))
        await keep_off_the_nodes(api)
        observer = await enter(Observer(api))
        work = await enter(Work(api, site.shops, seed=options.seed))
        chaos = Chaos(api, site, work, diary, seed=options.seed, pause=options.pause, may_lose=may_lose)
        faults = asyncio.create_task(chaos.run())
        began = moved = shown = time.monotonic()
        progress, violations = None, []
        while not faults.done() or work.open:
            await asyncio.sleep(2)
            site.hold_logs()
            replay, now = await observer.replay(), time.monotonic()
            ended = len(work.statuses) - len(work.open)
            is_enough = replay.total >= options.runs and now - began >= options.minutes * 60
            if is_enough or replay.violations or faults.done():
                chaos.stopped.set()
                work.feeding = False
            if progress != ended:
                progress, moved = ended, now
            if now - moved > PATIENCE:
                violations.append(f"No item ended for {PATIENCE} seconds.")
                break
            if now - shown > 30:
                shown, counts = (
                    now,
                    f"{replay.total} runs, {ended} items ended, {chaos.faults.total()} faults",
                )
                print(f"{now - began:5.0f} s: {counts}", flush=True)
        faults.cancel()
        try:
            await faults
        except* asyncio.CancelledError:
            pass
        except* Exception as errors:  # What has happened so far is still worth judging.
            violations += [f"A fault did not run its course: {each!r:.500}" for each in errors.exceptions]
        return work, chaos, await observer.replay(), violations


async def keep_off_the_nodes(api):
    """The observer's own Pod has no real image."""
    (pod,) = (each for each in MARKERS if each["kind"] == "Pod")
    await api.create(pod | {"spec": pod["spec"] | {"schedulingGates": [{"name": "usher.dev/never"}]}})


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the cluster is taken down
    sys.exit(1 if main(parse()) else 0)
