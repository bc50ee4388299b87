"""Waiting for items, and streaming their logs."""

import codecs
import os
import sys
from collections.abc import AsyncIterator
from functools import partial

from usher.api import text
from usher.api.item import FINAL, Phase
from usher.api.reasons import Reason
from usher.api.resources import Json
from usher.cli import output
from usher.cli.session import complain
from usher.views import attempt_logs, progress
from usher.views.attempt_logs import Wish
from usher.views.batches import Batch
from usher.views.session import Problem, Session


async def wait(session: Session, names: list[str] | None, selector: str) -> bool:
    """Print each item's result as it ends. True if all succeeded."""
    batch = Batch(session)
    async with progress.of(session, batch, names, selector, output.note) as items:
        for line in batch.failures():  # now, since the wait may take hours
            complain(line)
        succeeded = not batch.failures()
        async for name, status in items.changes():
            if status is None:
                complain(_deleted(name))
                succeeded = False
            elif status.get("phase") in FINAL:
                output.say(verdict(name, status))
                succeeded &= status["phase"] == Phase.SUCCEEDED
    return succeeded


def _deleted(name: str) -> str:
    return f"{name} was deleted, and its result is not known."


async def print_log(chunks: AsyncIterator[bytes], *, raw: bool, end_line: bool) -> None:
    last = b"\n"
    try:
        async for chunk in chunks if raw else _spelt_out(chunks):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            last = chunk or last
    finally:
        if end_line and not last.endswith(b"\n") and _streams_mingle():
            output.note("")  # so that what comes next has a line of its own


def _streams_mingle() -> bool:
    return os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno())


async def _spelt_out(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A chunk, or the whole log, may end inside a character or a CRLF."""
    decoder, held = codecs.getincrementaldecoder("utf-8")("backslashreplace"), ""
    async for chunk in chunks:
        piece = (held + decoder.decode(chunk)).replace("\r\n", "\n")
        held = "\r" if piece.endswith("\r") else ""
        yield text.printable(piece.removesuffix(held), keep="\n\t").encode()
    yield text.printable(held + decoder.decode(b"", final=True)).encode()


async def follow(session: Session, name: str, *, raw: bool = False) -> int:
    """Stream each attempt's log until the item ends, and return the run's exit code."""
    batch, told, status = Batch(session), None, Json()
    streamed: set[str | None] = {None}
    async with progress.of(session, batch, [name], "", output.note) as item:
        batch.conclude()
        async for _, seen in item.changes():
            if seen is None:
                raise Problem(_deleted(name))
            status, pod_name = seen, seen.get("podName")
            if status.get("startedAt") and pod_name not in streamed:
                streamed.add(pod_name)
                over = partial(item.has_left, name, pod_name)
                log = attempt_logs.read(session, name, status, Wish(follow=True), output.note, over)
                await _print_or_tell(log, raw=raw, end_line=True)
            elif (news := _news(status)) and news != told:
                told = news
                output.note(f"{name} is {status['phase']}: {status['message']}")
    if status.get("reason") == Reason.INIT_FAILED:
        log = attempt_logs.read(session, name, status, Wish(), output.note)
        await _print_or_tell(log, raw=raw, end_line=False)
    for each in status.get("leftOut", ()):
        output.note(f"Left out: {each}")
    output.note(verdict(name, status))
    if pull := status.get("pullRequest"):
        output.say(pull["url"])
    return 0 if status["phase"] == Phase.SUCCEEDED else int(status.get("exitCode") or 1)


async def _print_or_tell(log: AsyncIterator[bytes], *, raw: bool, end_line: bool) -> None:
    """A log that is lost must not cost the user the result."""
    try:
        await print_log(log, raw=raw, end_line=end_line)
    except Problem as lost:
        output.note(str(lost))


def _news(status: Json) -> str | None:
    """What changes when there is something to tell that the log does not."""
    if status.get("reason") == Reason.DELIVERING:
        return str(status["message"])
    return status["reason"] if status.get("phase") in (Phase.QUEUED, Phase.STARTING) else None


def verdict(name: str, status: Json) -> str:
    speaks_for_itself = status["phase"] == Phase.SUCCEEDED and "branch" not in status
    detail = status.get("result") if speaks_for_itself else status.get("message")
    return f"{name} {status['phase']}" + (
        f": {text.clip(detail.strip(), 500 if speaks_for_itself else 2048)}" if detail else ""
    )
