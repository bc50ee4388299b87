"""1,000 Loops: how soon their items are queued when all are due at once, and what they cost while idle."""

import asyncio
import os
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from prometheus_client.parser import text_string_to_metric_families

from tests.rig import build
from tests.rig.api import ITEM
from tests.rig.control_plane import ControlPlane
from tests.rig.controller import Controller
from tests.rig.waiting import until

LOOPS = 1000
IDLE_SECONDS = 15
LEAD_SECONDS = 45  # from the first Loop's creation to the fire, at least
NAMESPACE = "default"


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def writes(api):
    """By the API server's own count, of everything that the controller could write but its Lease."""
    resources = {"loops", "seatrequests", "harnessqueueitems", "seatpools", "events", "jobs"}
    lines = (await api.request("GET", "/metrics")).splitlines()
    text = "\n".join(line for line in lines if line.startswith("apiserver_request_total"))
    return sum(
        sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
        if sample.labels["resource"] in resources and sample.labels["verb"] not in ("GET", "LIST", "WATCH")
    )


async def create(api, fire):
    item = {"seat": "TC", "input": "Say hello."}
    spec = {"schedule": f"{fire.minute} {fire.hour} * * *", "item": item}
    # The seat is closed, so that the items stay queued and all is quiet afterwards.
    await api.create(build.pool("default", NAMESPACE, seats=build.seats(TC=0)))
    manifests = (build.manifest("Loop", f"loop-{number}", NAMESPACE, spec=spec) for number in range(LOOPS))

    async def sender():
        for manifest in manifests:
            await api.create(manifest)

    await asyncio.gather(*(sender() for _ in range(8)))


async def settle(api):
    async def recent_writes():
        before = await writes(api)
        await asyncio.sleep(3)
        return await writes(api) - before

    await until(recent_writes, lambda count: count == 0, what="the writes to stop", timeout=300)


async def idle(api, pid):
    before, cpu, start = await writes(api), cpu_seconds(pid), time.monotonic()
    await asyncio.sleep(IDLE_SECONDS)
    share = (cpu_seconds(pid) - cpu) / (time.monotonic() - start)
    print(f"{LOOPS} idle Loops, API writes in {IDLE_SECONDS} s: {await writes(api) - before:.0f} (target: 0)")
    print(f"{LOOPS} idle Loops, share of a core: {share:.1%} (target: under 2%)")


async def burst(api, pid, fire):
    await asyncio.sleep(fire.timestamp() - time.time() - 1)
    cpu, queued = cpu_seconds(pid), set()
    async with asyncio.timeout(300):
        async for _, item in api.watch(ITEM):
            queued.add(item["metadata"]["name"])
            if len(queued) == LOOPS:
                break
    took, cpu = time.time() - fire.timestamp(), cpu_seconds(pid) - cpu
    print(f"{LOOPS} Loops due at once, all queued in: {took:.1f} s (target: 15 s), with {cpu:.1f} s of CPU")


async def main():
    async with ControlPlane(controller_manager=False) as plane, plane.api() as api:
        controller = Controller(plane)
        try:
            await controller.start()
            fire = (datetime.now(UTC) + timedelta(seconds=LEAD_SECONDS + 60)).replace(second=0, microsecond=0)
            await create(api, fire)
            if datetime.now(UTC) >= fire:
                sys.exit("The machine is too busy: the fire came before all Loops had been created.")
            await burst(api, controller.process.pid, fire)
            await settle(api)
            await idle(api, controller.process.pid)
            print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
        finally:
            controller.kill()


if __name__ == "__main__":
    asyncio.run(main())
