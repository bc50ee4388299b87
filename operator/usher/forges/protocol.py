"""What Usher asks of a forge. GitLab's merge requests are called pull requests too."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, Self


class ForgeError(Exception):
    """A refusal. The message is a clause that names the cause and what to do, and never holds the token."""

    def __init__(self, message: str, status: int | None = None, said: str = "") -> None:
        super().__init__(f'{message} (it said "{said}")' if said else message)
        self.status, self.said = status, said  # the forge's own


class Unavailable(ForgeError):
    """Trying later may help. A write may have been carried out all the same."""


class Pull(NamedTuple):
    number: int
    branch: str
    commit: str
    draft: bool
    created_at: datetime
    merged_at: datetime | None
    url: str = ""  # the page for people
    open: bool = True
    title: str = ""  # as the forge shows it, with any mark of a draft
    from_fork: bool = False


class Project(NamedTuple):
    default_branch: str  # an empty repository may have ""
    public: bool
    can_push: bool | None  # the account's right, if the forge says. The token's scopes may be narrower


class User(NamedTuple):
    id: int  # compare this, since a name can change. 0 for an account that has been deleted
    name: str
    may_change: str = ""  # `issues` or `code`, if what they did proves it. Only `may_write` reads this


class IssueState(NamedTuple):
    """What a listing tells of an issue."""

    number: int
    open: bool
    labels: frozenset[str]  # casefolded
    changed_at: datetime  # moves for many reasons, a comment of Usher's own among them


class Issue(NamedTuple):
    state: IssueState
    author: User
    title: str
    body: str
    url: str  # the page for people


class Changes(NamedTuple):
    issues: list[IssueState]  # open or closed, with any label or none, by number
    pulls: list[int]  # those that were opened, pushed to, reviewed, closed or otherwise changed
    since: datetime  # for the next call, by the forge's own clock


class Labelling(NamedTuple):
    id: int  # never changes, and is greater for a later labelling of the same issue
    by: User
    at: datetime


class Comment(NamedTuple):
    id: int
    author: User
    body: str  # a forge may have trimmed the white space at its ends


class FailedCheck(NamedTuple):
    name: str
    summary: str  # what the check says of itself, in 4,000 characters at most, or ""
    url: str  # the page for people, or ""
    job: int | None = None  # for `log_end`


@dataclass(frozen=True)
class Checks:
    """Only a check's latest run counts. One that was cancelled, skipped or may fail has not failed.

    On GitHub, a workflow that a second event starts on the same commit has checks of its own.
    """

    failed: list[FailedCheck]  # by name
    running: bool  # some are queued or running
    count: int  # 0 until the first is reported, which may be a while after the push


class Review(NamedTuple):
    id: int  # never changes. It does not tell the order of two reviews
    by: User
    at: datetime
    body: str  # may be "". On GitLab it is always among the remarks instead
    url: str


class Remark(NamedTuple):
    """One comment of a review."""

    path: str  # "" if it is about no file
    line: int | None  # in the file as it was reviewed
    body: str


class Client(Protocol):
    """A repository is OWNER/NAME, or the whole path of its address. No write is ever sent twice.

    Every request is bounded in time and size, and every read is conditional where the forge allows it.
    A listing is whole, or it is an error. An error about one issue says nothing of the others.

    A poll that finds nothing new takes 3 requests at most if it calls `changes`, and `checks` for one commit.
    Checks are the one thing that `changes` does not tell of, so open pull requests take turns at that.
    """

    async def __aenter__(self) -> Self: ...

    async def __aexit__(self, *_: object) -> None: ...

    async def project(self, repository: str) -> Project: ...

    async def open_pulls(self, repository: str) -> list[Pull]:
        """All of them, oldest first, or an error."""

    async def merged_pulls(self, repository: str) -> list[Pull]:
        """Those among the 1,000 closed ones that changed last."""

    async def conflicts(self, repository: str, number: int) -> bool:
        """A forge may not know until some time after it was first asked."""

    async def pull_from(self, repository: str, branch: str) -> Pull | None:
        """The open one from this repository's own branch, or else the latest that was closed or merged."""

    async def open_pull(
        self, repository: str, *, branch: str, base: str, title: str, body: str, draft: bool
    ) -> Pull:
        """The branch must have been pushed, so a forge that does not know it is `Unavailable`."""

    async def update_pull(
        self, repository: str, pull: Pull, *, title: str, body: str | None, draft: bool
    ) -> Pull:
        """`draft` turns a ready one into a draft. Only a person turns a draft into a ready one.

        With None, the body stays as it is.
        """

    async def pull(self, repository: str, number: int) -> Pull | None:
        """None if it has been deleted."""

    async def me(self) -> User:
        """The token's account, or a GitHub App's bot: the author of the comments that this client adds."""

    async def may_write(self, repository: str, user: User) -> bool:
        """Whether they may push now. Pass the `User` as it came with the labelling or the review.

        Someone may not if the forge does not know them, or does not let the token find out.
        """

    async def changes(self, repository: str, since: datetime | None) -> Changes:
        """What has changed from `since` on. With nothing new it takes one request, or two on GitLab.

        Begin with None, which lists nothing and only gives a `since`, and then read `labelled_issues`.
        Go on to the new `since` only once an answer has been dealt with, and no change is missed.
        Answers overlap by some seconds, or a minute on GitLab: two changes can have one `changed_at`.
        An issue that is deleted, or moved to another repository, need not show.
        """

    async def labelled_issues(self, repository: str, label: str) -> list[IssueState]:
        """All open issues with the label, in any letter case, by number. Never a pull request."""

    async def issue(self, repository: str, number: int) -> Issue | None:
        """None if it has been deleted or moved away, or is a pull request.

        A repository that the token can no longer see is an error, and not None.
        """

    async def labelling(self, repository: str, number: int, label: str) -> Labelling | None:
        """The last time that the issue was given the label, whether or not it still has it.

        None if the forge has no record of one, as it may not for a moment after the labelling.
        """

    async def edited_since(self, repository: str, issue: Issue, labelling: Labelling) -> bool:
        """Whether the title or the body in `issue` may differ from what they were at the labelling.

        Read the issue after the labelling, and before this. Gitea records no edits, so there any later
        change counts, even a comment of Usher's own. An edit within the labelling's second may not count.
        """

    async def comments(self, repository: str, number: int, *, on_pull: bool = False) -> list[Comment]:
        """Those of an issue, or of a pull request, oldest first. None of the forge's own notes."""

    async def add_comment(self, repository: str, number: int, body: str, *, on_pull: bool = False) -> Comment:
        """The body is cut to fit, and runs no quick action. An @name in it does mention that person."""

    async def edit_comment(
        self, repository: str, number: int, comment: int, body: str, *, on_pull: bool = False
    ) -> Comment | None:
        """None if the comment has been deleted."""

    async def checks(self, repository: str, commit: str) -> Checks:
        """One request, or two on GitHub, for up to 50 checks. It reads no log."""

    async def log_end(self, repository: str, check: FailedCheck) -> str:
        """The last 16 KiB at most, as plain text. "" if the forge has none that the token can see."""

    async def change_requests(self, repository: str, number: int) -> list[Review]:
        """The reviews that ask for changes, oldest first. Ask `may_write` about each one's author.

        It leaves out those that were dismissed, and those whose author has approved since.
        """

    async def remarks(self, repository: str, number: int, review: Review) -> list[Remark]:
        """The comments that the review's author sent with it."""
