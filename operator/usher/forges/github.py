"""GitHub and GitHub Enterprise."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from yarl import URL

from usher.api import times
from usher.api.resources import Json
from usher.forges import common, wording
from usher.forges.protocol import ForgeError, Project, Pull, Unavailable

T = TypeVar("T")

_TO_DRAFT = """mutation($id: ID!) {
  convertPullRequestToDraft(input: {pullRequestId: $id}) { pullRequest { isDraft } }
}"""
_NO_DRAFTS = "draft pull requests are not supported"


class GitHub(common.Common):
    OPEN = {"state": "open", "sort": "created", "direction": "asc", "per_page": 100}
    MERGED = {"state": "closed", "sort": "updated", "direction": "desc", "per_page": 100}

    async def project(self, repository: str) -> Project:
        return await self._http.get(self._url(repository), _project)

    async def conflicts(self, repository: str, number: int) -> bool:
        return await self._http.get(self._pulls_url(repository) / str(number), _conflicts)

    async def pull_from(self, repository: str, branch: str) -> Pull | None:
        # The filter needs the present owner, and the address may date from before a transfer.
        owner = await self._http.get(self._url(repository), _owner)
        query: common.Query = {**self.OPEN, "state": "all", "direction": "desc", "head": f"{owner}:{branch}"}
        return common.current(await self._latest(repository, query), branch)

    async def open_pull(
        self, repository: str, *, branch: str, base: str, title: str, body: str, draft: bool
    ) -> Pull:
        content = {"head": branch, "base": base, "draft": draft} | _words(title, body)
        try:
            pull = await self._http.write("POST", self._pulls_url(repository), content, self._pull)
        except ForgeError as error:
            if "field head" in error.said and "code invalid" in error.said:
                raise common.not_seen_yet(self._forge, branch, error) from None
            raise _explained(error, repository) from None
        return self._kept_draft(pull, draft)

    async def update_pull(
        self, repository: str, pull: Pull, *, title: str, body: str | None, draft: bool
    ) -> Pull:
        url = self._pulls_url(repository) / str(pull.number)
        pull, node = await self._http.write(
            "PATCH", url, _words(title, body), lambda row: (self._pull(row), row["node_id"])
        )
        if draft and not pull.draft:
            pull = pull._replace(draft=await self._to_draft(repository, pull, node))
        return self._kept_draft(pull, draft)

    async def _to_draft(self, repository: str, pull: Pull, node: str) -> bool:
        """The REST API cannot do this."""
        refusal = f"GitHub did not make {pull.url} a draft: mark it as one by hand"
        try:
            return await self._graphql(_TO_DRAFT, {"id": node}, _converted, refusal)
        except ForgeError as error:
            raise _explained(error, repository) from None

    async def _graphql(self, query: str, variables: Json, parse: Callable[[Any], T], refusal: str) -> T:
        def parse_answer(answer: Any) -> T:
            errors = answer.get("errors") or []  # GraphQL refuses with a 200
            if any(each.get("type") == "RATE_LIMITED" for each in errors):
                raise Unavailable("GitHub's rate limit is used up")
            if errors:
                raise ForgeError(refusal, said=self._http.quote(errors))
            return parse(answer["data"])

        root = self._http.root
        url = (root.parent if root.path.endswith("/api/v3") else root) / "graphql"
        return await self._http.write("POST", url, {"query": query, "variables": variables}, parse_answer)

    def _url(self, repository: str) -> URL:
        return self._http.root / "repos" / common.path(self._forge, repository)

    def _pulls_url(self, repository: str) -> URL:
        return self._url(repository) / "pulls"

    def _pull(self, row: Any) -> Pull:
        source = row["head"]["repo"]  # null once a fork has been deleted
        return Pull(
            int(row["number"]),
            row["head"]["ref"],
            row["head"]["sha"],
            bool(row.get("draft")),
            datetime.fromisoformat(row["created_at"]),
            times.parse_time(row.get("merged_at")),
            url=row["html_url"],
            open=row["state"] == "open",
            title=row["title"],
            from_fork=not source or source["id"] != row["base"]["repo"]["id"],
        )


def _words(title: str, body: str | None) -> dict[str, Any]:
    return {"title": wording.title(title)} | ({} if body is None else {"body": wording.body(body)})


def _project(row: Any) -> Project:
    rights = row.get("permissions") or {}
    # An App's token is shown as having no rights at all, not even the one that it has just used.
    can_push = bool(rights["push"]) if rights.get("pull") else None
    return Project(row["default_branch"], not row["private"], False if row.get("archived") else can_push)


def _owner(row: Any) -> str:
    return str(row["owner"]["login"])


def _conflicts(row: Any) -> bool:
    return row["mergeable"] is False


def _converted(data: Any) -> bool:
    return bool(data["convertPullRequestToDraft"]["pullRequest"]["isDraft"])


def _explained(error: ForgeError, repository: str) -> ForgeError:
    if _NO_DRAFTS not in error.said.lower():
        return error
    return ForgeError(
        f"the GitHub plan of {repository} has no draft pull requests: "
        "submit the item without noMerge, or with deliver: Branch",
        error.status,
        error.said,
    )
