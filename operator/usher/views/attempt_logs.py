"""An attempt's log from wherever it is: its Pod while that has it, or else the kept copy."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

from usher.api.resources import ITEMS, PODS, Json, Ref
from usher.state import builtin
from usher.state.builtin import Pod
from usher.views import kept_logs, logs
from usher.views.patience import Note, patiently
from usher.views.session import Problem, Session

_JOB_NAME = "batch.kubernetes.io/job-name"


class Wish(NamedTuple):
    attempt: int | None = None  # the latest
    container: str | None = None
    follow: bool = False
    kept: bool = False  # even if the Pod is there


async def read(
    session: Session,
    name: str,
    status: Json,
    wish: Wish,
    note: Note,
    over: Callable[[], bool] = lambda: False,
) -> AsyncIterator[bytes]:
    latest = status.get("attempt", 0)
    if not latest:
        raise _never_ran(name, status)
    if (number := wish.attempt or latest) > latest:
        raise Problem(f"{name} has no attempt {number}. Its latest is {latest}.")
    story = status if number == latest else _in_history(status, number)
    pod = None if wish.kept else await patiently(partial(_pod, session, story), note)
    if not (story.get("startedAt") or pod or wish.kept):
        missing = _never_ran(name, story)  # though an init container may have
    else:
        missing = Problem("" if wish.kept else f"The Pod of attempt {number} has been deleted.")

    def live() -> AsyncIterator[bytes]:
        if not pod:
            raise missing
        if not (container := wish.container or _telling(pod, note)):
            raise _never_ran(name, story)
        return logs.read(session, pod.ref, container, note, follow=wish.follow, over=over)

    async def kept() -> AsyncIterator[bytes]:
        if wish.container:
            raise Problem("Only the main container's log is kept.")
        if (
            item := await patiently(partial(session.client.get, ITEMS, session.ref(ITEMS, name)), note)
        ) is None:
            raise Problem("")
        async for chunk in kept_logs.read(session, item, number, note):
            yield chunk

    # A kubelet removes an evicted Pod's logs, and leaves the Pod.
    evicted = pod and pod.disturbed_at and not pod.live
    async for chunk in _first_of((kept, live) if evicted else (live, kept)):
        yield chunk


async def _first_of(sources: tuple[Callable[[], AsyncIterator[bytes]], ...]) -> AsyncIterator[bytes]:
    failures, begun = [], False
    for source in sources:
        try:
            async for chunk in source():
                begun = True
                yield chunk
            return
        except Problem as failure:
            if begun:
                raise
            failures.append(str(failure))
    raise Problem(" ".join(filter(None, failures)))


def _never_ran(name: str, story: Json) -> Problem:
    return Problem(f"{name} has no log, as it has not run. {story.get('message', '')}".strip())


def _in_history(status: Json, number: int) -> Json:
    """Only the last ten attempts are there, but an older one's log may still be kept."""
    found = (each for each in status.get("history", ()) if each["attempt"] == number)
    return next(found, {"startedAt": "long ago"})


async def _pod(session: Session, story: Json) -> Pod | None:
    """The status names it only once there is something to say of it."""
    if pod_name := story.get("podName"):
        found = await session.client.get(PODS, Ref(session.namespace, pod_name))
        return builtin.pod(found, None) if found else None
    if not (job := story.get("jobName")):
        return None
    pods = await session.list(PODS, selector=f"{_JOB_NAME}={job}")
    return builtin.pod(pods[0], None) if pods else None


def _telling(pod: Pod, note: Note) -> str | None:
    """The main container, or the init container that keeps it from starting."""
    if pod.started_at:
        return pod.main
    if init := pod.init_failure or pod.initializing:
        note(f"The run has not started. This is the log of init container {init.container}.")
    return init.container if init else None
