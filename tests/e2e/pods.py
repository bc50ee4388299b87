"""What a record of Pod events shows, whatever Usher says."""

from collections import Counter
from collections.abc import Iterator

from tests.e2e.cluster import Manifest


def usage(pod_events: list[Manifest]) -> Iterator[Counter[str]]:
    """Each seat's live Pods, after every event."""
    live: dict[str, str] = {}
    for event in pod_events:
        metadata, phase = event["object"]["metadata"], event["object"]["status"]["phase"]
        if event["type"] == "DELETED" or phase in ("Succeeded", "Failed"):
            live.pop(metadata["uid"], None)
        else:
            live[metadata["uid"]] = metadata["labels"]["usher.dev/seat"].upper()
        yield Counter(live.values())


def succeeded(pod_events: list[Manifest]) -> set[str]:
    pods = [event["object"] for event in pod_events]
    return {pod["metadata"]["uid"] for pod in pods if pod["status"]["phase"] == "Succeeded"}
