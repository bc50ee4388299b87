"""Issues, comments, checks and reviews on GitLab. It tells of edits and reviews only in its own notes."""

import re
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import Any, NamedTuple

from yarl import URL

from usher.forges import activity, common, wording
from usher.forges.activity import Labelled, Listed, Outcome, Verdict, each
from usher.forges.gitlab import DEVELOPER, GitLab
from usher.forges.protocol import (
    Changes,
    Checks,
    Comment,
    Issue,
    IssueState,
    Labelling,
    Remark,
    Review,
    User,
)

_EDITED = re.compile(r"(<\w+>)?(changed (the )?(title|description)|marked the (checklist item|task))")
_VERDICTS = {"requested changes": False, "approved this merge request": True}
# Not `created`, which a job stays for ever behind one that a person must start.
_RUNNING = "waiting_for_resource", "preparing", "waiting_for_callback", "pending", "running"


class _Note(NamedTuple):
    id: int
    by: User
    at: datetime
    system: bool
    remark: Remark

    @property
    def is_verdict(self) -> bool:
        return self.system and self.remark.body in _VERDICTS


class GitLabActivity(GitLab, activity.Activity):
    # A label or a note leaves `updated_at` alone if that is under a minute old.
    OVERLAP = timedelta(seconds=70)
    LOG = "jobs/{job}/trace"

    async def me(self) -> User:
        return await self._http.get(self._http.root / "user", _user)

    async def may_write(self, repository: str, user: User) -> bool:
        url = self._url(repository) / f"members/all/{user.id}"
        return bool(await self._if_there(repository, self._http.get(url, _writes)))

    async def changes(self, repository: str, since: datetime | None) -> Changes:
        url, query = self._url(repository), {"state": "all", "order_by": "updated_at", "sort": "desc"}
        pulls, following = await self._changed(url / "merge_requests" % query, each(_listed), since)
        # A project that keeps its issues elsewhere refuses this, and can still have follow-ups.
        asking = self._changed(url / "issues" % query, each(_listed), since)
        issues, _ = await common.unless(asking, HTTPStatus.FORBIDDEN) or ([], None)
        numbers = sorted({row.state.number for row in pulls})
        return Changes(activity.by_number(row.state for row in issues), numbers, following)

    async def labelled_issues(self, repository: str, label: str) -> list[IssueState]:
        # Its filter minds letter case, splits at commas, and takes None and Any as orders.
        url, query = self._url(repository), {"state": "opened", "sort": "asc"}
        names = await self._all(url / "labels" % {"search": label}, each(_name))
        spellings = {name for name in names if name.casefold() == label.casefold()}
        if not spellings:
            return []
        if len(spellings) == 1 and "," not in label and label.casefold() not in ("none", "any"):
            query["labels"] = spellings.pop()
        return await self._labelled(url / "issues" % query, each(_listed), label)

    async def issue(self, repository: str, number: int) -> Issue | None:
        return await self._if_there(repository, self._http.get(self._issue_url(repository, number), _issue))

    async def labelling(self, repository: str, number: int, label: str) -> Labelling | None:
        url = self._issue_url(repository, number) / "resource_label_events"
        return activity.latest(await self._all(url, each(_labelled)), label)

    async def edited_since(self, repository: str, issue: Issue, labelling: Labelling) -> bool:
        notes = await self._notes(repository, issue.state.number, on_pull=False)
        return any(
            note.system and note.at >= labelling.at and _EDITED.match(note.remark.body) for note in notes
        )

    async def comments(self, repository: str, number: int, *, on_pull: bool = False) -> list[Comment]:
        notes = await self._notes(repository, number, on_pull)
        return [Comment(it.id, it.by, it.remark.body) for it in notes if not (it.system or it.remark.path)]

    async def add_comment(self, repository: str, number: int, body: str, *, on_pull: bool = False) -> Comment:
        url = self._notes_url(repository, number, on_pull)
        return await self._http.write("POST", url, _words(body), _comment)

    async def edit_comment(
        self, repository: str, number: int, comment: int, body: str, *, on_pull: bool = False
    ) -> Comment | None:
        url = self._notes_url(repository, number, on_pull) / str(comment)
        return await self._if_there(repository, self._http.write("PUT", url, _words(body), _comment))

    async def checks(self, repository: str, commit: str) -> Checks:
        url = self._url(repository) / f"repository/commits/{activity.commit_id(commit)}/statuses"
        # A commit may have had several pipelines.
        outcomes = sorted(await self._all(url, each(_status)), key=lambda outcome: outcome.check.job or 0)
        return activity.tally(list({outcome.check.name: outcome for outcome in outcomes}.values()))

    async def change_requests(self, repository: str, number: int) -> list[Review]:
        notes = [note for note in await self._notes(repository, number, on_pull=True) if note.is_verdict]
        if not notes:
            return []
        page = (await self._http.get(self._pulls_url(repository) / str(number), self._pull)).url
        return activity.standing(
            Verdict(
                Review(note.id, note.by, note.at, "", f"{page}#note_{note.id}"), _VERDICTS[note.remark.body]
            )
            for note in notes
        )

    async def remarks(self, repository: str, number: int, review: Review) -> list[Remark]:
        # The API does not tie a note to a review. So they are what its author wrote since their last verdict.
        notes = await self._notes(repository, number, on_pull=True)
        own = [note for note in notes if note.by.id == review.by.id and note.id < review.id]
        start = max((note.id for note in own if note.is_verdict), default=0)
        return [note.remark for note in own if note.id > start and not note.system]

    async def _notes(self, repository: str, number: int, on_pull: bool) -> list[_Note]:
        url = self._notes_url(repository, number, on_pull) % {"order_by": "created_at", "sort": "asc"}
        # Internal notes are for members only, and what an agent reads may end up in a public pull request.
        return [note for note in await self._all(url, each(_note)) if note]

    def _notes_url(self, repository: str, number: int, on_pull: bool) -> URL:
        return self._url(repository) / ("merge_requests" if on_pull else "issues") / f"{number}/notes"


def _words(body: str) -> dict[str, Any]:
    return {"body": wording.body(wording.inert(body))}


def _user(row: Any) -> User:
    return User(int(row["id"]), row["username"]) if row else activity.NOBODY


def _writes(row: Any) -> bool:
    return bool(row["access_level"] >= DEVELOPER and row["state"] == "active")


def _name(row: Any) -> str:
    return str(row["name"])


def _listed(row: Any) -> Listed:
    labels = frozenset(label.casefold() for label in row["labels"])
    changed_at = datetime.fromisoformat(row["updated_at"])
    return Listed(IssueState(int(row["iid"]), row["state"] == "opened", labels, changed_at), is_pull=False)


def _issue(row: Any) -> Issue:
    return Issue(
        _listed(row).state, _user(row["author"]), row["title"], row["description"] or "", row["web_url"]
    )


def _labelled(row: Any) -> Labelled | None:
    if row["action"] != "add" or not row["label"]:
        return None
    at = datetime.fromisoformat(row["created_at"])
    return Labelled(row["label"]["name"], Labelling(int(row["id"]), _user(row["user"]), at))


def _comment(row: Any) -> Comment:
    return Comment(int(row["id"]), _user(row["author"]), row["body"])


def _note(row: Any) -> _Note | None:
    if row.get("internal") and not row["system"]:
        return None
    place = row.get("position") or {}
    remark = Remark(place.get("new_path") or "", place.get("new_line") or place.get("old_line"), row["body"])
    at = datetime.fromisoformat(row["created_at"])
    return _Note(int(row["id"]), _user(row["author"]), at, bool(row["system"]), remark)


def _status(row: Any) -> Outcome:
    check = activity.check(row["name"], row["description"], row["target_url"], int(row["id"]))
    return Outcome(check, row["status"] == "failed" and not row["allow_failure"], row["status"] in _RUNNING)
