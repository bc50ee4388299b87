"""A proxy in front of the real API server that injects faults by rule.

proxy.add(drop, "PATCH", "/seatpools/", at=Stage.REPLY, times=1)   # the write lands, unheard of
proxy.add(answer(429), "POST", "/jobs$")
stall = proxy.add(hold, "GET", "/pods$", at=Stage.EVENT)           # silent, but still open
stall.lift()
"""

import asyncio
import enum
import json
import math
import re
import ssl
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from aiohttp import web

from tests.rig.process import reserve_port
from tests.rig.waiting import until

REASONS = {409: "Conflict", 410: "Expired", 429: "TooManyRequests", 500: "InternalError"}


class Stage(enum.Enum):
    REQUEST = "before the API server sees the request"
    REPLY = "after it has acted, before the client hears"
    EVENT = "before each event of a watch, also of one that is already open"


class Refusal(Exception):
    def __init__(self, code):
        self.code = code
        status = {"code": code, "reason": REASONS.get(code, ""), "message": HTTPStatus(code).phrase}
        self.status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", **status}


async def hold(rule):
    await rule.lifted.wait()


async def drop(_rule):
    raise ConnectionAbortedError


def delay(seconds):
    return lambda _rule: asyncio.sleep(seconds)


def answer(code):
    async def refuse(_rule):
        raise Refusal(code)

    return refuse


@dataclass
class Rule:
    fault: object
    method: str
    path: str
    at: Stage = Stage.REQUEST
    watch: bool | None = None  # True: only watches. False: anything but.
    body: str = ""  # Text that the request must contain.
    query: str = ""  # Text that its query must contain.
    times: float = math.inf
    hits: int = 0
    lifted: asyncio.Event = field(default_factory=asyncio.Event)

    def matches(self, request, body, stage):
        return (
            stage is self.at
            and self.hits < self.times
            and not self.lifted.is_set()
            and self.watch in (None, is_watch(request))
            and re.fullmatch(self.method, request.method)
            and re.search(self.path, request.path)
            and self.body.encode() in body
            and self.query in request.query_string
        )

    def lift(self):
        """End the fault, and let go of whatever it holds."""
        self.lifted.set()

    async def hit(self, times=1):
        async def hits():
            return self.hits

        await until(
            hits, lambda seen: seen >= times, what=f"{times} requests to match {self.method} {self.path}"
        )


def is_watch(request):
    return request.query.get("watch", "").lower() in ("true", "1")


class Proxy:
    def __init__(self, plane):
        self._plane = plane
        self._port = reserve_port()
        self._rules = []
        self.url = f"https://127.0.0.1:{self._port}"

    def add(self, fault, method=".*", path="", **options):
        """Apply `fault` where the regular expressions `method` and `path` match."""
        rule = Rule(fault, method, path, **options)
        self._rules = [*(each for each in self._rules if not each.lifted.is_set()), rule]
        return rule

    def cut(self):
        """Break every open connection, and each new one until the returned rule is lifted."""
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        return self.add(drop)

    def lift_all(self):
        while self._rules:
            self._rules.pop().lift()

    async def __aenter__(self):
        trust = ssl.create_default_context(cafile=self._plane.certificate)
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=trust, limit=0),
            timeout=aiohttp.ClientTimeout(),
            read_bufsize=2**22,
        )
        identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        identity.load_cert_chain(self._plane.certificate, self._plane.key)
        self._runner = web.ServerRunner(web.Server(self._serve), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, ssl_context=identity).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        await self._upstream.close()

    async def _serve(self, request):
        try:
            return await self._forward(request)
        except Refusal as refusal:
            headers = {"Retry-After": "1"} if refusal.code == 429 else {}
            return web.json_response(refusal.status, status=refusal.code, headers=headers)
        except (ConnectionError, aiohttp.ClientError):
            if request.transport:
                request.transport.abort()
            return web.Response()

    async def _forward(self, request):
        # Read first, so that a held write can still land after its sender has died.
        body = await request.content.read()
        await self._inject(request, body, Stage.REQUEST)
        headers = pick(request.headers, "Accept", "Authorization", "Content-Type", "User-Agent")
        url = self._plane.url + request.raw_path
        async with self._upstream.request(request.method, url, data=body or None, headers=headers) as reply:
            await self._inject(request, body, Stage.REPLY)
            headers = pick(reply.headers, "Content-Type", "Retry-After")
            if is_watch(request) and reply.ok:
                return await self._relay(request, reply.content, web.StreamResponse(headers=headers))
            return web.Response(status=reply.status, body=await reply.read(), headers=headers)

    async def _relay(self, request, events, response):
        await response.prepare(request)
        try:
            async for event in events:
                await self._inject(request, b"", Stage.EVENT)
                await response.write(event)
        except Refusal as refusal:
            await response.write(json.dumps({"type": "ERROR", "object": refusal.status}).encode() + b"\n")
        return response

    async def _inject(self, request, body, stage):
        for rule in list(self._rules):
            if rule.matches(request, body, stage):
                rule.hits += 1
                await rule.fault(rule)


def pick(headers, *names):
    return {name: headers[name] for name in names if name in headers}
