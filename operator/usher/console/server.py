"""The console's process: its socket, and which address leads where."""

import asyncio
import contextlib
import gc
import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from usher.console import guard, pages
from usher.console.actions import Actions
from usher.console.logs import Logs
from usher.console.site import Site
from usher.kube.client import ApiError
from usher.views import live
from usher.views.session import Problem, Session

_ITEM = "/work/{namespace:[-a-z0-9]+}/{name}"
_PAGES = {
    "/": pages.now,
    "/work": pages.work,
    _ITEM: pages.item,
    "/loops": pages.loops,
    "/inbox": pages.inbox,
    "/disks": pages.disks,
    "/{rest:.*}": pages.nowhere,
}
_MOST_BYTES = 4 * 2**20  # of a form. The API server names the limit on an input


async def serve(
    session: Session, port: int, announce: Callable[[str], None], *, read_only: bool, browser: bool
) -> None:
    """Until Ctrl-C."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Problem(f"Cannot listen on port {port}: {cause}. Choose another with --port.") from None
    with listener:
        door, user = guard.Guard(listener.getsockname()[1], read_only), None
        with contextlib.suppress(ApiError):
            user = await session.client.user_name()
        async with live.of(session) as cluster:
            gc.freeze()  # or each full collection would hold up a page while it walks the whole copy
            app = _app(Site(cluster, door.root, user, read_only), door)
            runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
            await runner.setup()
            try:
                await web.SockSite(runner, listener).start()
                interrupted = _ctrl_c()
                announce(door.address)
                if browser:
                    _open(door.single_use_address)
                await interrupted.wait()
            finally:
                await runner.cleanup()


def _app(site: Site, door: guard.Guard) -> web.Application:
    app = web.Application(middlewares=[door.check], client_max_size=_MOST_BYTES)
    app.on_response_prepare.append(guard.harden)
    actions, logs, root = Actions(site), Logs(site.live), site.root
    app.router.add_static(f"{root}/static", Path(__file__).with_name("static"))
    app.router.add_get(root + "/do/{action}", actions.ask)
    app.router.add_post(root + "/do/{action}", actions.do)
    app.router.add_get(root + _ITEM + "/{attempt:[1-9][0-9]{0,8}}/tail", logs.tail)
    app.router.add_get(root + _ITEM + "/{attempt:[1-9][0-9]{0,8}}/log", logs.download)
    for path, page in _PAGES.items():
        app.router.add_get(root + path, site.handler(page))
    return app


def _ctrl_c() -> asyncio.Event:
    """As an exception it would strike whichever task happened to be running."""
    pressed, loop = asyncio.Event(), asyncio.get_running_loop()

    def handle(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second one ends the process at once
        loop.call_soon_threadsafe(pressed.set)

    signal.signal(signal.SIGINT, handle)
    return pressed


def _open(address: str) -> None:
    """With no screen, Python would start a text browser in this terminal."""
    if sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # it may block
