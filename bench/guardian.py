"""The guardian's speed: how long classifying takes, and how many log requests a patrol makes."""

import asyncio
import contextlib
import re
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

from aiohttp import web

from bench._report import machine, report
from tests.rig import build, logs
from tests.rig.control_plane import ControlPlane
from tests.rig.controller import Controller
from tests.rig.kubelet import Kubelet
from tests.rig.observer import Observer
from tests.rig.sandbox import Sandbox
from tests.rig.waiting import until
from usher.api.resources import Ref
from usher.guardian import health, proposals
from usher.guardian.health import Run
from usher.guardian.trail import Trail

CARDS = 10_000
RUNS = 10
PATROLS = 5


def classifying():
    """Seconds to classify and group cards of every class."""
    now = datetime.now(UTC)

    def card(n):
        progress = now - timedelta(minutes=n % 45)
        cause = f"{n % 700:016x}" if n % 7 == 0 else None
        trail = Trail(
            build.timestamp(progress), progress, timedelta(minutes=5), cause=cause, binary=n % 50 == 1
        )
        return Run(Ref("agents", f"run-{n}"), f"seat-{n % 20}", trail, node_silent=n % 50 == 2)

    cards = [card(n) for n in range(CARDS)]
    began = time.perf_counter()
    proposals.groups(health.classify(cards, [], timedelta(minutes=30), now), [])
    return time.perf_counter() - began


async def patrols(controller):
    """Once a run has stalled, each patrol ends by making or suppressing one proposal."""
    _, text = await controller.get("/metrics")
    return sum(map(float, re.findall(r"^usher_proposals_total\S+ (\S+)", text, re.MULTILINE)))


@contextlib.asynccontextmanager
async def serving_logs(plane, api, controller):
    """Answer the API server as the node would. Yields the requests so far, by patrol and Pod."""
    asked, began = Counter(), build.timestamp()

    async def log(request):
        pod, query = request.match_info["pod"], request.query
        asked[await patrols(controller), pod] += 1
        if pod.startswith("quiet"):
            return web.Response(text=f"{began} thinking\n")
        # The worst case: more than one request may read.
        line = f"{datetime.now(UTC):%FT%T.%f}Z {'x' * 100}\n"
        return web.Response(text=(line * int(query.get("tailLines", 10_000)))[: int(query["limitBytes"])])

    async with logs.serving(plane, api, log):
        yield asked


async def log_requests(plane, controller):
    """The most requests for one run's log in one patrol."""
    await plane.start()
    async with (
        plane.api() as api,
        Kubelet(api) as kubelet,
        Observer(api) as observer,
        Sandbox(api, kubelet, observer) as queue,
        serving_logs(plane, api, controller) as asked,
    ):
        await controller.start("--patrol-interval=1s")
        await queue.pool(guardian={"stallAfter": "5s"})
        await queue.add("quiet", *(f"loud-{n}" for n in range(RUNS - 1)))
        await queue.status("quiet", health="Stalled")
        await controller.reports("usher_running_attempts", RUNS - 1, health="Healthy")
        await until(lambda: patrols(controller), lambda ended: ended > PATROLS, what=f"{PATROLS} patrols")
        return max(count for (patrol, _), count in asked.items() if patrol)


def main():
    machine()
    seconds = classifying()
    report(f"Classifying {CARDS:,} cards", f"{seconds:.3f} s", "1 s", seconds < 1)
    plane = ControlPlane()
    controller = Controller(plane)
    try:
        most = asyncio.run(log_requests(plane, controller))
    finally:
        controller.kill()
        plane.close()
    report("Log requests per run and patrol", f"{most} at worst", "2", most <= 2)


if __name__ == "__main__":
    main()
