"""Who is answered: the browser that was given this start's token, and only for the console's own pages."""

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

_COOKIE = "usher"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, port: int, read_only: bool) -> None:
        self.host, self._read_only = f"127.0.0.1:{port}".removesuffix(":80"), read_only
        # A browser sends a cookie to every port of a host, but only under its path, which no other knows.
        self.root = f"/{secrets.token_hex(6)}"
        self._token, self._ticket = secrets.token_urlsafe(24), secrets.token_urlsafe(24)

    @property
    def address(self) -> str:
        return f"http://{self.host}{self.root}/?token={self._token}"

    @property
    def single_use_address(self) -> str:
        """For a browser's command line, which the machine's other users can read. It lacks the path too."""
        return f"http://{self.host}/?token={self._ticket}"

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.headers.get("Host") != self.host:
            raise web.HTTPForbidden(text=f"The console answers only as {self.host}.")
        if request.method == "GET" and self._admits(request.query.get("token", "")):
            return self._welcome(request)
        if not _same(request.cookies.get(_COOKIE, ""), self._token):
            raise web.HTTPForbidden(
                text="Open the address that `usher console` printed. Each start has its own."
            )
        if request.method not in ("GET", "HEAD") and request.headers.get("Origin") != f"http://{self.host}":
            raise web.HTTPForbidden(text="Only the console's own pages may act.")
        if self._read_only and request.path.startswith(f"{self.root}/do/"):
            raise web.HTTPForbidden(text="This console was started with --read-only.")
        return await handler(request)

    def _admits(self, token: str) -> bool:
        if _same(token, self._ticket):
            self._ticket = secrets.token_urlsafe(24)
            return True
        return _same(token, self._token)

    def _welcome(self, request: web.Request) -> web.Response:
        """The token moves into a cookie, so that an address may be shown or copied."""
        inside = request.path.startswith(f"{self.root}/")
        place = str(request.rel_url.without_query_params("token")) if inside else f"{self.root}/"
        response = web.Response(status=303, headers={"Location": place})
        response.set_cookie(_COOKIE, self._token, path=self.root, httponly=True, samesite="Lax")
        return response


async def harden(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _same(given: str, secret: str) -> bool:
    return given.isascii() and secrets.compare_digest(given, secret)
