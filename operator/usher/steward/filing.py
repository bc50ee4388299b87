"""The request for a run's directory. Its name is derived, so filing it twice is harmless."""

import contextlib
import hashlib
import os
import re

from usher.api import labels
from usher.api.reclaim import ReclaimSpec
from usher.api.resources import RECLAIMS, Ref
from usher.kube.client import Client, Conflict


async def file(client: Client, namespace: str, spec: ReclaimSpec, item: str | None = None) -> None:
    stem = re.sub(r"[^a-z0-9]+", "-", os.path.basename(spec.path).lower())[:60].strip("-") or "run"
    digest = hashlib.sha256(f"{spec.node}:{spec.path}".encode()).hexdigest()[:6]
    manifest = RECLAIMS.manifest(
        Ref(namespace, f"{stem}-{digest}"), labels={labels.ITEM: item} if item else {}
    )
    with contextlib.suppress(Conflict):
        await client.create(RECLAIMS, manifest | {"spec": spec.dump()})
