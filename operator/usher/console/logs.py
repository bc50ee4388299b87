"""An attempt's log: its end, which a page asks for again and again, and all of it as a file."""

from aiohttp import web

from usher.api.resources import Ref
from usher.kube.client import ApiError
from usher.views import attempt_logs
from usher.views.live import Live
from usher.views.log_tails import Tails
from usher.views.session import Problem


class Logs:
    def __init__(self, live: Live) -> None:
        self._live, self._tails = live, Tails(live)

    async def tail(self, request: web.Request) -> web.Response:
        ref, attempt = _attempt(request)
        try:
            raw = await self._live.item(ref)
        except (Problem, ApiError) as error:
            raise web.HTTPNotFound(text=str(error)) from None
        return web.json_response(self._tails.of(raw, attempt).after(request.query.get("after", "")))

    async def download(self, request: web.Request) -> web.StreamResponse:
        ref, attempt = _attempt(request)
        session, wish = self._live.session_in(ref.namespace), attempt_logs.Wish(attempt)
        try:
            status = (await self._live.item(ref)).get("status", {})
        except (Problem, ApiError) as error:
            raise web.HTTPNotFound(text=str(error)) from None
        saved_as = f'attachment; filename="{ref.name}-{attempt}.log"'
        response = web.StreamResponse(headers={"Content-Type": "text/plain", "Content-Disposition": saved_as})
        notes: list[str] = []
        try:
            await response.prepare(request)
            try:
                async for chunk in attempt_logs.read(session, ref.name, status, wish, notes.append):
                    await response.write(chunk)
            except (Problem, ApiError) as error:
                notes.append(str(error))
            await response.write("".join(f"\n[usher: {each}]\n" for each in notes).encode())
        except ConnectionError:
            pass  # the download was cancelled
        return response


def _attempt(request: web.Request) -> tuple[Ref, int]:
    found = request.match_info
    return Ref(found["namespace"], found["name"]), int(found["attempt"])
