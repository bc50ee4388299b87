"""Whether trouble is the item's own fault, or its profile's. Pure."""

from datetime import timedelta

from usher.api.reasons import Reason
from usher.state.records import Item

# What an expired key looks like, if it befalls one run after another.
RUN_FAILURES = frozenset({Reason.NON_ZERO_EXIT, Reason.OOM_KILLED, Reason.INIT_FAILED})
# The item's input, its workspace and its Repository's Secret.
_NOT_THE_PROFILES = ('"usher-input"', '"usher-workspace"', '"usher-repos"', '"usher-credential"')
_OF_THE_NODE = ("sandbox", "attach")


def is_the_profiles(item: Item, reason: str | None, message: str) -> bool:
    """Of an attempt that cannot start. Kubernetes names what is missing, and not who asked for it."""
    if item.lane.profile is None:
        return False
    if reason == Reason.IMAGE_PULL_FAILED:
        return True
    if reason == Reason.POD_REJECTED:
        return not (item.env_sources and ".env[" in message) and not (
            item.node_workspace and "hostPath" in message
        )
    if reason != Reason.POD_SETUP_FAILED or any(each in message.lower() for each in _OF_THE_NODE):
        return False
    own = (each for name in item.env_sources for each in (f'"{name}"', f" {item.ref.namespace}/{name}"))
    return not any(each in message for each in (*_NOT_THE_PROFILES, *own))


def hold_pause(failed_probes: int) -> timedelta:
    return min(timedelta(minutes=1 << min(failed_probes, 6)), timedelta(hours=1))
