"""The first step of a launch: the attempt's Job, created suspended, or what blocks it."""

import asyncio
import contextlib
import logging
from collections.abc import Hashable
from dataclasses import replace
from datetime import timedelta
from http import HTTPStatus

from usher.api import text, times
from usher.api.item import ItemSpec, KeyRef, Phase
from usher.api.reasons import Reason
from usher.api.repository import RepositoryUse
from usher.api.resources import CONFIG_MAPS, ITEMS, JOBS, Json, Ref
from usher.kube.client import ApiError, Conflict
from usher.queue.blockers import Blocker
from usher.queue.planner import Start
from usher.queue.pools import Queue
from usher.queue.verdicts import End, Wait
from usher.runs import followups, job, other_controllers
from usher.runs.job import Order
from usher.runs.pods import BadTemplate
from usher.runs.repositories import RepositoryReconciler
from usher.state.cache import Cache
from usher.state.records import Item, Lane, Pool

log = logging.getLogger(__name__)

_AGAIN = timedelta(seconds=1)
_POLICY_AGAIN = timedelta(minutes=1)
_PROFILE_AGAIN = timedelta(seconds=30)
_REFUSED = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
_PLAIN_TEMPLATE = {"spec": {"containers": [{"name": "check", "image": "check"}]}}


class Preparation:
    def __init__(
        self, cache: Cache, queue: Queue, repositories: RepositoryReconciler, workspace_root: str
    ) -> None:
        self._cache, self._client, self._queue = cache, cache.client, queue
        self._repositories, self._root = repositories, workspace_root
        self._claimed: set[str] = set()  # namespaces in which another controller has taken one of our Jobs

    async def find_claim(self, item: Item) -> str | None:
        """Whether it was another controller that took this item's Job. If so, later launches look first."""
        pool = self._cache.pool(item.lane.pool)
        if pool and item.lane.seat in pool.seats:
            with contextlib.suppress(ApiError, BadTemplate):
                return await self._probe(pool, item.lane)
        return None

    async def prepare(self, pool: Pool, start: Start) -> str | None:
        """Return the Job's UID. If there is none, the next plan will differ from this one."""
        item, began = start.item, times.now()
        try:
            found = await self._prepare(pool, start)
        except Conflict as error:
            found = _not_created(item.ref, f"Its Job is in the way: {error}", _AGAIN)
        except ApiError as error:
            found = await self._after_failure(pool, item, error, times.now() - began)
        except Exception as error:
            log.exception("Cannot prepare a launch", extra={"item": str(item.ref)})
            found = _not_created(item.ref, f"Usher met an internal error: {error!r}", _PROFILE_AGAIN)
        if isinstance(found, Blocker):
            self._queue.block(item, pool, found)
            return None
        return found

    async def _prepare(self, pool: Pool, start: Start) -> str | Blocker | None:
        # Reading the item afresh proves that this attempt is still to come. The admission checks that.
        reading = asyncio.create_task(self._cache.items.refresh(start.item.ref))
        if spec := start.item.spec:
            try:
                return await self._make_job(pool, start, spec)
            finally:
                await reading
        if not (raw := await reading) or not self._queue.unchanged(start.item):
            return None
        return await self._make_job(pool, start, ItemSpec.model_validate(raw["spec"]))

    async def _make_job(self, pool: Pool, start: Start, spec: ItemSpec) -> str | Blocker:
        item = start.item
        if item.ref.namespace in self._claimed and (claim := await self.find_claim(item)):
            return self._claimed_lane(pool, item.lane, claim)
        seat, no_merge = pool.seats[item.lane.seat].name, spec.no_merge or start.no_merge
        remembered = item.status.after or {} if spec.after else {}
        if results := {name: remembered.get(name, "") for name in spec.after}:
            spec = await self._followed_up(item, spec, results)
        fits = job.fits_env(spec.input or "")
        if spec.input_from:
            missing, fits = await self._look_up(item.ref.namespace, spec.input_from.config_map_key_ref)
            if missing:
                return self._no_input(item.ref.namespace, spec.input_from.config_map_key_ref, missing)
        order = Order(item.ref, item.uid, spec, item.attempt + 1, seat, no_merge, fits, self._root, item.loop)
        order = replace(order, max_cost=start.max_cost, locks=start.locks, results=results)
        if spec.repository:
            # It is read afresh: one that was made or mended just before the item must bind it.
            await self._repositories.repositories.refresh(Ref(item.ref.namespace, spec.repository.name))
            if (source := self._repositories.source(item, spec.repository)) is None:
                return self._no_repository(item, spec.repository)
            order = replace(order, source=source)
        try:
            template = _profile(pool, item.lane) if spec.template is None else spec.template
            created = await self._create(item, manifest := job.build(order, template))
        except (BadTemplate, ApiError) as error:
            if not _refused(error):
                raise
            return await self._after_refusal(pool, item, str(error))
        if claim := other_controllers.claim(manifest, created):  # the Job is withdrawn, as any leftover is
            return self._claimed_lane(pool, item.lane, claim)
        return str(created["metadata"]["uid"])

    async def _followed_up(self, item: Item, spec: ItemSpec, results: dict[str, str]) -> ItemSpec:
        """With what a follow-up could not know while the earlier item had not ended."""
        spec = spec.but(input=spec.input and followups.filled(spec.input, results))
        if spec.repository and spec.repository.resume and (name := followups.waits_for(spec.dump())):
            earlier = await self._client.get(ITEMS, Ref(item.ref.namespace, name))
            return spec.but(repository=followups.settled(spec.repository, earlier))
        return spec

    async def _create(self, item: Item, manifest: Json) -> Json:
        jobs = self._cache.workloads.jobs
        try:
            created = await self._client.create(JOBS, manifest, fieldValidation="Strict")
        except Conflict:
            # A leftover is never reused: nothing vouches that it is the Job that we would build now.
            await jobs.refresh(Ref.of(manifest))
            await self._cache.pools.refresh(Ref("", item.lane.pool))
            leftover = self._cache.launches.job(item)
            if self._cache.launches.admitted(item):
                raise
            if leftover:
                await jobs.delete(leftover, unchanged=True)
            created = await self._client.create(JOBS, manifest, fieldValidation="Strict")
        jobs.put(created)
        return created

    async def _probe(self, pool: Pool, lane: Lane) -> str | None:
        sent = other_controllers.probe(bare_job(pool, lane))
        if claim := other_controllers.claim(sent, await self._client.create(JOBS, sent, dryRun="All")):
            self._claimed.add(lane.namespace)
        else:
            self._claimed.discard(lane.namespace)
        return claim

    def _claimed_lane(self, pool: Pool, lane: Lane, claim: str) -> Blocker:
        async def remains() -> bool:
            return await self._probe(pool, lane) == claim

        return Blocker(lane, Wait(Reason.OTHER_CONTROLLER, claim), remains=remains, spread=True)

    async def _look_up(self, namespace: str, source: KeyRef) -> tuple[str | None, bool]:
        """What is missing, if anything, and whether the input fits an environment variable."""
        found = await self._client.get(CONFIG_MAPS, Ref(namespace, source.name))
        if found is None:
            return f'There is no ConfigMap "{source.name}" in namespace {namespace}.', False
        texts, binaries = found.get("data", {}), found.get("binaryData", {})
        if source.key not in texts | binaries:
            return f'ConfigMap "{source.name}" has no key "{source.key}".', False
        return None, source.key in texts and job.fits_env(texts[source.key])

    def _no_input(self, namespace: str, source: KeyRef, missing: str) -> Blocker:
        async def remains() -> bool:
            return (await self._look_up(namespace, source))[0] == missing

        wait = Wait(Reason.INPUT_NOT_FOUND, missing)
        return Blocker((namespace, missing), wait, remains=remains, spread=True)

    def _no_repository(self, item: Item, use: RepositoryUse) -> Blocker:
        found = self._repositories.get(item)
        where = f'Repository "{use.name}" in namespace {item.ref.namespace}'
        missing = f"There is no {where}. See `usher repo add`."
        message = f"{where} is invalid: {found.invalid}." if found else missing

        async def remains() -> bool:
            return self._repositories.get(item) == found

        return Blocker(message, Wait(Reason.REPOSITORY_NOT_FOUND, message), remains=remains)

    async def _after_refusal(self, pool: Pool, item: Item, words: str) -> Blocker:
        """A mistake in the pool must not fail its items, nor one item's env block a good profile."""
        lane = item.lane

        async def remains() -> bool:
            return bool(await self._dry_run(pool, lane))

        if lane.profile and (fault := await self._dry_run(pool, lane)):
            # A policy may bind this namespace alone, so it says nothing of the pool.
            reason = Reason.JOB_NOT_CREATED if _by_policy(fault) else Reason.PROFILE_INVALID
            where = f" in namespace {lane.namespace}" if _by_policy(fault) else ""
            message = text.clip(f'Profile "{lane.profile}" of pool "{pool.name}" is refused{where}: {fault}')
            return Blocker(lane, Wait(reason, message), _PROFILE_AGAIN, remains)
        message = f"Its Job was refused: {words}"
        if _by_policy(words):
            # The policy may bind every Job, or pass with time. Failing for it could drain the whole queue.
            return _not_created(item.ref, message, _POLICY_AGAIN)
        return Blocker(item.ref, End(Phase.FAILED, Reason.INVALID_TEMPLATE, text.clip(message)))

    async def _after_failure(self, pool: Pool, item: Item, error: ApiError, took: timedelta) -> Blocker:
        """The item steps aside. If a bare Job fares no better, its lane pauses until one does."""

        async def remains() -> bool:
            await self._dry_run(pool, item.lane)  # while this raises, it is tried again ever more slowly
            return False

        # For longer than the failure took, so that others get their turns.
        message, pause = f"Its Job could not be created: {error}", min(max(_AGAIN, 4 * took), _POLICY_AGAIN)
        try:
            await remains()
        except ApiError:
            return replace(_not_created(item.lane, message, pause), remains=remains, pause=True)
        failed_before = item.reason == Reason.JOB_NOT_CREATED
        return _not_created(item.ref, message, _PROFILE_AGAIN if failed_before else pause)

    async def _dry_run(self, pool: Pool, lane: Lane) -> str | None:
        """Why the lane's Job is refused for an item that adds nothing of its own."""
        try:
            await self._client.create(JOBS, bare_job(pool, lane), fieldValidation="Strict", dryRun="All")
        except (BadTemplate, ApiError) as error:
            if not _refused(error):
                raise
            return str(error)
        return None


def _not_created(cause: Hashable, message: str, pause: timedelta) -> Blocker:
    wait = Wait(Reason.JOB_NOT_CREATED, text.clip(message))
    return Blocker(cause, wait, pause, spread=isinstance(cause, Ref))


def bare_job(pool: Pool, lane: Lane) -> Json:
    seat = pool.seats[lane.seat].name
    bare = ItemSpec(seat=seat, pool=pool.name)
    order = Order(Ref(lane.namespace, "usher-profile-check"), pool.uid, bare, 1, seat, False, True)
    return job.build(order, _profile(pool, lane))


def _profile(pool: Pool, lane: Lane) -> Json:
    return next((each.template for each in pool.spec.profiles if each.name == lane.profile), _PLAIN_TEMPLATE)


def _refused(error: Exception) -> bool:
    """Whether the API server, or a policy in it, objects to the Job's content rather than to the moment."""
    if not isinstance(error, ApiError):
        return True
    return error.status in _REFUSED or _by_policy(str(error))


def _by_policy(words: str) -> bool:
    return "denied the request" in words or "denied request" in words
