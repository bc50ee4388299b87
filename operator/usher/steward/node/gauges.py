"""The steward's metrics, worked out at each scrape."""

import os
from collections import Counter
from collections.abc import Iterator

from usher import metrics
from usher.api.reasons import Reason
from usher.api.reclaim import ReclaimPhase
from usher.metrics import Sample
from usher.steward.node.context import Context


def samples(context: Context) -> Iterator[Sample]:
    node, policy, requests = [context.settings.node], context.settings.policy, context.requests.values()
    disk = os.statvfs(context.root)
    yield metrics.DISK_FREE, node, disk.f_bavail * disk.f_frsize
    yield metrics.DISK_SIZE, node, disk.f_blocks * disk.f_frsize
    yield metrics.DISK_LOW, node, policy.is_low(disk)

    about_to_go = [each for each in requests if each.reason in (Reason.DRY_RUN, Reason.DEFERRED)]
    freeable = (*about_to_go, *policy.go_when_low(requests))
    yield metrics.DISK_FREEABLE, node, sum(each.bytes or 0 for each in freeable)

    store = context.archives
    archives = [each.st_size for part in store.namespaces() for each in store.listing(part).values()]
    yield metrics.SALVAGE_ARCHIVES, node, len(archives)
    yield metrics.SALVAGE_BYTES, node, sum(archives)

    counts, sizes = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for each in requests:
        labels = (*node, each.phase or ReclaimPhase.PENDING, each.reason or "")
        counts[labels] += 1
        sizes[labels] += each.bytes or 0
    for key, count in counts.items():
        yield metrics.RECLAIM_REQUESTS, key, count
        yield metrics.RECLAIM_BYTES, key, sizes[key]
