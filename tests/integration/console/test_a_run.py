"""The console beside a real controller."""

import signal

from playwright.async_api import expect

from tests.rig import build
from tests.rig.console import Console, chromium, kubeconfig_as, tab
from tests.rig.waiting import until


async def lead_of(plane, name):
    """A user who sees this namespace, and nothing that other tests have left in theirs."""

    async def allowed():
        asks = ("create", "harnessqueueitems", "-n", name), ("watch", "seatpools")
        return all(plane.run_kubectl("auth", "can-i", *each, f"--as={name}").returncode == 0 for each in asks)

    plane.kubectl("create", "clusterrole", name, "--verb=get,list,watch", "--resource=seatpools,freezes")
    plane.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}", f"--user={name}")
    plane.kubectl("create", "rolebinding", name, "--clusterrole=cluster-admin", f"--user={name}", "-n", name)
    await until(allowed, what="the roles to apply")
    return kubeconfig_as(plane, name, name)


async def test_an_item_is_followed_from_its_wait_to_its_end(plane, queue, logs):
    async def exit_code():
        return console.process.exit_code

    await queue.pool(seats=build.seats(TC=1))
    await queue.add("first")
    await queue.runs("first")
    lead = await lead_of(plane, queue.name)
    async with Console(plane, kubeconfig=lead) as console, chromium() as browser, tab(browser) as page:
        await page.goto(console.address)
        await page.get_by_role("button", name="New item").click()
        await page.get_by_label("Task", exact=True).fill("Say hello.")
        # Other tests' pools may still be there, and then the form offers a choice.
        await page.locator("dialog form").evaluate(
            "(form, name) => { form.pool.value = name; form.seat.value = 'TC';"
            " form.profile.value = 'default' }",
            queue.name,
        )
        await page.get_by_role("button", name="Submit").click()
        await page.get_by_role("link", name="Open it").click()
        await expect(page.locator("#wait")).to_contain_text("It waits for first.")
        queue.adopt(name := await page.locator("h1").inner_text())

        await queue.finish("first")
        logs.print(await queue.running_pod(name), "Hello.")
        await expect(page.locator(".log")).to_contain_text("Hello.")
        await queue.finish(name, message="All done.")
        await expect(page.locator("#verdict")).to_contain_text("Succeeded")
        await expect(page.locator("#result")).to_contain_text("All done.")

        console.process.signal(signal.SIGINT)
        assert await until(exit_code, what="the console to stop") == 130
