"""A queue on an API server of its own, seen from outside.

There are no nodes. A run starts when its Job is released, and ends when the stage marks that Job complete.
"""

import asyncio
import contextlib
import re
import signal
import time
from collections import Counter, defaultdict, deque
from pathlib import Path

import psutil

from tests.rig import build
from tests.rig.api import ITEM
from tests.rig.control_plane import ControlPlane
from tests.rig.process import Process, environment
from tests.rig.waiting import until

NAMESPACE = "default"
TEMPLATE = build.template(resources={"requests": {"cpu": "1"}})
_PATIENCE = 1800
_WRITES = re.compile(
    r'^apiserver_request_total\{.*,resource="(?!leases)(\w*)".*verb="(?!GET|LIST|WATCH).* (.+)', re.M
)


class Stage:
    """Subclasses say how their queue is set up, started and given work."""

    def __init__(self, plane, api, seats, cap):
        self.plane, self.api, self.cap = plane, api, cap
        self.seats = [f"s{number}" for number in range(seats)]
        self.slots = seats * cap
        self.most_in_a_seat = 0
        self.process = None
        self.running = deque()  # oldest first
        self._starts, self._in_seat = asyncio.Queue(), Counter()
        self._own_writes = self._submitted = 0

    @classmethod
    @contextlib.asynccontextmanager
    async def up(cls, seats=30, cap=4):
        """Yields once one run has come and gone, so that nothing is measured cold."""
        async with ControlPlane(controller_manager=False, stock=True) as plane, plane.api() as api:
            stage = cls(plane, api, seats, cap)
            watching = asyncio.create_task(stage._watch())
            try:
                await stage.configure()
                stage.start()
                await stage.submit()
                await stage.finish(await stage.next_start())
                await stage.settle()
                yield stage
            finally:
                watching.cancel()
                if stage.process:
                    stage.process.kill()

    def start(self):
        env = environment(self.plane.kubeconfig())
        self.process = Process(*self.command(), log=self.plane.dir / "queue.log", env=env)

    async def stop(self):
        async def exited():
            return self.process.exit_code is not None

        self.process.signal(signal.SIGTERM)
        await until(exited, what="the queue to exit")

    async def submit(self, **spec):
        """The seats take turns."""
        seat = self.seats[self._submitted % len(self.seats)]
        self._submitted += 1
        await self.create(self.work(f"{seat}-{self._submitted}", seat, **spec))

    async def create(self, manifest):
        self._own_writes += 1
        await self.api.create(manifest)

    async def next_start(self):
        for _ in range(_PATIENCE):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    return await self._starts.get()
            self.process.check_alive()
        raise TimeoutError(f"Nothing has started for {_PATIENCE} s.")

    async def finish(self, job):
        now = build.timestamp()
        ends = [{"type": each, "status": "True"} for each in ("SuccessCriteriaMet", "Complete")]
        self._own_writes += 1
        self._in_seat[_seat(job)] -= 1
        await self.api.patch(
            job, status={"startTime": now, "completionTime": now, "succeeded": 1, "conditions": ends}
        )

    async def writes(self):
        return await writes(self.api) - self._own_writes

    async def settle(self):
        await settle(self.api)

    def memory(self, peak=False):
        """Resident, in MiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s+(\d+)", status)[1]) / 1024

    def cpu_seconds(self):
        return cpu_seconds(self.process.pid)

    async def time_to_start(self, cause):
        """Await `cause`, and return the run that starts and the seconds that all this took."""
        await asyncio.sleep(0.1)  # for what the last run set off
        began = time.perf_counter()
        await cause
        return await self.next_start(), time.perf_counter() - began

    async def fill(self, count):
        """Submit these, of which the first take the slots."""
        await many(count, lambda _: self.submit())
        await self._take_slots()
        await self.settle()

    async def hand_overs(self, count):
        """End the oldest run and time the next one's start, `count` times."""
        seconds = []
        for _ in range(count):
            job, took = await self.time_to_start(self.finish(self.running.popleft()))
            self.running.append(job)
            seconds.append(took)
        return seconds

    async def restart(self):
        """Free a slot while the queue is down, and return the seconds from its start to the next run's."""
        await self.stop()
        await self.finish(self.running.popleft())
        began = time.perf_counter()
        self.start()
        self.running.append(await self.next_start())
        return time.perf_counter() - began

    async def drain(self, runs):
        """End each run as it starts, and return the runs per second."""
        began = time.perf_counter()
        async with asyncio.TaskGroup() as ends:
            for _ in range(runs):
                job = self.running.popleft() if self.running else await self.next_start()
                ends.create_task(self.finish(job))
        await self._take_slots()
        return runs / (time.perf_counter() - began)

    async def _take_slots(self):
        while len(self.running) < self.slots:
            self.running.append(await self.next_start())

    async def _watch(self):
        started = set()
        async for jobs in self.api.batches("Job", labelSelector="!stranger"):
            for job in jobs:
                if not job["spec"].get("suspend") and job["metadata"]["uid"] not in started:
                    started.add(job["metadata"]["uid"])
                    self._in_seat[_seat(job)] += 1
                    self.most_in_a_seat = max(self.most_in_a_seat, self._in_seat[_seat(job)])
                    self._starts.put_nowait({"kind": "Job", "metadata": job["metadata"]})


class Floor(Stage):
    async def configure(self):
        pass

    def command(self):
        return "python", "-m", "bench._floor", *self.plane.credentials(), str(self.cap)

    def work(self, name, seat):
        template = {"spec": TEMPLATE["spec"] | {"restartPolicy": "Never"}}
        return build.manifest("Job", name, NAMESPACE, spec={"suspend": True, "template": template})


class Usher(Stage):
    async def configure(self):
        self.pool = build.pool(
            "default",
            NAMESPACE,
            limit=2 * self.slots,
            seats=build.seats(**dict.fromkeys(self.seats, self.cap)),
        )
        await self.create(self.pool)

    def command(self):
        return "usher", "controller"

    def work(self, name, seat, **spec):
        # No Pod ever starts here, so by default a run would fail after ten minutes.
        spec = {"seat": seat, "template": TEMPLATE, "startDeadline": "3h"} | spec
        return build.manifest(ITEM, name, NAMESPACE, spec=spec)


async def writes_by_resource(api):
    """By the API server's own count, and without Leases."""
    counts = Counter()
    for resource, count in _WRITES.findall(await api.request("GET", "/metrics")):
        counts[resource] += int(float(count))
    return counts


async def writes(api):
    return (await writes_by_resource(api)).total()


async def settle(api):
    async def recent_writes():
        before = await writes(api)
        await asyncio.sleep(2)
        return await writes(api) - before

    await until(recent_writes, lambda count: not count, what="the writes to stop", timeout=_PATIENCE)


def cpu_seconds(pid):
    used = psutil.Process(pid).cpu_times()
    return used.user + used.system


async def many(count, action, at_once=8):
    """Await `action(number)` `count` times."""
    numbers = iter(range(count))

    async def worker():
        for number in numbers:
            await action(number)

    await asyncio.gather(*(worker() for _ in range(at_once)))


async def in_turns(stages, turns, measure):
    """Each stage's samples. One comes to rest before the other begins."""
    samples = defaultdict(list)
    for stage in stages * turns:
        samples[stage] += await measure(stage)
        await stage.settle()
    return [samples[stage] for stage in stages]


def _seat(job):
    return job["metadata"]["name"].partition("-")[0]
