"""`usher controller`: which parts there are, and what wakes them."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from usher import metrics
from usher.api.resources import GROUP, VERSION, Ref
from usher.kube import login, process
from usher.kube.cache import Cache
from usher.kube.client import ApiError, Client, NotFound
from usher.kube.events import Events
from usher.kube.lease import Elector
from usher.kube.process import Fatal
from usher.kube.remotes import Remotes
from usher.kube.watches import Watches
from usher.kube.work import WorkQueue
from usher.metrics import Metrics
from usher.queue.admission import Admission
from usher.queue.freezes import Freezes
from usher.queue.lineup import Lineup
from usher.queue.measures import Measures
from usher.queue.waiting import Waiting
from usher.runs.custodian import Custodian
from usher.runs.tracker import Tracker

LEASE = "usher"
_STUCK_SECONDS = 300  # every request times out long before this


@dataclass(frozen=True)
class Settings:
    listen: str
    job_ttl: timedelta
    retry_backoff: timedelta
    lease_duration: timedelta
    watch_timeout: timedelta


async def serve(settings: Settings) -> None:
    cluster = login.find()
    # The Lease has its own connections, and is the one thing that a standby may write.
    async with Client(cluster) as client, Client(cluster) as lease_client:
        elector = Elector(lease_client, Ref(cluster.namespace, LEASE), settings.lease_duration)
        await Controller(client, elector, settings).run()


class Controller:
    def __init__(self, client: Client, elector: Elector, settings: Settings) -> None:
        self._client, self._elector, self._settings = client, elector, settings
        self._metrics = Metrics()
        self._cache = Cache(client, elector.identity)
        self._watches = Watches(client.login, self._cache.mirrors, settings.watch_timeout)
        self._queues: list[WorkQueue[Any]] = [self._cache.workloads.confirmations]
        self._metrics.sources.append(lambda: [(metrics.LEADER, [], elector.leading())])
        client.may_write = elector.leading
        client.on_error = lambda error: self._metrics.api_errors.labels(error.status or "none").inc()

    async def run(self) -> None:
        async with process.endpoints(self._settings.listen, self._live, self._ready, self._metrics.registry):
            await self._require_crds()
            # A standby watches too, so that it takes over with a warm cache.
            await process.together(
                self._watches.run(), self._cache.workloads.confirmations.run(), self._stand()
            )

    async def _stand(self) -> None:
        try:
            await self._elector.acquire()
            await process.together(self._elector.hold(), self._lead())
        finally:
            await self._elector.release()

    async def _lead(self) -> None:
        cache, settings = self._cache, self._settings
        for mirror in cache.pools, cache.items, cache.namespaces:
            await mirror.listed.wait()

        events, measures = Events(self._client), Measures(cache, self._metrics)
        lineup = Lineup(cache)
        waiting = Waiting(cache, lineup, events)
        remotes = Remotes(cache, settings.watch_timeout)
        admission = Admission(cache, lineup, waiting, remotes)
        custodian = Custodian(cache, settings.job_ttl)
        tracker = Tracker(cache, events, settings.retry_backoff)
        tracker.on_launched.append(measures.launched)
        tracker.on_ended.append(measures.ended)

        await process.together(
            admission.until_deposed(),
            self._work(admission.work, lineup.alarms, waiting.urgent, waiting.bulk, Freezes(cache).work),
            self._work(custodian.work, tracker.work, counted=True),
            remotes.run(),
            events.run(),
        )

    async def _work(self, *queues: WorkQueue[Any], counted: bool = False) -> None:
        if counted:
            await self._cache.workloads.jobs.listed.wait()
            await self._cache.workloads.pods.listed.wait()
        self._queues += queues
        await process.together(*(queue.run() for queue in queues))

    async def _require_crds(self) -> None:
        """kopf looks for each kind once, and would never watch one that is installed later."""
        try:
            served = {each["name"] for each in (await self._discover())["resources"]}
        except NotFound:
            served = set()
        except ApiError as error:
            raise Fatal(f"Cannot reach {self._client.login.server}: {error}") from None
        ours = {mirror.resource.plural for mirror in self._cache.mirrors if mirror.resource.group == GROUP}
        if missing := sorted(ours - served):
            raise Fatal(
                f"The cluster lacks the CRDs {', '.join(missing)}. Run `usher crds | kubectl apply -f -`."
            )

    async def _discover(self) -> dict[str, Any]:
        return await self._client.request("GET", f"/apis/{GROUP}/{VERSION}")

    def _live(self) -> str | None:
        for mirror in self._cache.essential:
            if self._watches.stalled(mirror):
                return f"The watch on {mirror.resource.plural} has stalled."
        for queue in self._queues:
            if queue.longest_busy() > _STUCK_SECONDS:
                return f"The work on {queue.name} has stalled."
        return None

    def _ready(self) -> str | None:
        return next((mirror.doubt for mirror in self._cache.essential if mirror.fault), None)
