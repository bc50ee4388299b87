"""What the three clients share. Each of them adds its forge's addresses and the shape of its rows."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping
from http import HTTPStatus
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar

from yarl import URL

from usher.api.repository import Forge
from usher.forges.protocol import ForgeError, IssueState, Project, Pull, Unavailable
from usher.forges.transport import Token, Transport

T = TypeVar("T")
Numbered = TypeVar("Numbered", Pull, IssueState)
Query = Mapping[str, str | int]

_MOST_OPEN = 20_000
_READINGS = 5
_LATEST = 1000
_SEGMENT = r"(?!\.\.?(?:/|$))[\w.-]+"


class Common(ABC):
    PAGE_SIZE: ClassVar[int] = 100
    OPEN: ClassVar[Query]  # oldest first, so that a new one leaves the earlier pages' ETags good
    MERGED: ClassVar[Query]  # last changed first

    def __init__(self, forge: Forge, token: Token) -> None:
        self._forge, self._http = forge, Transport(forge, token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    async def open_pulls(self, repository: str) -> list[Pull]:
        async def read() -> list[list[Pull]]:
            pages, more = await self._pages(repository, self.OPEN, _MOST_OPEN)
            if more:
                raise ForgeError(f"{repository} has too many open pull requests to list")
            return pages

        return await steady(read, f"the open pull requests of {repository}")

    async def merged_pulls(self, repository: str) -> list[Pull]:
        return [pull for pull in await self._latest(repository, self.MERGED) if pull.merged_at]

    async def _latest(self, repository: str, query: Query) -> list[Pull]:
        pages, _ = await self._pages(repository, query, _LATEST)
        return list(chain(*pages))

    async def _pages(self, repository: str, query: Query, rows: int) -> tuple[list[list[Pull]], bool]:
        url = self._pulls_url(repository).with_query(query)
        return await self._http.pages(url, self._pulls, size=self.PAGE_SIZE, most=rows // self.PAGE_SIZE)

    def _pulls(self, rows: Any) -> list[Pull]:
        if not isinstance(rows, list):
            raise TypeError
        return [self._pull(row) for row in rows]

    def _kept_draft(self, pull: Pull, wanted: bool) -> Pull:
        """A forge that does not know a draft's mark takes it without a word."""
        if wanted and not pull.draft:
            raise ForgeError(f"{self._forge.type} did not make {pull.url} a draft: mark it as one by hand")
        return pull

    async def _find(self, url: URL, parse: Callable[[Any], T]) -> T | None:
        return await unless(self._http.get(url, parse), HTTPStatus.NOT_FOUND)

    @abstractmethod
    async def project(self, repository: str) -> Project: ...

    @abstractmethod
    def _url(self, repository: str) -> URL: ...

    @abstractmethod
    def _pulls_url(self, repository: str) -> URL: ...

    @abstractmethod
    def _pull(self, row: Any) -> Pull: ...


async def steady(read: Callable[[], Awaitable[list[list[Numbered]]]], what: str) -> list[Numbered]:
    # When one closes between two pages, another slips back onto the page that was just read. So a long
    # listing is read until it stands still. With a token, a 304 costs none of GitHub's rate limit.
    before = set[int]()
    for _ in range(_READINGS):
        pages = await read()
        rows = list(chain(*pages))
        numbers = {row.number for row in rows}
        if len(pages) == 1 or numbers == before:
            return rows
        before = numbers
    raise Unavailable(f"{what} kept changing while they were listed")


async def unless(request: Awaitable[T], *statuses: HTTPStatus) -> T | None:
    """None for a refusal with one of the statuses. A rate limit is still an error, though it be a 403."""
    try:
        return await request
    except ForgeError as error:
        if isinstance(error, Unavailable) or error.status not in statuses:
            raise
        return None


def not_seen_yet(forge: Forge, branch: str, error: ForgeError) -> Unavailable:
    """The API learns of a push a little later than git does. On GitLab that can take half a minute."""
    return Unavailable(f"{forge.type} does not show branch {branch} yet", error.status, error.said)


def path(forge: Forge, repository: str) -> str:
    """The repository as the API names it, without the sub-path under which the forge is served."""
    under = re.sub(r"/api/v\d+/*$", "", URL(forge.api_url).path).strip("/")
    rest = repository.removeprefix(f"{under}/") if under else repository
    # An ssh address has no sub-path, but its owner may have the same name.
    name = rest if "/" in rest else repository
    nesting = "+" if forge.type == "GitLab" else ""
    if not re.fullmatch(f"{_SEGMENT}(/{_SEGMENT}){nesting}", name, re.ASCII):
        raise ForgeError("a repository is named OWNER/NAME")
    return name


def current(pulls: Iterable[Pull], branch: str) -> Pull | None:
    """The branch's open pull request, or else its latest."""
    own = (pull for pull in pulls if pull.branch == branch and not pull.from_fork)
    return max(own, key=lambda pull: (pull.open, pull.number), default=None)
