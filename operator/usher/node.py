"""`usher steward`: which parts there are, and what wakes them."""

import contextlib
import os
from datetime import timedelta
from functools import partial
from typing import Any, NamedTuple

from usher.api.resources import PODS, RECLAIMS
from usher.forges.clients import Forges
from usher.kube import discovery, login, process
from usher.kube.client import Client
from usher.kube.handlers import Change, Handlers
from usher.kube.mirror import Mirror
from usher.kube.process import Fatal
from usher.kube.watches import Watches
from usher.metrics import Gauges
from usher.steward import records
from usher.steward.node import archive_server, gauges
from usher.steward.node.context import Context
from usher.steward.node.context import Settings as Settings
from usher.steward.node.disk import Disk
from usher.steward.node.passes import ReclaimReconciler
from usher.steward.node.sweep import Sweep
from usher.steward.node.workspaces import WorkspaceReconciler

_WATCH_TIMEOUT = timedelta(seconds=30)


class Reconcilers(NamedTuple):
    reclaims: ReclaimReconciler
    workspaces: WorkspaceReconciler


handlers = Handlers[Reconcilers]()


@handlers.on(RECLAIMS)
def reclaim_request_changed(to: Reconcilers, change: Change[records.Request]) -> None:
    to.reclaims.request_changed(*change)


@handlers.on(PODS)
def pod_changed(to: Reconcilers, change: Change[records.Pod]) -> None:
    if not change.new:
        to.reclaims.pod_gone()
    elif change.new.pending:
        to.workspaces.work.add(change.new.ref)


async def serve(settings: Settings) -> None:
    _require_root(root := settings.layout.root)
    disk = Disk(settings.layout, settings.judge_timeout.total_seconds())
    forges = Forges(settings.forges, settings.forge_token_files)
    async with Client(login.find()) as client, forges, disk, contextlib.AsyncExitStack() as servers:
        context = Context(settings, client, disk, forges)
        mirrors: list[Mirror[Any]] = [context.requests, context.pods]
        watches = Watches(client.login, mirrors, _WATCH_TIMEOUT, handlers)
        reclaims, workspaces = ReclaimReconciler(context), WorkspaceReconciler(root, context.pods)
        handlers.wake(Reconcilers(reclaims, workspaces), mirrors)

        def live() -> str | None:
            return "The passes have stalled." if reclaims.stalled else watches.stall(mirrors)

        def ready() -> str | None:
            return context.requests.fault or context.pods.fault

        if settings.archive_port:
            servers.callback((await archive_server.listen(context.archives, settings.archive_port)).close)
        registry = Gauges(partial(gauges.samples, context)).registry
        async with process.endpoints(settings.listen, live, ready, registry):
            await discovery.require(client, [RECLAIMS])
            await process.together(watches.run(), reclaims.run(), workspaces.work.run(), Sweep(context).run())


def _require_root(root: str) -> None:
    if root == "/" or not os.path.isdir(root) or os.path.realpath(root) != root:
        raise Fatal(f"The root {root} must be an existing directory other than /, named by its real path.")
