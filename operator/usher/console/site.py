"""What all pages share: their frame, their addresses, and templates in which every value is text."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import NamedTuple
from urllib.parse import quote, urlencode

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import Markup

from usher.api import resources, text, times
from usher.api.resources import Json
from usher.console import formats
from usher.kube.client import ApiError
from usher.views import leader, leftovers, loops
from usher.views.live import Live
from usher.views.session import Problem, explained, if_allowed

_VERSION = "Usher-Version"
_UNWELL = "Late", "Failing", "Unregistered"
_KINDS = {
    resources.ITEMS: "items",
    resources.POOLS: "pools",
    resources.FREEZES: "freezes",
    resources.LOOPS: "Loops",
    resources.REQUESTS: "requests",
    resources.RECLAIMS: "what the disks keep",
}


class Visit(NamedTuple):
    live: Live
    request: web.Request
    now: datetime
    rows: list[Json]  # of all items
    attention: Json  # what needs a person, by kind


Page = Callable[[Visit], Awaitable[Json]]


class Site:
    def __init__(self, live: Live, root: str, user: str | None, read_only: bool) -> None:
        self.live, self.root = live, root
        self._templates = jinja2.Environment(
            loader=jinja2.PackageLoader("usher.console"),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            finalize=_printable,
            trim_blocks=True,
            lstrip_blocks=True,
            auto_reload=False,
        )
        self._templates.filters |= formats.FILTERS
        self._templates.globals |= {"url": self.url, "read_only": read_only, "user": user}
        self._templates.globals |= {"server": live.session.client.login.server, "session": live.session}
        for name in self._templates.list_templates():  # now, so that no page waits for it
            self._templates.get_template(name)

    def url(self, /, *path: str, **query: object) -> str:
        given = urlencode({key: value for key, value in query.items() if value})
        return "/".join([self.root, *(quote(each, safe="") for each in path or [""])]) + (
            given and f"?{given}"
        )

    def render(self, template: str, status: int = 200, /, **context: object) -> web.Response:
        html = self._templates.get_template(f"{template}.html").render(context)
        return web.Response(text=html, status=status, content_type="text/html")

    def explained(self, error: Problem | ApiError) -> str:
        return explained(error, self.live.session.client.login) if isinstance(error, ApiError) else str(error)

    def handler(self, page: Page) -> Handler:
        """An open page asks again and again, with the version that it shows. That holds no connection."""

        async def handle(request: web.Request) -> web.Response:
            version, now = str(self.live.version), times.now()
            if request.headers.get(_VERSION) == version:
                return web.Response(status=204)
            frame = await self._frame(rows := self.live.items.rows(now), now)
            frame |= {"version": version, "query": dict(request.query)}
            try:
                context = await page(Visit(self.live, request, now, rows, frame["attention"]))
            except (Problem, ApiError) as error:
                status = 404 if isinstance(error, Problem) else 403 if error.status == 403 else 502
                return self.render("problem", status, **frame, page=page.__name__, why=self.explained(error))
            return self.render(page.__name__, **frame, **context, page=page.__name__)

        return handle

    async def _frame(self, rows: list[Json], now: datetime) -> Json:
        live, session = self.live, self.live.remembered
        stale, all_loops = live.staleness(), await if_allowed(loops.listing(session, True, "")) or []
        attention = {
            "work": [row for row in rows if row["needsPerson"]],
            "loops": [each for each in all_loops if each["state"] in _UNWELL],
            "inbox": await if_allowed(leftovers.open_requests(session, True)) or [],
            "disks": await if_allowed(leftovers.unsaved_trees(session, True)) or [],
        }
        return {
            "attention": attention,
            "stale": stale,
            "trouble": None if stale else await leader.outage(session, now),  # an old Lease proves nothing
            "refused": [words for kind, words in _KINDS.items() if live.refused(kind)],
        }


def _printable(value: object) -> object:
    """Escaping keeps HTML out. This spells out control codes, and those that reorder a line."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return text.printable(value.replace("\r\n", "\n"), keep="\n\t")
    return "" if value is None else value
