"""200 Repositories on the stand-in for GitHub: what idle polls cost, and how soon a label counts."""

import argparse
import asyncio
import json
import random
import time
from collections import Counter

from bench._report import machine, report
from bench._stage import cpu_seconds, many, settle, writes_by_resource
from tests.rig import build
from tests.rig.api import ITEM
from tests.rig.control_plane import ControlPlane
from tests.rig.controller import Controller
from tests.rig.github import GitHub
from tests.rig.people import OnStandIn
from tests.rig.waiting import until

NAMESPACE = "default"
OPEN_ISSUES = 2000  # in the first repository
PULLS = 5  # of Usher's there, whose checks take turns


async def create(api, shops, every):
    # The seat is closed, so that the items stay queued.
    await api.create(build.pool("default", NAMESPACE, seats=build.seats(TC=0)))
    await api.create(build.manifest("Secret", "bot", NAMESPACE, stringData={"token": shops[0].server.token}))
    for _ in range(OPEN_ISSUES):
        shops[0].open_issue()
    for number in range(PULLS):
        shops[0].commit(branch := f"agent/fix-{number}", {"fix": branch})
        pull = {"url": shops[0].url, "number": shops[0].open_pull(branch), "branch": branch}
        item = await api.create(build.item(f"fix-{number}", NAMESPACE, repository={"name": "shop-0"}))
        await api.patch(item, status={"phase": "Succeeded", "attempt": 1, "pullRequest": pull})
    shops[0].settle()
    spec = {"secret": "bot", "pollEvery": f"{every}s", "followUps": {"failedChecks": 2, "reviews": 5}}
    spec["triggers"] = [{"label": "agent", "item": {"seat": "TC"}}]
    await many(
        len(shops), lambda n: api.create(build.repository(f"shop-{n}", NAMESPACE, url=shops[n].url, **spec))
    )


async def all_polled(api):
    async def waiting():
        statuses = (each.get("status", {}) for each in await api.list("Repository", NAMESPACE))
        return sum(all(it["reason"] != "Polled" for it in each.get("conditions", ())) for each in statuses)

    await until(waiting, lambda count: not count, what="the first polls", timeout=600)
    await settle(api)


async def idle(api, github, pid, every):
    await asyncio.sleep(every)  # a new leader's first polls list everything
    before = await writes_by_resource(api)
    cpu, start, asked = cpu_seconds(pid), time.monotonic(), len(github.calls)
    await asyncio.sleep(2 * every)
    share = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)
    calls, written = github.calls[asked:], await writes_by_resource(api) - before
    most, poll = 0, Counter()
    for call in calls:  # a poll begins with the listing of issues
        poll[call.repository] = 1 if call.path.endswith("/issues") else poll[call.repository] + 1
        most = max(most, poll[call.repository])
    fresh = sum(call.status != 304 for call in calls)
    report("Idle, most requests in a poll", str(most), "3", most <= 3)
    report("Idle, answers other than 304", f"{fresh} of {len(calls)}", "0", not fresh)
    figure = ", ".join(f"{count} of {resource}" for resource, count in written.items()) or "0"
    report(f"Idle, API writes in {2 * every} s", figure, "0", not written)
    report("Idle, share of a core", f"{share:.1%}", "5%", share < 0.05)


async def labelled(api, shops, every):
    """The labellings are spread over an interval, so that some have just missed a poll."""
    at, took = {}, {}

    async def label(number):
        await asyncio.sleep(random.uniform(0, every))
        shops[number].label(shops[number].open_issue(), "agent")
        at[f"shop-{number}"] = time.monotonic()

    labelling = asyncio.gather(*map(label, range(count := min(20, len(shops)))))
    async with asyncio.timeout(10 * every):
        async for _, item in api.watch(ITEM):
            if "closes" in (use := item["spec"]["repository"]) and not item["spec"]["suspend"]:
                took.setdefault(use["name"], time.monotonic() - at[use["name"]])
            if len(took) == count:
                break
    await labelling
    worst = max(took.values())
    report("Labelled until queued", f"{worst:.1f} s at worst, of {count}", f"{every} s", worst <= every)


async def main(count, every):
    machine()
    print(f"{count} Repositories, every {every} s. One has {OPEN_ISSUES:,} issues and {PULLS} pull requests")
    with GitHub() as github:
        shops = [OnStandIn(github, f"acme/shop-{number}") for number in range(count)]
        async with ControlPlane(controller_manager=False) as plane, plane.api() as api:
            await create(api, shops, every)
            controller = Controller(plane)
            try:
                await controller.start(f"--forge={json.dumps(github.entry)}")
                await all_polled(api)
                await idle(api, github, controller.process.pid, every)
                await labelled(api, shops, every)
            finally:
                controller.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make bench-triggers", description=__doc__)
    parser.add_argument("--repositories", type=int, default=200)
    parser.add_argument("--every", type=int, default=60, help="seconds between polls (60)")
    options = parser.parse_args()
    asyncio.run(main(options.repositories, options.every))
