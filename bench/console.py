"""The console among a month of finished items and a backlog, as a real browser and the API server see it."""

import argparse
import asyncio
import re
import statistics
import time
from pathlib import Path

import aiohttp

from bench import listing
from bench._report import machine, report
from bench._stage import NAMESPACE, cpu_seconds, many
from tests.rig import build, morning
from tests.rig.console import Console, chromium, tab
from tests.rig.control_plane import ControlPlane

ROUNDS = 9
SEATS = [f"s{number}" for number in range(30)]
PAGES = {
    "Now": "/",
    "Work": "/work",
    "Work, a search": "/work?q=flaky+login",
    "Work, a later page": "/work?group=Finished&page=20",
    "A finished item": f"/work/{NAMESPACE}/task-00001",
    "A waiting item, with its forecast": f"/work/{NAMESPACE}/waiting-00001",
    "Loops": "/loops",
}
_WATCHES = re.compile(r'^apiserver_longrunning_requests\{.*verb="WATCH".* (\d+)$', re.MULTILINE)
_SHOWN = """(name) => new Promise((done) => {
  const look = () => document.querySelector("main").textContent.includes(name) && done();
  new MutationObserver(look).observe(document.body, { childList: true, subtree: true });
  look();
})"""


async def fill(api, count):
    """A third of them wait."""

    async def add(number):
        seat = SEATS[number % len(SEATS)]
        await api.create(build.item(f"waiting-{number:05}", NAMESPACE, seat=seat, input=listing.PROMPT))

    await morning.lease(api)
    seats, stagger = build.seats(**dict.fromkeys(SEATS, 4)), {"stagger": "30s"}  # the slowest to forecast
    await api.create(build.pool("default", NAMESPACE, seats=seats, launch=stagger))
    await listing.fill(api, count - count // 3)
    await many(count // 3, add)


async def change(api):
    """So that no page is served from what an earlier one worked out."""
    await api.patch(build.item("waiting-00000", NAMESPACE), spec={"card": f"card-{time.time_ns()}"})


async def pages(api, console):
    async with aiohttp.ClientSession(
        cookie_jar=aiohttp.CookieJar(unsafe=True), raise_for_status=True
    ) as http:
        await http.get(console.address)
        for name, path in PAGES.items():
            seconds, before = [], cpu_seconds(console.process.pid)
            for _ in range(ROUNDS):
                await change(api)
                began = time.perf_counter()
                await (await http.get(console.root + path)).read()
                seconds.append(time.perf_counter() - began)
            work = (cpu_seconds(console.process.pid) - before) * 1000 / ROUNDS
            report(
                name, f"{spread(seconds)}; {work:.0f} ms of CPU", "200 ms", statistics.median(seconds) <= 0.2
            )


def spread(seconds):
    return f"{statistics.median(seconds) * 1000:.0f} ms, at worst {max(seconds) * 1000:.0f} ms"


async def in_a_browser(api, console, page):
    loads, delays = [], []
    for number in range(ROUNDS):
        await page.goto(console.at("/work"))
        loads.append(
            await page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000
        )
        await asyncio.sleep(0.3 * number / ROUNDS)  # at any point between two of the page's questions
        began = time.perf_counter()
        await api.create(build.item(name := f"a-new-one-{ROUNDS - number}", NAMESPACE))
        await page.evaluate(_SHOWN, name)
        delays.append(time.perf_counter() - began)
    report("Chromium loads Work", spread(loads))
    report("A new item shows there", spread(delays), "1 s", max(delays) <= 1)


async def watches(api):
    """Watches end and reopen, so the most of several looks."""
    counts = []
    for _ in range(5):
        counts.append(sum(map(int, _WATCHES.findall(await api.request("GET", "/metrics")))))
        await asyncio.sleep(0.2)
    return max(counts)


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def main(count):
    machine()
    async with ControlPlane(controller_manager=False, stock=True) as plane, plane.api() as api:
        await fill(api, count)
        others, began = await watches(api), time.perf_counter()
        async with Console(plane, forked=False) as console:
            print(f"Among {count:,} items, the median of {ROUNDS}:")
            report("The console starts", f"{time.perf_counter() - began:.1f} s")
            await pages(api, console)
            async with chromium() as browser, tab(browser) as page:
                await in_a_browser(api, console, page)
                one = await watches(api) - others
                for path in [*PAGES.values(), "/inbox", "/disks"]:
                    await (await page.context.new_page()).goto(console.at(path))
                ten = await watches(api) - others
                report("Watches with ten tabs", f"{ten}, and {one} with one tab", "no more", ten <= one)
                await api.create(build.item("among-ten-tabs", NAMESPACE))
                await asyncio.wait_for(page.evaluate(_SHOWN, "among-ten-tabs"), 60)  # none is starved
            peak = peak_memory(console.process.pid)
            report("Peak memory", f"{peak:.0f} MiB", "192 MiB", peak < 192)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=15_000)
    asyncio.run(main(parser.parse_args().items))
