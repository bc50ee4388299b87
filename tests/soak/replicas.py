"""A controller behind a proxy of its own, restarted as a Deployment would restart it."""

import asyncio
import re
import time
from collections import Counter
from pathlib import Path

import aiohttp

from tests.rig.background import Background
from tests.rig.controller import Controller

FLAGS = ("--watch-timeout=10s", "--job-ttl=1s", "--retry-backoff=1s")


class Replica(Background):
    def __init__(self, plane, proxy, *flags, lease):
        self.controller, self.proxy, self.lease = Controller(plane), proxy, lease
        self._flags = (*flags, f"--lease-duration={lease}s")
        self.exit_codes = Counter()
        self.peak_rss = 0  # KiB
        self.rss = []  # of the present process: when, and MiB

    async def run(self):
        try:
            while True:
                self.controller.spawn(*FLAGS, *self._flags, via=self.proxy)
                self.rss = []
                while self.controller.running:
                    self._measure()
                    await asyncio.sleep(0.5)
                self.exit_codes[self.controller.process.exit_code] += 1
        finally:
            self.controller.kill()

    async def leads(self, patience=1):
        """By its own account. One that is paused or dead does not."""
        try:
            async with asyncio.timeout(patience):
                _, metrics = await self.controller.get("/metrics")
        except (TimeoutError, ChildProcessError, aiohttp.ClientError):
            return False
        return "\nusher_leader 1" in metrics

    def _measure(self):
        status = Path(f"/proc/{self.controller.process.pid}/status").read_text()
        if found := re.search(r"VmHWM:\s*(\d+)", status):  # A dying process has none.
            self.peak_rss = max(self.peak_rss, int(found[1]))
        if found := re.search(r"VmRSS:\s*(\d+)", status):
            self.rss.append((time.monotonic(), int(found[1]) / 1024))
