"""`usher console` as a child process, and a real browser to look at it with."""

import contextlib
import json
import re
import secrets
import shutil
from functools import partial

from playwright.async_api import async_playwright, expect

from tests.rig.process import REPO, ForkedProcess, Process, environment
from tests.rig.waiting import TIMEOUT, until

DESK, PHONE = {"width": 1280, "height": 860}, {"width": 375, "height": 740}
_Forked = partial(ForkedProcess, imported=("usher.cli.console", "usher.console.server"))


class Console:
    """Use as `async with Console(plane) as console`. `forked` is for a test that measures nothing."""

    def __init__(self, plane, *flags, kubeconfig=None, forked=True, program="usher", env=None):
        self.log = plane.dir / f"console-{secrets.token_hex(4)}.log"
        self.log.touch()
        env = env or environment(kubeconfig or plane.kubeconfig())
        kind = _Forked if forked else Process
        self.process = kind(program, "console", "--no-browser", *flags, log=self.log, env=env)

    async def __aenter__(self):
        async def printed():
            self.process.check_alive()
            return re.search(r"^((http://[^/]+)/\w+)/\?token=\S+\n", self.log.read_text(), re.MULTILINE)

        try:
            found = await until(printed, what="the console's address", timeout=300)
        except BaseException:
            self.process.kill()
            raise
        self.address, self.root, self.origin = found[0].strip(), found[1], found[2]
        return self

    async def __aexit__(self, *_):
        self.process.kill()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def at(self, path):
        """A page's address, with the token."""
        return f"{self.root}{path}{'&' if '?' in path else '?'}{self.address.partition('?')[2]}"


@contextlib.asynccontextmanager
async def chromium():
    program = shutil.which("chromium") or shutil.which("google-chrome")
    assert program, "Run `hack/tools.sh browser` first."
    expect.set_options(timeout=TIMEOUT * 1000)
    only_loopback = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    async with (
        async_playwright() as playwright,
        await playwright.chromium.launch(executable_path=program, args=only_loopback) as browser,
    ):
        yield browser


@contextlib.asynccontextmanager
async def tab(browser, **options):
    """In a profile of its own. A script's error, or a breach of the page's policy, fails the test."""
    faults = []
    defaults = {"viewport": DESK, "locale": "en-GB", "timezone_id": "Europe/Paris"}
    async with await browser.new_context(**defaults | options) as context:
        context.set_default_timeout(TIMEOUT * 1000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on(
            "console", lambda line: "Content Security Policy" in line.text and faults.append(line.text)
        )
        yield await context.new_page()
    assert faults == []


async def accessibility_faults(page, rules=None):
    """What axe-core finds that is serious or worse, by these rules or by all."""
    if await page.evaluate("typeof axe") == "undefined":
        await page.evaluate((REPO / ".local/axe.js").read_text("utf-8") + ";0")
    options = {"preload": False, "resultTypes": ["violations"]} | ({"runOnly": rules} if rules else {})
    found = await page.evaluate("(options) => axe.run(options).then((all) => all.violations)", options)
    serious = (each for each in found if each["impact"] in ("serious", "critical"))
    return [f"{each['id']}: {node['html']}" for each in serious for node in each["nodes"]]


def kubeconfig_as(plane, user, namespace):
    config = json.loads(plane.kubeconfig().read_text())
    config["users"][0]["user"]["as"] = user
    config["contexts"][0]["context"]["namespace"] = namespace
    (file := plane.dir / f"kubeconfig-{user}-{namespace}").write_text(json.dumps(config))
    return file
