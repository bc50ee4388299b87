"""A container's log, whole and once, however often its stream is cut."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from http import HTTPStatus

from usher.api.resources import PODS, Json, Ref
from usher.kube.client import ApiError
from usher.views import patience
from usher.views.log_position import LogPosition
from usher.views.patience import Note
from usher.views.session import Problem, Session

_REMOVED = (
    b"unable to retrieve container logs for "  # the kubelet's words, which come as if they were the log
)


async def read(
    session: Session, pod: Ref, container: str, note: Note, *, follow: bool, over: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """`over` says that the attempt has ended, which the Pod of a lost node never does."""
    position, whole = LogPosition(), False
    failures = 0  # of the streams in a row that brought nothing
    while raw := await patience.patiently(partial(session.client.get, PODS, pod), note):
        ended, grew, whole = not follow or over() or _has_ended(raw, container), False, False
        query = position.reopen() | {"container": container, "follow": str(follow).lower()}
        try:
            async for chunk in session.client.stream(PODS.path(*pod, "log"), query):
                if not grew and "sinceTime" not in query and chunk.startswith(_REMOVED):
                    raise Problem(f"The node no longer has the log of Pod {pod.name}.")
                if news := position.news(chunk):
                    grew = True
                    yield news
                if grew or not ended:
                    failures = 0
        except ApiError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise
            failures += 1
            if error.status == HTTPStatus.NOT_FOUND and failures == 1:
                continue  # to see whether the Pod has gone
            if not error.passing or (ended and failures >= patience.TRIES):
                raise Problem(f"The log of Pod {pod.name} cannot be read to its end: {error}") from None
            if failures == 2 and not ended:
                note(f"Trying the log again: {error}")
        else:
            # A proxy may end a stream politely, so only one that adds nothing to a finished log is its end.
            if ended and not grew:
                return
            whole = True
            if ended:
                if not follow and not _has_ended(raw, container):
                    return  # it may never stop growing
                continue
        await patience.pause(max(failures, 2))
    if not whole:
        raise Problem(f"Pod {pod.name} has been deleted, and its log with it.")


def _has_ended(pod: Json, container: str) -> bool:
    status = pod.get("status", {})
    containers = [*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ())]
    terminated = any(each["name"] == container and "terminated" in each["state"] for each in containers)
    return terminated or status.get("phase") in ("Succeeded", "Failed")
