"""Whether a Pod mounts a path, or its owner is alive."""

import os
from collections.abc import Iterable

from usher.api import labels, workspaces
from usher.api.item import FINAL
from usher.api.resources import ITEMS, PODS, Ref
from usher.kube.client import Client
from usher.steward import records
from usher.steward.findings import Target, within
from usher.steward.records import Pod, Request


def mounting(pods: Iterable[Pod], target: Target, root: str) -> str | None:
    """A mount from above the namespace's part, such as a monitor's of /, is not about this path.

    Nor is that of USHER_REPOS, which every run has: on a busy node no unused clone would ever go.
    """
    namespace, path, home = target.namespace, os.path.normpath(target.path), f"{root}/{target.namespace}"
    for pod in pods:
        mounts = pod.host_paths - {workspaces.repos(root, namespace)}
        if any(within(each, path) or (within(path, each) and within(each, home)) for each in mounts):
            who = f"Pod {pod.ref.name}" if pod.ref.namespace == namespace else "Another namespace's Pod"
            return f"{who} mounts it"
    return None


async def living_owner(client: Client, request: Request) -> str | None:
    if request.owner is None:
        return None
    kind, _, name = request.owner.partition(":")
    alive = await _alive(client, kind, Ref(request.ref.namespace, name))
    return f"Its owner {request.owner} is alive" if alive else None


async def _alive(client: Client, kind: str, ref: Ref) -> bool:
    if kind == "pid":
        return os.access(f"/proc/{ref.name}", os.F_OK)
    if kind == "pod":
        pod = await client.get(PODS, ref)
        return pod is not None and records.is_live(pod)
    if kind == "run" and (item := await client.get(ITEMS, ref)):
        return item.get("status", {}).get("phase") not in FINAL
    label = labels.RUN if kind == "run" else labels.SEAT
    selectors = {"labelSelector": label, "fieldSelector": "status.phase!=Succeeded,status.phase!=Failed"}
    pods = await client.list(PODS, ref.namespace, **selectors)
    return any(pod["metadata"]["labels"][label].lower() == ref.name.lower() for pod in pods)
