"""Takes finished work to its branch and its pull request. Each step can be repeated without harm."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from usher.api.reasons import Reason
from usher.api.repository import Deliver, PullRequest, SavedWork
from usher.forges.protocol import Client, Pull
from usher.git.program import GitError
from usher.workspace import objections, summaries
from usher.workspace.errors import Failure, Outage, step
from usher.workspace.origin import Origin
from usher.workspace.pushing import Push
from usher.workspace.saving import Saver
from usher.workspace.screening import Cause
from usher.workspace.snapshots import Snapshot


class Delivered(NamedTuple):
    reason: Reason
    message: str
    pull_request: PullRequest | None = None


class Delivery:
    def __init__(self, saver: Saver) -> None:
        self._saver, self._run, self._task = saver, saver.run, saver.run.task
        found, places = saver.snapshot(), saver.run.places
        others = {name.removeprefix("refs/"): Cause.OTHER_COMMITS for name in found.others}
        found = replace(found, left_out=found.left_out | others)
        self._run.tell(left_out=saver.named(found))
        written, prompt = saver.text_of(places.summary), saver.text_of(os.path.realpath(places.input))
        left_out = saver.named(found, ignored=False)
        self._summary = summaries.of(written, prompt, self._task.item, left_out, self._task.use.closes)
        self._has_news = summaries.is_written(written) or bool(left_out)
        with step("The work could not be committed"):
            protected = saver.published.protected_changes(
                (work := self._committed(found)).head, self._task.repository.protected_paths
            )
        self._objections = list(objections.of(found, protected, empty=saver.is_empty(found)))
        self._finished = not any(each.needs_the_agent for each in self._objections)
        self._work, self._agents_head = work if self._finished else found, found.head

    def attempt(self) -> Delivered:
        origin = self._run.origin()
        if self._saver.is_empty(self._work) and not self._objections and not self._lacks_its_pull(origin):
            return Delivered(Reason.NO_CHANGES, "The agent changed nothing.")
        # If the branch were ahead of a checkpoint, an attempt that resumed from that could conflict with it.
        # Without a checkpoint, the branch is as safe a place as any, and a short run is spared two pushes.
        if (self._saver.saved or self.leaves_work_behind) and not self._objections:
            self._save(origin)
            self._run.tell(checkpoint=self._saver.checkpoint)
        try:
            if self._objections:
                raise Failure(" ".join(each.words for each in self._objections))
            return self._deliver(origin)
        except Failure as failure:
            raise type(failure)(f"{failure} {self._save(origin)}".strip()) from None

    @property
    def leaves_work_behind(self) -> bool:
        return bool(self._work.others)

    def saved(self, outcome: Delivered) -> SavedWork:
        """What the remote has of the clone, once it has come to that outcome."""
        kept = self._saver.checkpointed if self.leaves_work_behind else None
        if outcome.reason == Reason.NO_CHANGES:  # nothing went to the branch
            return (kept or SavedWork()).but(delivered=True)
        commits = dict.fromkeys([self._agents_head, *(kept.commits if kept else ())])
        return SavedWork(commits=list(commits), tree=self._work.tree, delivered=True)

    def drop_checkpoints(self) -> None:
        """The work is delivered, so a ref that stays is only untidy."""
        if saved := self._saver.saved:
            with suppress(Failure, GitError):
                origin, removals = self._run.origin(), [f":{ref}" for ref in saved.note.refs]
                git = origin.reach(replace(self._saver.clone.git, timeout=30))
                git("push", "--quiet", "--no-verify", "--", origin.url, *removals)

    def _committed(self, found: Snapshot) -> Snapshot:
        git, start = self._saver.clone.git, self._saver.published.start
        head, title = found.head, self._summary.title
        if found.tree != git.tree_of(head):
            head = git.commit(found.tree, [head], title)
        if not git.contains(head, start):
            # The agent rewrote commits that are on the remote. Its files stand, and so do those commits.
            head = git.commit(found.tree, [start, head], title)
        return replace(found, head=head)

    def _lacks_its_pull(self, origin: Origin) -> bool:
        """An earlier attempt pushed the branch, and got no further."""
        branch, wanted = self._saver.checked_out.continues, self._task.use.deliver == Deliver.PULL_REQUEST
        if not (branch and wanted and self._task.resume):
            return False
        with step("The pull requests could not be read"):
            return origin.pull_from(branch) is None

    def _save(self, origin: Origin) -> str:
        """Returns the refusal, if any. A host may refuse refs/usher/, and still take the branch."""
        try:
            self._saver.save(self._work, finished=self._finished, origin=origin)
        except Outage:
            raise
        except Failure as refusal:
            return str(refusal)
        saved = self._saver.saved
        return objections.TAKEN_OUT if saved and self._saver.enabled and saved.tree != self._work.tree else ""

    def _deliver(self, origin: Origin) -> Delivered:
        with step("The push failed"):
            push = Push(self._saver, origin, self._work.head, self._summary.title)
            if not self._saver.is_empty(self._work) and push.has_landed():
                return Delivered(Reason.NO_CHANGES, "The base has this work already.")
            branch = push.run()
        self._run.tell(facts=self._saver.checked_out.facts.but(branch=branch))
        if self._task.use.deliver == Deliver.BRANCH:
            return Delivered(Reason.COMPLETED, f"The work is on branch {branch}.")
        with step(f"The work is on branch {branch}, but its pull request failed"):
            pull = origin.ask(partial(self._propose, branch, push.found(branch)))
        shown = PullRequest(url=pull.url, number=pull.number, branch=branch)
        return Delivered(Reason.COMPLETED, f"The work is in {pull.url}", shown)

    async def _propose(self, branch: str, existed: bool, forge: Client, repository: str) -> Pull:
        (title, body), draft = self._summary, self._task.draft
        if existed and (pull := await forge.pull_from(repository, branch)) and pull.open:
            if self._has_news:
                return await forge.update_pull(repository, pull, title=title, body=body, draft=draft)
            # What an earlier run or a person wrote there says more than a quotation of the task.
            if draft and not pull.draft:
                return await forge.update_pull(repository, pull, title=pull.title, body=None, draft=True)
            return pull
        base = self._saver.checked_out.facts.base
        return await forge.open_pull(
            repository, branch=branch, base=base, title=title, body=body, draft=draft
        )
