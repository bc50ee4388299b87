"""Gitea and Forgejo."""

import re
from datetime import datetime
from typing import Any
from urllib.parse import quote

from yarl import URL

from usher.api import times
from usher.forges import common, wording
from usher.forges.protocol import Project, Pull

_DRAFT = re.compile(r"\s*(WIP:|\[WIP\])", re.IGNORECASE)
_MOST_CANDIDATES = 50


class Gitea(common.Common):
    PAGE_SIZE = 50
    OPEN = {"state": "open", "sort": "oldest", "limit": 50}
    MERGED = {"state": "closed", "sort": "recentupdate", "limit": 50}

    async def project(self, repository: str) -> Project:
        return await self._http.get(self._url(repository), _project)

    async def conflicts(self, repository: str, number: int) -> bool:
        return await self._http.get(self._pulls_url(repository) / str(number), _conflicts)

    async def pull_from(self, repository: str, branch: str) -> Pull | None:
        # Gitea cannot list by head, and a listing costs it a look into git for every row.
        [recent], more = await self._pages(repository, {**self.MERGED, "state": "all"}, self.PAGE_SIZE)
        found = common.current(recent, branch)
        if not more or (found and found.open):
            return found
        return common.current([*recent, *await self._older(repository, branch)], branch)

    async def open_pull(
        self, repository: str, *, branch: str, base: str, title: str, body: str, draft: bool
    ) -> Pull:
        content = {"head": branch, "base": base} | _words(title, body, draft)
        pull = await self._http.write("POST", self._pulls_url(repository), content, self._pull)
        return self._kept_draft(pull, draft)

    async def update_pull(
        self, repository: str, pull: Pull, *, title: str, body: str | None, draft: bool
    ) -> Pull:
        url, draft = self._pulls_url(repository) / str(pull.number), draft or pull.draft
        pull = await self._http.write("PATCH", url, _words(title, body, draft), self._pull)
        return self._kept_draft(pull, draft)

    async def _older(self, repository: str, branch: str) -> list[Pull]:
        """The branch's first pull request into the default branch, and those that end at a commit of its."""
        url, default = self._pulls_url(repository), (await self.project(repository)).default_branch
        first = url.joinpath(quote(default, safe=""), quote(branch), encoded=True)
        numbers = await self._numbers_on(repository, branch, default)
        pulls = [await self._find(each, self._pull) for each in (first, *(url / str(n) for n in numbers))]
        return [pull for pull in pulls if pull]

    async def _numbers_on(self, repository: str, branch: str, default: str) -> list[int]:
        """refs/pull/N/head follows its branch: a moment behind a push, and no longer once N is closed."""
        url = self._url(repository)
        tip = await self._find(url / "branches" / branch, _tip)
        if tip is None:
            return []
        bare = {"stat": "false", "files": "false", "verification": "false", "limit": "50"}
        own = await self._http.get(url / "commits" % {"sha": tip, "not": default, **bare}, _commits)
        heads = await self._find(url / "git/refs/pull", _heads) or {}
        numbers = (number for number, commit in heads.items() if commit == tip or commit in own)
        return sorted(numbers)[-_MOST_CANDIDATES:]

    def _url(self, repository: str) -> URL:
        return self._http.root / "repos" / common.path(self._forge, repository)

    def _pulls_url(self, repository: str) -> URL:
        return self._url(repository) / "pulls"

    def _pull(self, row: Any) -> Pull:
        return Pull(
            int(row["number"]),
            row["head"]["label"],  # its ref turns into refs/pull/N/head when the branch is deleted
            row["head"]["sha"],
            _is_draft(row),
            datetime.fromisoformat(row["created_at"]),
            times.parse_time(row.get("merged_at")),
            url=row["html_url"],
            open=row["state"] == "open",
            title=row["title"],
            from_fork=row["head"]["repo_id"] != row["base"]["repo_id"],
        )


def _words(title: str, body: str | None, draft: bool) -> dict[str, Any]:
    marked = f"WIP: {title}" if draft and not _DRAFT.match(title) else title
    return {"title": wording.title(marked)} | ({} if body is None else {"body": wording.body(body)})


def _is_draft(row: Any) -> bool:
    return bool(row.get("draft", _DRAFT.match(row["title"])))  # older versions have no such field


def _project(row: Any) -> Project:
    public = not row["private"] and row["owner"].get("visibility", "public") == "public"
    can_push = (row.get("permissions") or {}).get("push")
    return Project(row["default_branch"], public, False if row["archived"] or row["mirror"] else can_push)


def _conflicts(row: Any) -> bool:
    """No draft is `mergeable`, so whether one conflicts cannot be told."""
    return row["mergeable"] is False and not _is_draft(row)


def _tip(row: Any) -> str:
    return str(row["commit"]["id"])


def _commits(rows: Any) -> set[str]:
    return {row["sha"] for row in rows}


def _heads(rows: Any) -> dict[int, str]:
    named = ((re.fullmatch(r"refs/pull/(\d+)/head", row["ref"]), row["object"]["sha"]) for row in rows)
    return {int(name[1]): commit for name, commit in named if name}
