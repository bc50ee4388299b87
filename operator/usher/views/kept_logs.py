"""An attempt's log after its Pod: from the bucket, or else its end from the ConfigMap."""

import zlib
from collections.abc import AsyncIterator
from functools import partial
from http import HTTPStatus

from usher.api.resources import CONFIG_MAPS, Json, Ref
from usher.kube.client import ApiError
from usher.logs import formats, stamps
from usher.logs.bucket import Bucket, BucketError
from usher.state.builtin import AttemptOf
from usher.views.patience import Note, briefly
from usher.views.session import Problem, Session


async def read(session: Session, item: Json, number: int, note: Note) -> AsyncIterator[bytes]:
    """Raises before it has given anything if there is none."""
    entry, begun = item.get("status", {}).get("logs", {}).get(str(number), {}), False
    piece = b""
    if message := entry.get("message"):
        note(message)
    if url := entry.get("url"):
        try:
            async for piece in _unstamped(Bucket(url).read("")):
                begun = True
                yield piece
            if not piece.endswith(formats.GAP):
                return
        except BucketError as error:
            words = f"{url} cannot be read with the credentials in your environment: {error}."
            if begun:
                raise Problem(words) from None
            note(words)
    ref = formats.config_map_of(AttemptOf(Ref.of(item), item["metadata"]["uid"], number))
    try:
        raw = await briefly(partial(session.client.get, CONFIG_MAPS, ref))
    except ApiError as error:
        if begun and error.status == HTTPStatus.FORBIDDEN:
            note(f"The bucket lacks the log's end, and you may not read the kept end: {error}")
            return
        raise Problem(f"The end of its log cannot be read: {error}") from None
    if raw is None:
        if begun:
            return
        raise Problem(f"No log of attempt {number} is kept in its namespace.")
    if begun:
        note("The bucket lacks the log's end. What follows is the kept end, and may repeat some lines.")
    try:
        kept = formats.text_of(raw)
    except (ValueError, KeyError, OSError, EOFError, zlib.error) as error:
        raise Problem(f"ConfigMap {ref.name} cannot be read as a log: {error}.") from None
    if kept == formats.GAP and not begun:
        raise Problem("None of its log could be read before it went.")
    yield kept


async def _unstamped(pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    """A piece may begin inside a line, but not inside a stamp."""
    in_line = False
    async for piece in pieces:
        rest = (piece.find(b"\n") + 1 or len(piece)) if in_line else 0
        yield piece[:rest] + stamps.without(piece[rest:])
        in_line = not piece.endswith(b"\n")
