"""Plain dicts to and from one API server. kubernetes.aio follows redirects, and bounds no reply's size."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any

import aiohttp
from pydantic_core import from_json, to_json

from usher.api.resources import Json, Ref, Resource
from usher.kube import replies
from usher.kube.login import Login
from usher.kube.precedence import Precedence

TIMEOUT = 10.0
_PAGE_BYTES, _SMALL_PAGE_BYTES = 8 * 2**20, 2**20
_THROTTLED_TRIES = 4
_QUIET = 30.0
# Or the API server looks for unknown fields, only to name them in a warning that nothing here reads.
_UNCHECKED = {"fieldValidation": "Ignore"}


class ApiError(Exception):
    """A request failed. Without a `status` there was no answer, so a write may have landed."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def passing(self) -> bool:
        """Whether the same request may work a little later."""
        return self.status is None or self.status >= 500 or self.status in (408, 429)


class NotFound(ApiError):
    pass


class Conflict(ApiError):
    pass


class Garbled(ApiError):
    def __init__(self) -> None:
        super().__init__("the answer is not that of a Kubernetes API server")


class PageTooLarge(Exception):
    pass


class Client:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.may_write: Callable[[], bool] = lambda: True
        self.on_error: Callable[[ApiError], None] = lambda error: None
        self.precedence = Precedence()
        self._session = login.session()

    async def __aenter__(self) -> "Client":
        try:
            await self.login.credentials.current()  # now, so that no request's timeout covers a prompt
        except BaseException:
            await self._session.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def get(self, resource: Resource, ref: Ref) -> Json | None:
        try:
            return _having(await self.request("GET", resource.path(*ref)), "metadata")
        except NotFound:
            return None

    async def pages(
        self, resource: Resource, namespace: str = "", since: str = "", **selectors: str
    ) -> AsyncIterator[Json]:
        """One consistent list, in pages of bounded size however large the objects are.

        It is up to date, or at least as new as version `since`, which spares the API server reading etcd.
        """
        path = resource.path(namespace)
        start = {"resourceVersion": since, "resourceVersionMatch": "NotOlderThan"} if since else {}
        page, limit = await self._page(path, selectors | start, 500)
        while token := page["metadata"].get("continue"):
            following = asyncio.create_task(self._page(path, selectors | {"continue": token}, limit))
            try:
                await asyncio.sleep(0)  # to send it, so that the API server works while the caller does
                yield page
                page, limit = await following
            finally:
                following.cancel()
        yield page

    async def _page(self, path: str, query: dict[str, str], limit: int) -> tuple[Json, int]:
        """And the next one's limit, which grows: each page costs the API server a walk over the rest."""
        most = _PAGE_BYTES if limit > 1 else None
        try:
            payload = await self.fetch(
                "GET", path, query=query | {"limit": str(limit)}, timeout=60, most=most
            )
        except PageTooLarge:
            return await self._page(path, query, max(1, limit // 5))
        page = _having(_decoded(payload), "metadata", "items")
        return page, 2 * limit if len(payload) < _SMALL_PAGE_BYTES else limit

    async def list(self, resource: Resource, namespace: str = "", **selectors: str) -> list[Json]:
        return [raw async for page in self.pages(resource, namespace, **selectors) for raw in page["items"]]

    @contextlib.asynccontextmanager
    async def watch(
        self, resource: Resource, since: str, seconds: int, namespace: str = "", **selectors: str
    ) -> AsyncIterator[AsyncIterator[Json]]:
        """The events of the next `seconds`. A watch that outlasts them has stalled, and raises."""
        query = {"watch": "true", "resourceVersion": since, "timeoutSeconds": str(seconds)}
        options = {"params": query | selectors | {"allowWatchBookmarks": "true"}, "read_bufsize": 2**21}
        try:
            async with (
                asyncio.timeout(seconds * 4 / 3),
                self._open("GET", resource.path(namespace), **options) as response,
            ):
                if not _ok(response):
                    raise refusal(response.status, await response.read())
                yield (_event(line) async for line in response.content)
        except (aiohttp.ClientError, TimeoutError) as cause:
            raise silence(cause) from None

    async def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        """An empty chunk says that it has opened. A stream that falls silent may be dead, and raises."""
        timeout = aiohttp.ClientTimeout(connect=TIMEOUT, sock_read=_QUIET)
        try:
            async with self._open("GET", path, params=query, timeout=timeout, read_bufsize=2**12) as response:
                if not _ok(response):
                    raise refusal(response.status, await response.read())
                yield b""
                async for chunk in response.content.iter_any():
                    yield chunk
        except aiohttp.ClientError as cause:
            raise silence(cause) from None

    async def create(self, resource: Resource, body: Json, **query: str) -> Json:
        path = resource.path(body["metadata"].get("namespace", ""))
        return await self.request("POST", path, body, query=query)

    async def patch(
        self, resource: Resource, ref: Ref, body: Json | Sequence[Json], subresource: str = ""
    ) -> Json:
        """A merge patch, or a JSON patch if it is a list of steps."""
        content_type = f"application/{'merge' if isinstance(body, dict) else 'json'}-patch+json"
        path = resource.path(*ref, subresource)
        return await self.request("PATCH", path, body, query=_UNCHECKED, content_type=content_type)

    async def put_status(self, resource: Resource, ref: Ref, version: int, status: Json) -> Json:
        """Replace the status, unless the object has changed since `version`."""
        body = resource.manifest(ref, resourceVersion=str(version)) | {"status": status}
        return await self.request("PUT", resource.path(*ref, "status"), body, query=_UNCHECKED)

    async def delete(self, resource: Resource, ref: Ref, **preconditions: str) -> None:
        options = {"preconditions": preconditions, "propagationPolicy": "Background"}
        with contextlib.suppress(NotFound):
            await self.request("DELETE", resource.path(*ref), options)

    async def user_name(self) -> str:
        """Who the API server takes us for."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        reply = await self.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", review)
        if not (name := reply.get("status", {}).get("userInfo", {}).get("username")):
            raise Garbled
        return str(name)

    async def request(
        self, method: str, path: str, body: Json | Sequence[Json] | None = None, **options: Any
    ) -> Json:
        return _decoded(await self.fetch(method, path, body, **options))

    async def fetch(
        self,
        method: str,
        path: str,
        body: Json | Sequence[Json] | None = None,
        *,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
        accept: str = "application/json, */*",
        timeout: float = TIMEOUT,
        most: int | None = None,
    ) -> bytearray:
        data = None if body is None else to_json(body)
        options = {"params": query, "data": data, "headers": {"Content-Type": content_type, "Accept": accept}}
        tries = _THROTTLED_TRIES
        while True:
            if method != "GET" and not self.may_write():
                raise ApiError("this process no longer holds the Lease")
            try:
                async with asyncio.timeout(timeout), self._open(method, path, **options) as response:
                    payload = await _read(response, most)
                if _ok(response):
                    return payload
                error = refusal(response.status, payload)
            except (aiohttp.ClientError, TimeoutError, ValueError) as cause:
                error = silence(cause)
            self.on_error(error)
            # Only a throttled request is known not to have been carried out.
            if error.status != HTTPStatus.TOO_MANY_REQUESTS or not (tries := tries - 1):
                raise error
            await asyncio.sleep(retry_after(response))

    def _open(self, method: str, path: str, **options: Any) -> Any:
        return self._session.request(method, self.login.server + path, allow_redirects=False, **options)


async def _read(response: aiohttp.ClientResponse, most: int | None) -> bytearray:
    payload = bytearray()
    async for chunk in response.content.iter_any():
        payload += chunk
        if most and len(payload) > most:
            raise PageTooLarge
    return payload


def _ok(response: aiohttp.ClientResponse) -> bool:
    return response.status < HTTPStatus.MULTIPLE_CHOICES  # a redirect is not followed


def _decoded(payload: bytes | bytearray) -> Json:
    with contextlib.suppress(ValueError):
        if isinstance(reply := replies.parse(payload), dict) and reply:
            return reply
    raise Garbled


def _having(reply: Json, *keys: str) -> Json:
    if any(key not in reply for key in keys):
        raise Garbled
    return reply


def _event(line: bytes) -> Json:
    event = _having(_decoded(line), "type", "object")
    if event["type"] == "ERROR":
        raise ApiError(event["object"]["message"], event["object"]["code"])
    return event


def refusal(status: int, payload: bytes | bytearray) -> ApiError:
    try:
        message = str(from_json(payload)["message"])
    except (ValueError, KeyError, TypeError):
        message = f"the API server answered {status}"
    return {404: NotFound, 409: Conflict}.get(status, ApiError)(message, status)


def silence(cause: Exception) -> ApiError:
    words = str(cause) or ("it timed out" if isinstance(cause, TimeoutError) else type(cause).__name__)
    return ApiError(f"no answer from the API server ({words})")


def retry_after(response: aiohttp.ClientResponse) -> float:
    seconds = response.headers.get("Retry-After", "")
    return min(int(seconds), 30) if seconds.isdecimal() else 1
