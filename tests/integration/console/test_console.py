"""The console in a real browser. The tests share a cluster with no controller, and each adds its own."""

import asyncio
import json
import re
import subprocess
from urllib.parse import urlencode

import aiohttp
import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from tests.rig import build, morning, night
from tests.rig.api import ITEM
from tests.rig.console import DESK, PHONE, Console, accessibility_faults, chromium, kubeconfig_as, tab
from tests.rig.control_plane import ControlPlane
from tests.rig.kubelet import Kubelet
from tests.rig.morning import NAMESPACE, put
from tests.rig.process import REPO, binary, environment
from tests.rig.proxy import Proxy, Stage, drop
from tests.rig.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")

HTML = '<img src=x onerror="document.title=1"><a href="javascript:void(0)">x</a>'


@shared
async def plane():
    async with ControlPlane(controller_manager=False) as plane:
        yield plane


@shared
async def api(plane):
    async with plane.api() as api:
        yield api


@shared
async def logs(plane, api):
    async with morning.scene(plane, api) as logs:
        yield logs


@shared
async def console(plane, logs):
    async with Console(plane, "-n", NAMESPACE) as console:
        yield console


@shared
async def browser():
    async with chromium() as browser:
        yield browser


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser, console):
    async with tab(browser) as page:
        yield page


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def confirm(page, verb, result):
    await button(page.get_by_role("dialog"), verb).click()
    await expect(page.locator("#results")).to_contain_text(result)
    await expect(page.get_by_role("dialog")).to_have_count(0)


async def post(page, path, form):
    send = "([path, form]) => fetch(path, {method: 'POST', body: new URLSearchParams(form)})"
    return await page.evaluate(send + ".then((reply) => reply.text())", [path, form])


async def spec_of(api, name):
    return (await api.get(build.item(name, NAMESPACE)))["spec"]


async def named(api, start, namespace=NAMESPACE):
    return [each for each in await api.list(ITEM, namespace) if each["metadata"]["name"].startswith(start)]


async def running(api, name, **spec):
    await Kubelet(api).start(pod := await api.create(build.pod(name, NAMESPACE)))
    await put(api, build.item(name, NAMESPACE, **spec), morning.under_way(name))
    return pod


async def faults_in_both_themes(page):
    """Only their colours differ."""
    await page.emulate_media(color_scheme="light")
    found = await accessibility_faults(page)
    await page.emulate_media(color_scheme="dark")
    return found + await accessibility_faults(page, ["color-contrast", "link-in-text-block"])


async def resize(page, size):
    """The page may hear of it later than the browser does."""
    await page.set_viewport_size(size)
    await until(lambda: page.evaluate("innerWidth"), lambda seen: seen == size["width"], what="the new width")


async def fits_a_phone(page):
    await resize(page, PHONE)
    width = await page.evaluate("document.documentElement.scrollWidth")
    await resize(page, DESK)
    return width <= PHONE["width"]


# What is shown


async def test_every_page_is_accessible_in_both_themes_and_fits_a_phone(page, console):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for name, path in morning.PAGES.items():
        # Without the items of other tests, since the checker's time grows with the page.
        reply = await page.goto(console.at(path + "?repository=shop" * (name == "work")))
        if name == "running":  # or the log would be checked only if it came in time
            await expect(page.locator(".log")).to_contain_text("212 passed")
        found = reply.status, await faults_in_both_themes(page), await fits_a_phone(page)
        assert found == (200, [], True), name
    await button(page, "New item").click()
    await button(page, "Submit").click()
    await expect(page.get_by_text("Say what the agent should do.")).to_be_visible()
    assert await faults_in_both_themes(page) == []
    assert all(each.startswith(console.root) for each in asked)


async def test_the_pages_agree_with_the_cli(page, console, plane):
    async def usher(*args):
        command = [binary("usher"), *args, "-n", NAMESPACE, "-o", "json"]
        env = environment(plane.kubeconfig())
        return json.loads(await asyncio.to_thread(subprocess.check_output, command, env=env))

    listed, told = await asyncio.gather(usher("list", "--repo", "shop"), usher("why", "export-orders-as-csv"))

    await page.goto(console.at("/work"))
    await page.get_by_label("Repository").select_option("shop")
    await expect(page).to_have_url(f"{console.root}/work?repository=shop")
    await expect(page.locator("td.what a")).to_have_text([row["name"] for row in listed["items"]])

    await page.get_by_role("link", name="export-orders-as-csv").click()
    (shut,) = (each for each in told["gates"] if not each["open"])
    for words in shut["detail"], told["advice"], f"Position {told['position']} in the pool":
        await expect(page.locator("#wait")).to_contain_text(words)
    assert sorted(await page.locator("#holders a").all_inner_texts()) == sorted(
        each["name"].partition("/")[2] for each in told["holders"]
    )


async def test_html_control_codes_and_script_links_stay_text(page, console, api, logs):
    words = f"{HTML}\x1b[31m\u202e"
    shown = f"{HTML}\\x1b[31m\\u202e"
    status = night.failed(
        result=words, pullRequest={"url": "javascript:void(0)", "number": 1, "branch": HTML}
    )
    await put(api, build.item("odd", NAMESPACE, input=words, card=HTML), status | {"message": words})
    await api.create(build.request("odd", NAMESPACE, text=words))
    logs.print(await running(api, "odd-log"), f"\x1b[31m{HTML}\x1b[0m\x1b]0;title\x07")

    for path, place, expected in (
        ("/work?" + urlencode({"q": HTML}), "td.what", shown),
        (f"/work/{NAMESPACE}/odd", "#verdict, #result, #task", shown),
        (f"/work/{NAMESPACE}/odd-log", ".log", f"{HTML}\\x1b]0;title\\x07"),
        ("/inbox", f"[id='request-{NAMESPACE}/odd']", shown),
    ):
        await page.goto(console.at(path))
        await expect(page.locator(place)).to_contain_text([expected] * (place.count(",") + 1))
        await expect(page.locator("main img, a[href^='javascript']")).to_have_count(0)
    await button(page, "Answer odd").click()
    await expect(page.get_by_role("dialog")).to_contain_text(shown)


async def test_a_long_list_is_paged_and_only_the_end_of_a_100_mb_log_is_read(page, console, api, logs):
    await api.create(build.manifest("Namespace", "many"))
    await asyncio.gather(*(api.create(build.item(f"n-{number}", "many")) for number in range(105)))
    await page.goto(console.at("/work?namespace=many&group=Waiting"))
    await expect(page.locator(".pager")).to_contain_text("100 of 105")
    await expect(page.locator("tbody tr")).to_have_count(100)
    await page.get_by_role("link", name="Next").click()
    await expect(page.locator("tbody tr")).to_have_count(5)
    await api.delete_all(ITEM, "many")
    await expect(page.get_by_text("No item matches")).to_be_visible()

    pod = await running(api, "talkative")
    logs.print(pod, *["x" * 1000] * 100_000, "the end so far")
    await page.goto(console.at(f"/work/{NAMESPACE}/talkative"))
    await expect(page.locator(".log")).to_contain_text("the end so far")
    logs.print(pod, "and one more line")
    await expect(page.locator(".log")).to_contain_text("the end so far\nand one more line")
    assert len(await page.locator(".log").text_content()) <= 3 * 300_000
    await expect(page.get_by_text("Only its end")).to_be_visible()
    assert {query.get("tailLines") for query in logs.requests["talkative"]} == {"2000"}
    logs.lose(pod)


async def test_a_log_is_downloaded_whole_if_there_is_one_and_a_command_is_copied_whole(page, console):
    await page.goto(console.at(morning.PAGES["failed"]))
    await expect(page.get_by_text("No log of attempt 2 is kept")).to_be_visible()
    await expect(page.get_by_role("link", name="Download")).to_have_count(0)
    await page.locator("#commands code").first.select_text()
    copied = await page.evaluate("getSelection().toString()")
    assert copied.strip() == f"usher logs upgrade-payment-sdk --attempt 2 -n {NAMESPACE}"

    await page.goto(console.at(morning.PAGES["running"]))
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download").click()
    assert (await (await download.value).path()).read_text() == morning.LOG + "\n"


async def test_an_update_leaves_alone_what_is_typed_focused_selected_or_opened(page, console, api):
    async def update(name):
        await api.create(build.item(name, NAMESPACE))
        await expect(page.locator(f"[id='item-{NAMESPACE}/{name}']")).to_be_attached()

    await page.goto(console.at("/work"))
    await page.get_by_role("searchbox").press_sequentially("typing-")
    await update("typing-z")
    await expect(page.get_by_role("searchbox")).to_be_focused()
    await expect(page.get_by_role("searchbox")).to_have_value("typing-")

    await page.get_by_role("link", name="typing-z").select_text()
    await update("typing-y")
    assert await page.evaluate("getSelection().toString()") == "typing-z"

    await button(page, "New item").click()
    await page.get_by_label("Task", exact=True).fill("Half a thought")
    await update("typing-x")
    await expect(page.get_by_label("Task", exact=True)).to_be_focused()
    await page.keyboard.press("Escape")
    await button(page, "New item").click()
    await expect(page.get_by_label("Task", exact=True)).to_have_value("Half a thought")

    await page.goto(console.at("/disks"))
    await page.get_by_text("What it holds").click()
    await api.create(build.reclaim("typing", NAMESPACE, node="node-3", path="/tmp/typing", kind="Tmp"))
    await expect(page.get_by_text("/tmp/typing")).to_be_visible()
    await expect(page.get_by_text("2 commits on agent/sdk-9")).to_be_visible()


# What is done


async def test_a_refused_form_keeps_its_text_and_two_clicks_queue_one_item(page, console, api):
    await page.goto(console.address)
    await button(page, "New item").click()
    task = page.get_by_label("Task", exact=True)
    await task.fill("Twice over\n  with $(HOME) and ünïcode")
    await page.get_by_role("dialog").get_by_text("More", exact=True).click()
    for label, typed, why in (
        ("Cost cap", "two", "is not an amount"),
        ("Name", "Not A Name", "metadata.name: Invalid value"),  # the API server's own words
        ("Name", "gift-cards", "already exists"),
    ):
        await (field := page.get_by_label(label, exact=True)).fill(typed)
        await button(page, "Submit").click()
        await expect(field).to_have_accessible_description(re.compile(why))
        await expect(field).to_have_value(typed)
        await field.clear()
    await page.get_by_label("Repository").select_option("web")

    async with page.expect_request("**/do/submit") as sent:
        await button(page, "Submit").dblclick()
    await expect(page.locator("#results")).to_contain_text("queued")
    assert "queued." in await post(page, "do/submit", (await sent.value).post_data)

    (item,) = await named(api, "twice-over")
    assert item["spec"]["input"] == "Twice over\n  with $(HOME) and ünïcode"
    assert (item["spec"]["seat"], item["spec"]["repository"]["name"]) == ("features", "web")


async def test_an_item_is_resumed_moved_and_cancelled_with_only_a_keyboard(page, console, api):
    async def activate(name):
        while not await button(page, name).evaluate("(button) => button === document.activeElement"):
            await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")

    async def done(words):
        await expect(page.locator("#results")).to_contain_text(words)

    await api.create(build.item("by-keys", NAMESPACE, suspend=True, seat="reviews", profile="claude"))
    await page.goto(console.address)
    await page.keyboard.press("2")
    await page.wait_for_url("**/work")
    await page.keyboard.type("/by-keys")
    await expect(page.locator("td.what a")).to_have_text(["by-keys"])
    await activate("Cancel by-keys")
    await expect(button(page, "Keep it")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    assert not (await spec_of(api, "by-keys"))["cancel"]

    await page.get_by_role("link", name=re.compile("^All")).focus()
    await page.keyboard.press("j")
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/by-keys")
    await activate("Resume by-keys")
    await activate("Resume")
    await done("by-keys resumed")
    await expect(button(page, "Resume by-keys")).to_have_count(0)
    await activate("Change priority by-keys")
    await expect(page.get_by_label("Priority", exact=True)).to_be_focused()
    await page.keyboard.press("ControlOrMeta+a")
    await page.keyboard.type("-5\n")
    await done("by-keys has priority -5")
    await activate("Cancel by-keys")
    await activate("Cancel the item")
    await done("by-keys cancelled")

    spec = await spec_of(api, "by-keys")
    assert (spec["suspend"], spec["priority"], spec["cancel"]) == (False, -5, True)


async def test_a_failure_is_retried_with_its_dependents_and_a_follow_up_goes_on_from_the_retry(
    page, console, api
):
    stranded = {"phase": "Failed", "reason": "DependencyFailed", "message": "It comes after broken."}
    await put(api, build.item("broken", NAMESPACE), night.failed())
    await put(api, build.item("stranded", NAMESPACE, after=["broken"]), stranded)
    await page.goto(console.at("/work?q=stranded"))
    await expect(page.get_by_role("link", name="stranded")).to_be_visible()

    await page.goto(console.at(f"/work/{NAMESPACE}/broken"))
    await button(page, "Retry broken").click()
    await page.get_by_label("Also retry").check()
    await confirm(page, "Retry", "queued")
    ((retry,), (dependent,)) = await named(api, "broken-retry"), await named(api, "stranded-retry")
    name = retry["metadata"]["name"]
    assert dependent["spec"]["after"] == [name]
    await expect(page.locator("#facts").get_by_role("link", name=name)).to_be_visible()

    await button(page, "Follow up broken").click()
    await page.get_by_label("Instruction").fill("Add a test.")
    await confirm(page, "Queue the follow-up", f"It waits for {name}")
    (followup,) = await named(api, "broken-followup")
    assert "Add a test." in followup["spec"]["input"]


async def test_a_seat_is_frozen_and_thawed_and_a_hold_is_lifted(page, console, api):
    async def freezes():
        return [each for each in await api.list("Freeze") if each["spec"]["reason"] == "An audit"]

    await page.goto(console.address)
    await button(page, "Freeze").click()
    await page.get_by_label("Reason").fill("An audit")
    await page.get_by_label("Seat", exact=True).select_option("reviews")
    await page.get_by_label("For", exact=True).fill("2h")
    await confirm(page, "Freeze", "is in force")
    (freeze,) = await freezes()
    assert (freeze["spec"]["seats"], "until" in freeze["spec"]) == (["reviews"], True)
    await button(page, f"Thaw {freeze['metadata']['name']}").click()
    await confirm(page, "Thaw", "thawed")
    assert await freezes() == []

    await button(page, "Lift codex").click()
    await confirm(page, "Lift", "is lifted")
    await expect(button(page, "Lift codex")).to_have_count(0)
    pool = await api.get(build.manifest("SeatPool", "default"))
    assert f"{NAMESPACE}/codex" in pool["metadata"]["annotations"]["usher.dev/lifted-holds"]


async def test_a_loop_is_run_suspended_and_resumed_and_a_request_is_answered(page, console, api):
    loop = await api.create(build.loop("sweep", NAMESPACE, schedule="@daily", item={"seat": "reviews"}))
    await page.goto(console.at("/loops"))
    await button(page, "Run now sweep").click()
    await confirm(page, "Run now", "queued")
    assert len(await named(api, "sweep-run")) == 1
    for verb, result in ("Suspend", "is suspended"), ("Resume", "is resumed"):
        await button(page, f"{verb} sweep").click()
        await confirm(page, verb, result)
        assert (await api.get(loop))["spec"]["suspend"] == (verb == "Suspend")

    request = await api.create(build.request("may-i", NAMESPACE))
    await page.goto(console.at("/inbox"))
    await button(page, "Answer may-i").click()
    await page.get_by_role("textbox", name="Answer").fill("Not this week.")
    await page.get_by_label("Close it as rejected").check()
    await confirm(page, "Send and close", "may-i is Rejected")
    assert (await api.get(request))["status"]["reply"] == "Not this week."


# Who is answered


async def test_a_request_without_the_token_or_for_another_host_is_refused(page, console):
    assert (await page.goto(f"{console.root}/")).status == 403
    assert (await page.goto(f"{console.root}/?token=wrong")).status == 403
    await page.goto(console.address.replace(console.root, console.origin))  # as a browser is handed it
    assert (page.url, await page.evaluate("document.cookie")) == (f"{console.root}/", "")
    async with aiohttp.request("GET", console.address, headers={"Host": "example.test"}) as reply:
        assert (reply.status, "answers only as" in await reply.text()) == (403, True)


async def test_a_page_on_another_port_gets_no_cookie_and_cannot_act(page, console, api):
    async def neighbour(request):
        cookies.update(request.cookies)
        fields = {"name": "gift-cards", "namespace": NAMESPACE, "once": "0" * 16}
        inputs = "".join(f'<input name="{name}" value="{value}">' for name, value in fields.items())
        form = f'<form method="post" action="{console.root}/do/cancel">{inputs}<button>Send</button></form>'
        return web.Response(text=form, content_type="text/html")

    cookies, app = {}, web.Application()
    app.router.add_get("/", neighbour)
    await page.goto(console.address)
    async with TestServer(app, host="127.0.0.1") as server:
        await page.goto(str(server.make_url("/")))
        await button(page, "Send").click()
        await expect(page.get_by_text("Only the console's own pages may act.")).to_be_visible()
    assert cookies == {}
    assert not (await spec_of(api, "gift-cards"))["cancel"]


async def test_read_only_shows_no_action_and_refuses_one(page, plane, api):
    async with Console(plane, "--read-only") as console:
        for path in morning.PAGES["waiting"], "/loops", "/":
            assert (await page.goto(console.at(path))).ok
            await expect(page.locator("button:not(#theme)")).to_have_count(0)
        form = {"name": "gift-cards", "namespace": NAMESPACE, "once": "0" * 16}
        assert "--read-only" in await post(page, "do/cancel", form)
    await expect(page.get_by_text("The console does not answer.")).to_be_visible()
    assert not (await spec_of(api, "gift-cards"))["cancel"]


async def test_a_viewer_of_one_namespace_sees_that_and_is_told_of_the_rest(page, plane, api, tmp_path):
    async def allowed():
        return plane.run_kubectl("auth", "can-i", "list", "pods", "--as=ada", "-n", "team").returncode == 0

    render = [binary("helm"), "template", "usher", REPO / "charts/usher", "--kube-version=1.32.0"]
    roles = await asyncio.to_thread(
        subprocess.check_output, [*render, "--show-only=templates/user-roles.yaml"]
    )
    (file := tmp_path / "roles.yaml").write_bytes(roles)
    await api.create(build.manifest("Namespace", "team"))
    plane.kubectl("create", "-f", file)
    plane.kubectl("create", "rolebinding", "ada", "--clusterrole=usher-viewer", "--user=ada", "-n", "team")
    await until(allowed, what="the role to apply")

    async with Console(plane, kubeconfig=kubeconfig_as(plane, "ada", "team")) as console:
        for path in "/", "/loops", "/inbox", "/disks", "/work":
            await page.goto(console.at(path))
            await expect(page.locator(".empty").first).to_be_visible()
            assert await accessibility_faults(page) == [], path
        await expect(page.locator("#rights")).to_contain_text("this shows only team")
        await expect(page.locator("#rights")).to_contain_text("You may not list pools and freezes")

        await api.create(build.item("theirs", "team"))
        await expect(page.locator("td.what a")).to_have_text(["theirs"])
        await button(page, "Cancel theirs").click()
        await button(page, "Cancel the item").click()
        await expect(page.get_by_role("dialog")).to_contain_text('forbidden: User "ada" cannot patch')
        await page.goto(console.at("/work/team/theirs"))
        await expect(page.locator("#wait")).to_contain_text("you may not list seatpools")
        assert (await page.goto(console.at(morning.PAGES["running"]))).status == 403


async def test_an_outage_is_shown_and_mends_itself_and_a_lost_answer_queues_nothing_twice(page, plane, api):
    async with Proxy(plane) as proxy, Console(plane, kubeconfig=plane.kubeconfig(proxy.url)) as console:
        await page.goto(console.at("/work?q=outage"))
        outage = proxy.cut()
        await expect(page.locator("#stale")).to_contain_text("This page is out of date")
        await api.create(build.item("during-the-outage", NAMESPACE))
        outage.lift()
        await expect(page.get_by_role("link", name="during-the-outage")).to_be_visible()
        await expect(page.locator("#stale")).to_have_count(0)

        lost = proxy.add(drop, "POST", "harnessqueueitems", at=Stage.REPLY)
        await button(page, "New item").click()
        await page.get_by_label("Task", exact=True).fill("Unanswered")
        await button(page, "Submit").click()
        await expect(page.get_by_role("dialog")).to_contain_text("Cannot reach")
        lost.lift()
        await confirm(page, "Submit", "queued")
        assert len(await named(api, "unanswered")) == 1


@pytest.mark.parametrize(
    ("action", "name", "made"),
    [
        ("retry", "unheard", "unheard-retry"),
        ("followup", "unheeded", "unheeded-followup"),
        ("run", "unseen", "unseen-run"),
        ("freeze", "", "freeze"),
    ],
)
async def test_a_form_that_is_sent_again_after_a_lost_answer_makes_nothing_more(
    page, plane, api, logs, action, name, made
):
    async def names():
        found = await api.list("Freeze" if action == "freeze" else ITEM)
        return {each["metadata"]["name"] for each in found if each["metadata"]["name"].startswith(made)}

    if action == "run":
        await api.create(build.loop(name, NAMESPACE, schedule="@daily", item={"seat": "reviews"}))
    elif name:
        await put(api, build.item(name, NAMESPACE), night.failed())
    form = {"name": name, "namespace": NAMESPACE, "pool": "default", "text": "Again.", "once": "0" * 16}
    before = await names()

    async with Proxy(plane) as proxy, Console(plane, kubeconfig=plane.kubeconfig(proxy.url)) as console:
        await page.goto(console.address)
        lost = proxy.add(
            drop, "POST", "freezes" if action == "freeze" else "harnessqueueitems", at=Stage.REPLY
        )
        assert "Cannot reach" in await post(page, f"do/{action}", form)
        lost.lift()
        again = json.loads(await post(page, f"do/{action}", form))

    (new,) = await names() - before
    assert re.match(f"{new} was (queued|made) the first time", again["said"])
