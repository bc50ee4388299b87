"""What the parts of one steward share."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from usher.api.repository import Forge
from usher.api.resources import PODS, RECLAIMS
from usher.forges.clients import Forges
from usher.kube.client import Client
from usher.kube.mirror import Mirror
from usher.steward import records
from usher.steward.findings import Layout
from usher.steward.node.archive_store import ArchiveStore
from usher.steward.node.disk import Disk
from usher.steward.node.salvage import Policy
from usher.steward.node.unused import Unused
from usher.steward.records import Request


@dataclass(frozen=True)
class Settings:
    listen: str
    node: str
    layout: Layout
    apply: bool
    forges: tuple[Forge, ...]
    forge_token_files: Mapping[str, Path]
    policy: Policy
    archive_port: int
    unused_after: timedelta
    exempt_hosts: tuple[str, ...]
    interval: timedelta
    sweep_interval: timedelta
    judge_timeout: timedelta
    namespaces: tuple[str, ...]


class Context:
    def __init__(self, settings: Settings, client: Client, disk: Disk, forges: Forges) -> None:
        self.settings, self.client, self.disk, self.forges = settings, client, disk, forges
        self.root, node, scope = settings.layout.root, settings.node, settings.namespaces
        self.archives = ArchiveStore(self.root)
        self.unused = Unused(client, self.root, settings.unused_after)
        self.requests = Mirror(client, RECLAIMS, records.request, fields=f"spec.node={node}", scope=scope)
        self.pods = Mirror(client, PODS, records.pod, fields=f"spec.nodeName={node}", scope=scope)
        self.unfinished_at = self.requests.index(lambda request: None if request.finished else request.place)

    async def until_listed(self) -> None:
        await self.requests.listed.wait()
        await self.pods.listed.wait()

    def newest(self, place: tuple[str, str]) -> Request | None:
        """The request that decides about a path."""
        return max(self.unfinished_at[place], key=lambda each: each.recency, default=None)
