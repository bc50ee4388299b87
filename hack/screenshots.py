"""Photographs the real console, on an API server of its own that holds a made-up night's work."""

import argparse
import asyncio
from itertools import product
from pathlib import Path

from playwright.async_api import expect

from tests.rig import morning
from tests.rig.console import DESK, PHONE, Console, chromium, tab
from tests.rig.control_plane import ControlPlane
from tests.rig.process import REPO

_EMPTY = "now", "work", "loops", "inbox", "disks"


async def every_look(page, folder, name, whole=True):
    for (width, size), theme in product({"desk": DESK, "phone": PHONE}.items(), ("light", "dark")):
        await page.set_viewport_size(size)
        await page.emulate_media(color_scheme=theme)
        await page.screenshot(path=folder / f"{name}-{width}-{theme}.png", full_page=whole)


async def every_page(page, console, folder, state, names):
    for name in names:
        await page.goto(console.at(morning.PAGES[name]))
        await expect(page.get_by_text("Reading…")).to_have_count(0)
        if name == "running":
            await expect(page.locator(".log")).to_contain_text("212 passed")
        await every_look(page, folder, f"{state}-{name}")


async def a_refused_form(page, folder):
    await page.get_by_role("button", name="New item").click()
    await page.get_by_label("Task", exact=True).fill("Add a test for refunds of gift cards.")
    await page.get_by_text("More", exact=True).click()
    await page.get_by_label("Cost cap").fill("two")
    await page.get_by_role("button", name="Submit").click()
    await expect(page.get_by_text("is not an amount")).to_be_visible()
    await every_look(page, folder, "form", whole=False)


async def main(folder):
    async with (
        ControlPlane(controller_manager=False) as plane,
        plane.api() as api,
        chromium() as browser,
        tab(browser) as page,
    ):
        await morning.lease(api)
        if folder:
            async with Console(plane) as console:
                await every_page(page, console, folder, "empty", _EMPTY)
        async with morning.scene(plane, api), Console(plane, "-n", morning.NAMESPACE) as console:
            if folder:
                await every_page(page, console, folder, "full", morning.PAGES)
                await a_refused_form(page, folder)
                return
            async with tab(browser, device_scale_factor=1.25) as sharper:
                await sharper.goto(console.address)
                above = DESK | {
                    "x": 0,
                    "y": 0,
                    "height": (await sharper.locator("#finished").bounding_box())["y"],
                }
                await sharper.screenshot(path=REPO / "docs/images/console.png", clip=above)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all", type=Path, metavar="DIR", help="every page in every look, not the README's")
    asyncio.run(main(parser.parse_args().all))
