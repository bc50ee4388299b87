"""One pass: gather the facts, ask the judge, and salvage or remove what may go."""

import asyncio
import logging
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from usher.api import times, workspaces
from usher.api.pool import ReleaseWindow
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase, Salvage
from usher.api.repository import SavedWork
from usher.api.resources import POOLS
from usher.kube.client import ApiError
from usher.steward.findings import Chore, Findings, Target, Unreadable
from usher.steward.node import archive_store, judge, users
from usher.steward.node.context import Context
from usher.steward.node.disk import DiskError
from usher.steward.node.judge import Case
from usher.steward.node.pulls import Pulls
from usher.steward.records import Request
from usher.steward.statuses import Outcome, Verdict

log = logging.getLogger(__name__)

_PAUSE = 0.2  # between removals
_EDITED = Verdict(ReclaimPhase.PENDING, Reason.DEFERRED, "It was edited or superseded meanwhile.")
_CHANGED = Verdict(ReclaimPhase.PENDING, Reason.DEFERRED, "It changed while it was being salvaged.")


class _Judged(NamedTuple):
    verdict: Verdict
    found: Findings
    target: Target
    saved: list[str]  # commits and trees that a remote has, although the repository does not know


class Pass:
    def __init__(self, context: Context) -> None:
        self._context, self._disk, self._client = context, context.disk, context.client
        self._pulls = Pulls(context.forges, context.settings.exempt_hosts)
        self._removed = 0
        self._resumed: dict[str, Verdict] = {}

    @property
    def may_remove(self) -> bool:
        return self._context.settings.apply and self._removed < judge.REMOVALS_PER_PASS

    async def begin(self) -> list[str]:
        """Finish the removals that a crash or a failure left in the trash. Returns their requests' UIDs."""
        await self._disk.look_again()
        for name in await self._disk.leftovers() if self._context.settings.apply else ():
            self._resumed[name] = await self._delete(name)
        return [uid for uid, verdict in self._resumed.items() if verdict == judge.REMOVED]

    async def settle(self, request: Request, now: datetime, *, disk_low: bool) -> Outcome:
        """The verdict, carried out."""
        if request.uid in self._resumed:
            return self._finished_earlier(request, self._resumed[request.uid])
        first = await self._judge(request, now, disk_low)
        if first.found.gone:
            return self._finished_earlier(request, first.verdict)
        if first.verdict == judge.SALVAGED:
            return await self._salvage(request, first, now, disk_low)
        if first.verdict != judge.REMOVED:
            return Outcome(first.verdict, first.found)
        last = await self._judge_afresh(request, first, now, disk_low)
        if last.verdict == judge.REMOVED:
            return Outcome(await self._remove(request, last), last.found)
        return Outcome(_CHANGED if last.verdict == judge.SALVAGED else last.verdict, last.found)

    def _finished_earlier(self, request: Request, verdict: Verdict) -> Outcome:
        """A steward may have died between a salvage and its status. The archive's name tells."""
        found = Findings(bytes=None if verdict.reason == Reason.ALREADY_GONE else request.bytes)
        part = workspaces.part_of(self._context.root, request.target.path)
        if (archive := self._context.archives.made_for(request, part)) is None:
            return Outcome(verdict, found)
        return Outcome(judge.SALVAGED if verdict.phase == ReclaimPhase.RECLAIMED else verdict, found, archive)

    async def _salvage(self, request: Request, first: _Judged, now: datetime, disk_low: bool) -> Outcome:
        """The tree is not touched until its archive is synced, verified and named."""
        archives, namespace = self._context.archives, first.target.namespace
        path = archives.path(namespace, name := archive_store.name_for(request, first.found.fingerprint))
        about = {"node": self._context.settings.node, "request": request.ref.name, "item": request.item or ""}
        try:
            packed = await self._disk.pack(first.target, first.saved, path, about)
        except DiskError as error:
            message = f"It could not be salvaged, and is left as it was: {error}."
            return Outcome(Verdict(ReclaimPhase.PENDING, Reason.SALVAGE_FAILED, message), first.found)
        last = await self._judge_afresh(request, first, now, disk_low)
        if last.verdict == judge.SALVAGED and last.found.fingerprint == packed.fingerprint:
            verdict = await self._remove(request, last)
            archive = Salvage(path=path, bytes=packed.bytes)
            return Outcome(judge.SALVAGED if verdict == judge.REMOVED else verdict, last.found, archive)
        if last.found.gone:  # someone else removed it, so the archive is the one copy
            return self._finished_earlier(request, last.verdict)
        archives.remove(namespace, name, "its tree stays after all")
        goes = last.verdict in (judge.SALVAGED, judge.REMOVED)
        return Outcome(_CHANGED if goes else last.verdict, last.found)

    async def _judge_afresh(self, request: Request, first: _Judged, now: datetime, disk_low: bool) -> _Judged:
        """The scan may be minutes old by now, and the watches may lag."""
        await self._disk.look_again()
        await self._context.pods.resync()
        await self._context.requests.refresh(request.ref)
        newest = self._context.newest(request.place)
        if newest is None or (newest.uid, newest.generation) != (request.uid, request.generation):
            return first._replace(verdict=_EDITED)
        return await self._judge(request, now, disk_low)

    async def _judge(self, request: Request, now: datetime, disk_low: bool) -> _Judged:
        context, root = self._context, self._context.root
        target, known = await context.unused.target(request.target), request.saved or SavedWork()
        saved = [*known.commits, *filter(None, [known.tree])]
        case = Case(
            await self._disk.inspect(target, saved),
            f"{root}/{target.namespace}",
            now,
            doubt=context.pods.doubt and context.pods.doubt.rstrip("."),
            discard_unsaved=request.discard_unsaved,
            salvage_now=request.salvage,
            salvage_at=context.settings.policy.due(request.unsaved_since or now),
            keep_until=request.keep_until,
            disk_low=disk_low,
            apply=context.settings.apply,
            removed=self._removed,
        )
        found = case.disk
        if found.identity and not (found.protected or found.unreadable):
            try:
                if not known.delivered:
                    case = replace(case, open_pull=await self._pulls.open_on(found.heads))
                user = users.mounting(context.pods.values(), target, root)
                case = replace(case, user=user or await users.living_owner(self._client, request))
                # Only now, because the closed pull requests are a long list that few trees need.
                decisive = found.unpushed and not (
                    case.open_pull or case.user or found.in_use or found.changed
                )
                if decisive and (merged := await self._pulls.merged(found.heads)):
                    again = await self._disk.inspect(target, saved := saved + merged)
                    moved = None if again.heads == found.heads else "it changed while it was being read"
                    case = replace(case, disk=again, doubt=case.doubt or moved)
            except (Unreadable, ApiError) as error:
                case = replace(case, doubt=str(error))
        return _Judged(judge.judge(case), case.disk, target, saved)

    async def _remove(self, request: Request, judged: _Judged) -> Verdict:
        self._removed += 1
        verdict, found, target, _ = judged
        chore = Chore(request.uid, target.namespace, found.registrations)
        try:
            await self._disk.take(target.path, found.identity, chore)
        except DiskError as error:
            return _failed(error)
        facts = {"request": str(request.ref), "path": target.path, "bytes": found.bytes}
        log.info("Removing", extra=facts | {"salvaged": verdict == judge.SALVAGED})
        verdict = await self._delete(request.uid)
        await self.tidy(only=request.uid)
        await asyncio.sleep(_PAUSE)
        return verdict

    async def _delete(self, name: str) -> Verdict:
        try:
            await self._disk.delete(name)
        except DiskError as error:
            log.warning("Cannot empty the trash", extra={"entry": name, "cause": str(error)})
            return _failed(error)
        return judge.REMOVED

    async def tidy(self, only: str | None = None) -> None:
        """Do the git steps that are due. One that must wait, or fails, stays noted for a later pass."""
        chores, set_aside = await self._disk.chores() if self._context.settings.apply else ([], [])
        for path in set_aside:
            log.warning("Set aside a note that cannot be read", extra={"path": path})
        for chore in (each for each in chores if only in (None, each.name)):
            try:
                if judge.release_under_way(await self._windows(chore.namespace), times.now()):
                    continue
                for entry in chore.registrations:
                    wanted = entry.branch and await self._pulls.open_on([entry.head])
                    await self._disk.tidy(entry, delete_branch=not wanted)
                await self._disk.done(chore)
            except (ApiError, DiskError, Unreadable, ValueError) as error:
                log.warning("Cannot tidy a repository yet", extra={"entry": chore.name, "cause": str(error)})

    async def _windows(self, namespace: str) -> list[ReleaseWindow]:
        """The steward does not read a namespace's labels, so any pool with a selector may be its pool."""
        return [
            ReleaseWindow.model_validate(window)
            for spec in (pool["spec"] for pool in await self._client.list(POOLS))
            if namespace in spec["namespaces"] or "namespaceSelector" in spec.get("childUniverses", {})
            for window in spec.get("releaseWindows", ())
        ]


def _failed(error: DiskError) -> Verdict:
    return Verdict(ReclaimPhase.PENDING, Reason.REMOVE_FAILED, f"It could not be removed: {error}.")
