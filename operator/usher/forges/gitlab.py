"""GitLab, where a pull request is a merge request and its number is its `iid`."""

import re
from datetime import datetime
from typing import Any
from urllib.parse import quote

from yarl import URL

from usher.api import times
from usher.forges import common, wording
from usher.forges.protocol import ForgeError, Project, Pull

_DRAFT = re.compile(r"\s*(Draft:|\[Draft\]|\(Draft\))", re.IGNORECASE)
DEVELOPER = 30  # the lowest access level that may push


class GitLab(common.Common):
    OPEN = {"state": "opened", "order_by": "created_at", "sort": "asc", "per_page": 100}
    MERGED = {"state": "merged", "order_by": "updated_at", "sort": "desc", "per_page": 100}

    async def project(self, repository: str) -> Project:
        return await self._http.get(self._url(repository), _project)

    async def conflicts(self, repository: str, number: int) -> bool:
        return await self._http.get(self._pulls_url(repository) / str(number), _conflicts)

    async def pull_from(self, repository: str, branch: str) -> Pull | None:
        query: common.Query = {**self.OPEN, "state": "all", "sort": "desc", "source_branch": branch}
        return common.current(await self._latest(repository, query), branch)

    async def open_pull(
        self, repository: str, *, branch: str, base: str, title: str, body: str, draft: bool
    ) -> Pull:
        content = {"source_branch": branch, "target_branch": base} | _words(title, body, draft)
        try:
            pull = await self._http.write("POST", self._pulls_url(repository), content, self._pull)
        except ForgeError as error:
            if "source_branch does not exist" in error.said:
                raise common.not_seen_yet(self._forge, branch, error) from None
            raise
        return self._kept_draft(pull, draft)

    async def update_pull(
        self, repository: str, pull: Pull, *, title: str, body: str | None, draft: bool
    ) -> Pull:
        url, draft = self._pulls_url(repository) / str(pull.number), draft or pull.draft
        pull = await self._http.write("PUT", url, _words(title, body, draft), self._pull)
        return self._kept_draft(pull, draft)

    def _url(self, repository: str) -> URL:
        name = quote(common.path(self._forge, repository), safe="")
        return self._http.root.joinpath("projects", name, encoded=True)

    def _pulls_url(self, repository: str) -> URL:
        return self._url(repository) / "merge_requests"

    def _pull(self, row: Any) -> Pull:
        # One that was merged long ago, or imported, may not say when.
        merged_at = (row.get("merged_at") or row["updated_at"]) if row["state"] == "merged" else None
        return Pull(
            int(row["iid"]),
            row["source_branch"],
            row["sha"] or "",
            bool(row["draft"]),
            datetime.fromisoformat(row["created_at"]),
            times.parse_time(merged_at),
            url=row["web_url"],
            open=row["state"] in ("opened", "locked"),  # locked while it is being merged
            title=row["title"],
            from_fork=row["source_project_id"] != row["target_project_id"],
        )


def _words(title: str, body: str | None, draft: bool) -> dict[str, Any]:
    marked = f"Draft: {title}" if draft and not _DRAFT.match(title) else title
    description = {} if body is None else {"description": wording.body(wording.inert(body))}
    return {"title": wording.title(marked)} | description


def _project(row: Any) -> Project:
    # An administrator has no level, and a reader with no token is shown little more than the name.
    levels = [each["access_level"] for each in (row.get("permissions") or {}).values() if each]
    can_push = max(levels) >= DEVELOPER if levels else None
    public = row.get("visibility", "public") == "public"
    if "path_with_namespace" not in row:
        raise TypeError
    return Project(row.get("default_branch") or "", public, False if row.get("archived") else can_push)


def _conflicts(row: Any) -> bool:
    return bool(row["has_conflicts"])
