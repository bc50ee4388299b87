"""What a long-running process needs: JSON logs, supervised tasks, probes and a clean end."""

import asyncio
import asyncio.sslproto
import contextlib
import json
import logging
import signal
from collections.abc import AsyncIterator, Callable, Coroutine
from datetime import UTC, datetime
from typing import Any

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry

from usher.kube.login import LoginError
from usher.kube.scrapes import Scrapes

log = logging.getLogger(__name__)

Probe = Callable[[], str | None]  # returns what is wrong
Task = Coroutine[Any, Any, None]


class Fatal(Exception):
    """The process must end, for a reason that needs no traceback."""


class _JsonLines(logging.Formatter):
    _BUILT_IN = frozenset(vars(logging.makeLogRecord({}))) | {"message", "taskName"}

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: value for key, value in vars(record).items() if key not in self._BUILT_IN},
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def run(main: Task, log_level: str) -> int:
    """Run `main` until a signal or a failure, and return the exit code."""
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("usher").setLevel(log_level.upper())
    # asyncio gives each TLS connection 256 KiB, and asks for as much again at each read. A busy leader has a
    # hundred connections that come and go, and their buffers would leave ever more holes in the heap.
    asyncio.sslproto.SSLProtocol.max_size = 32 * 2**10
    try:
        asyncio.run(_until_signalled(main))
    except (Fatal, LoginError) as error:
        log.error(str(error))
        return 1
    except Exception:
        log.exception("Crashed")
        return 1
    log.info("Stopped")
    return 0


async def _until_signalled(main: Task) -> None:
    task = asyncio.create_task(main)
    # kopf takes these signals over once it has started, and then ends its own task, which ends the rest.
    for number in signal.SIGTERM, signal.SIGINT:
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


async def together(*coroutines: Task) -> None:
    """Run them all until the first ends, for whatever reason. No task is left without a parent."""
    tasks = [asyncio.create_task(each) for each in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


@contextlib.asynccontextmanager
async def endpoints(
    listen: str, live: Probe, ready: Probe, metrics: CollectorRegistry
) -> AsyncIterator[None]:
    async def answer(request: web.Request) -> web.Response:
        if request.path == "/metrics":
            prometheus = request.remote if "X-Prometheus-Scrape-Timeout-Seconds" in request.headers else None
            return web.Response(body=scrapes.page(prometheus), headers={"Content-Type": CONTENT_TYPE_LATEST})
        problem = live() if request.path == "/healthz" else ready()
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    app, scrapes = web.Application(), Scrapes(metrics)
    app.add_routes(web.get(path, answer) for path in ("/healthz", "/readyz", "/metrics"))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    host, _, port = listen.rpartition(":")
    try:
        await web.TCPSite(runner, host.strip("[]") or None, int(port)).start()
    except (OSError, ValueError, OverflowError) as error:
        raise Fatal(f"Cannot listen on {listen!r}, which should be HOST:PORT: {error}") from None
    log.info("Listening", extra={"port": runner.addresses[0][1]})
    try:
        yield
    finally:
        await runner.cleanup()
