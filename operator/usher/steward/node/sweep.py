"""Files requests for what nothing else would: orphaned run directories, and trees that are long unused."""

import asyncio
import contextlib
import logging
import os
import time
from datetime import UTC, datetime

from usher.api import times, workspaces
from usher.api.reclaim import ReclaimSpec
from usher.kube.client import ApiError
from usher.steward import filing
from usher.steward.node import unused
from usher.steward.node.archive_store import ArchiveStore
from usher.steward.node.context import Context

log = logging.getLogger(__name__)


class Sweep:
    def __init__(self, context: Context) -> None:
        self._context, self._root, self._settings = context, context.root, context.settings

    async def run(self) -> None:
        await self._context.until_listed()
        while True:
            for namespace in filter(self._context.requests.covers, self._context.archives.namespaces()):
                try:
                    await self.reconcile(namespace)
                except (ApiError, OSError) as error:
                    log.warning("Cannot sweep", extra={"namespace": namespace, "cause": str(error)})
            await asyncio.sleep(self._settings.sweep_interval.total_seconds())

    async def reconcile(self, namespace: str) -> None:
        context, root, settings = self._context, self._root, self._settings
        if settings.apply and settings.policy.keep:
            await asyncio.to_thread(context.archives.expire, namespace, times.now() - settings.policy.keep)
        if unused.is_part(root, namespace) and await context.unused.is_deleted(namespace):
            await self._file_unused(context.unused.own_namespace, unused.leftovers(root, namespace))
            if settings.apply:
                _remove_if_empty(root, namespace, context.archives)
        else:
            await self._file_orphans(namespace)
            clones = await asyncio.to_thread(list, unused.clones(workspaces.repos(root, namespace)))
            await self._file_unused(namespace, clones)

    async def _file_orphans(self, namespace: str) -> None:
        changed = await asyncio.to_thread(_change_times, workspaces.runs(self._root, namespace))
        mounted = {path for pod in self._context.pods.values() for path in pod.host_paths}
        for path in self._unrequested(namespace, list(changed)):
            if path not in mounted and changed[path] < times.now() - self._settings.sweep_interval:
                # Nobody knows how its run ended, so it is left as long as a failure's.
                until = changed[path] + filing.AFTER_FAILURE
                await self._file(namespace, path, kind="PodDir", keep_until=until)

    async def _file_unused(self, namespace: str, paths: list[str]) -> None:
        for path in self._unrequested(namespace, paths):
            if await self._context.unused.is_old(path):
                await self._file(namespace, path, kind="Tmp")

    def _unrequested(self, namespace: str, paths: list[str]) -> list[str]:
        return [path for path in paths if (namespace, path) not in self._context.unfinished_at]

    async def _file(self, namespace: str, path: str, **fields: object) -> None:
        spec = {"node": self._settings.node, "path": path, "requester": "usher-sweep", **fields}
        await filing.file(self._context.client, namespace, ReclaimSpec.model_validate(spec))


def _change_times(folder: str) -> dict[str, datetime]:
    found = {}
    for path in unused.entries(folder):
        with contextlib.suppress(FileNotFoundError):
            seconds = min(max(os.lstat(path).st_mtime, 0), time.time())  # a run can set any
            found[path] = datetime.fromtimestamp(int(seconds), UTC)
    return found


def _remove_if_empty(root: str, namespace: str, archives: ArchiveStore) -> None:
    """With no await in it, so that a new namespace of that name loses no run's directory."""
    if not unused.leftovers(root, namespace) and not archives.listing(namespace):
        for folder in workspaces.salvage, workspaces.repos, workspaces.runs:
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(folder(root, namespace))
        os.rmdir(f"{root}/{namespace}")
