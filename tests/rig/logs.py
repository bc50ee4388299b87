"""Serves Pods' logs to the API server, as the node would."""

import asyncio
import contextlib
import json
import ssl
from collections import Counter, defaultdict
from datetime import UTC, datetime

from aiohttp import web

from tests.rig import build
from tests.rig.kubelet import NODE
from tests.rig.process import reserve_port


@contextlib.asynccontextmanager
async def serving(plane, api, handler):
    port, node = reserve_port(), build.manifest("Node", NODE)
    app = web.Application()
    app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", handler)
    identity = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    identity.load_cert_chain(plane.certificate, plane.key)
    runner = web.AppRunner(app, shutdown_timeout=0.01)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=identity).start()
        address = {"type": "InternalIP", "address": "127.0.0.1"}
        status = {"addresses": [address], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}
        await api.patch(node, status=status)
        yield
        await api.patch(node, status=dict.fromkeys(status))
    finally:
        await runner.cleanup()


class Logs:
    """Every Pod's log begins with one tick."""

    def __init__(self):
        self._lines = defaultdict(lambda: [_line({"event": "tick"})])
        self.requests = defaultdict(list)  # each one's query, by Pod

    def report(self, pod, **report):
        self._lines[pod["metadata"]["name"]].append(_line(report))

    def print(self, pod, text):
        self._lines[pod["metadata"]["name"]].append(f"{datetime.now(UTC):%FT%T.%f}Z {text}\n")

    def lose(self, pod):
        self._lines[pod["metadata"]["name"]] = None

    async def answer(self, request):
        pod, since = request.match_info["pod"], request.query.get("sinceTime", "")[:19]
        self.requests[pod].append(dict(request.query))
        if self._lines[pod] is None:
            return web.Response(status=404, text="the container has gone")
        return web.Response(text="".join(line for line in self._lines[pod] if line >= since))


def _line(report):
    return f"{datetime.now(UTC):%FT%T.%f}Z ::usher:: {json.dumps(report)}\n"


class RotatingLogs:
    """As a kubelet serves them: only the newest file, unless a stream was open when that began."""

    def __init__(self):
        self._files, self._ended = defaultdict(lambda: [[]]), set()
        self._changed, self._collected = asyncio.Event(), set()
        self.is_down, self.refused = False, Counter()
        self.followers = Counter()  # the open streams, by Pod
        self.requests = defaultdict(list)  # each one's query, by Pod

    def print(self, pod, *lines):
        stamp = f"{datetime.now(UTC):%FT%T.%f}000Z"
        self._files[_name(pod)][-1] += [f"{stamp} {line}\n".encode() for line in lines]
        self._wake()

    def rotate(self, pod):
        self._files[_name(pod)].append([])

    def end(self, pod):
        self._ended.add(_name(pod))
        self._wake()

    def lose(self, pod):
        self._files[_name(pod)] = None
        self._wake()

    def collect(self, pod):
        """As the kubelet's garbage collector does."""
        self._collected.add(_name(pod))

    def _wake(self):
        self._changed.set()
        self._changed = asyncio.Event()

    async def answer(self, request):
        pod, query = request.match_info["pod"], request.query
        self.requests[pod].append(dict(query))
        if (files := self._files[pod]) is None or self.is_down:
            self.refused[pod] += 1
            return web.Response(status=502)
        if pod in self._collected:
            return web.Response(text="unable to retrieve container logs for containerd://0123456789abcdef")
        since = query.get("sinceTime", "")[:19].encode()
        lines = [each for each in files[-1][-int(query.get("tailLines", 0)) :] if each >= since]
        if query.get("follow") != "true":
            return web.Response(body=b"".join(lines)[: int(query.get("limitBytes", 2**40))])
        first, sent = len(files) - 1, len(files[-1])
        self.followers[pod] += 1
        try:
            await (response := web.StreamResponse()).prepare(request)
            while self._files[pod] is not None:
                changed, ended = self._changed, pod in self._ended
                written = [line for file in files[first:] for line in file]
                news, lines, sent = lines + written[sent:], [], len(written)
                await response.write(b"".join(news))
                if ended:
                    return response
                await changed.wait()
            request.transport.abort()
            return response
        finally:
            self.followers[pod] -= 1


def _name(pod):
    return pod["metadata"]["name"]
