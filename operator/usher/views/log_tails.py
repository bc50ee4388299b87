"""The ends of the logs that someone is looking at. Each has one reader and a bounded buffer."""

import asyncio
import codecs
import re
import secrets
from collections.abc import AsyncGenerator, Mapping
from dataclasses import replace

from usher.api import text
from usher.api.item import FINAL
from usher.api.resources import Json, Ref
from usher.kube.client import ApiError, Client
from usher.views import attempt_logs
from usher.views.attempt_logs import Wish
from usher.views.live import Live
from usher.views.session import Problem, explained

LINES = 2000
MOST = 256 * 1024  # characters
_IDLE_SECONDS = 30
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_UNFINISHED = re.compile(r"(\r|\x1b(\[[0-9;]{0,40})?)\Z")  # the next chunk says what it is


class Tail:
    """The end of a text that grows, without its colours, and with other control codes spelt out. Pure."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.ended = self.failed = False
        self._id = secrets.token_hex(4)  # so that a place in another tail means nothing here
        self._text, self._held, self._end, self._lines = "", "", 0, 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def add(self, chunk: bytes, final: bool = False) -> None:
        piece = self._held + self._decoder.decode(chunk, final)
        unfinished = None if final else _UNFINISHED.search(piece[-50:])
        self._held = unfinished[0] if unfinished else ""
        piece = _COLOUR.sub("", piece.removesuffix(self._held)).replace("\r\n", "\n")
        piece = text.printable(piece, keep="\n\t")
        if chunk:  # so an outage is over
            self.notes = [each for each in self.notes if not each.startswith("Trying ")]
        self._text = (self._text + piece)[-MOST:]
        self._end += len(piece)
        self._lines += piece.count("\n")

    def note(self, words: str) -> None:
        self.notes = [*(each for each in self.notes[-2:] if each != words), words]

    def after(self, place: str) -> Json:
        """What follows an earlier answer's `place`. With `afresh`, the text replaces what the reader has."""
        start, known = self._end - len(self._text), re.fullmatch(f"{self._id}-([0-9]{{1,18}})", place)
        offset = int(known[1]) if known else -1
        afresh = not start <= offset <= self._end
        return {
            "text": self._text if afresh else self._text[offset - start :],
            "place": f"{self._id}-{self._end}",
            "afresh": afresh,
            "cut": start > 0 or self._lines >= LINES,
            "ended": self.ended,
            "notes": [text.printable(each) for each in self.notes],
        }


class _Tailing(Client):
    """The node sends only the last lines, however long the log is."""

    def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[bytes, None]:
        return super().stream(path, {**query, "tailLines": str(LINES)})


class Tails:
    def __init__(self, live: Live) -> None:
        self._live = live
        self._open: dict[tuple[str, int, bool], tuple[Tail, asyncio.Task[None], asyncio.TimerHandle]] = {}

    def of(self, raw: Json, attempt: int) -> Tail:
        """It is read for as long as someone goes on asking."""
        status = raw.get("status", {})
        waits = attempt == status.get("attempt") and not (status.get("startedAt") or status.get("finishedAt"))
        key = raw["metadata"]["uid"], attempt, waits  # until then it may be an init container's log
        if key in self._open:
            tail, reading, timer = self._open[key]
            if tail.failed:  # it is left to lapse, and is then tried again
                return tail
            timer.cancel()
        else:
            reading = asyncio.create_task(self._read(tail := Tail(), raw, attempt))
        self._open[key] = tail, reading, asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._drop, key)
        return tail

    def _drop(self, key: tuple[str, int, bool]) -> None:
        self._open.pop(key)[1].cancel()

    async def _read(self, tail: Tail, raw: Json, attempt: int) -> None:
        ref, login = Ref.of(raw), self._live.session.client.login

        def over() -> bool:
            entry = self._live.items.mirror.get(ref)
            return bool(entry and (entry.row["attempt"] > attempt or entry.row["phase"] in FINAL))

        async with _Tailing(login) as client:
            session = replace(self._live.session_in(ref.namespace), client=client)
            status, wish = raw.get("status", {}), Wish(attempt, follow=True)
            try:
                async for chunk in attempt_logs.read(session, ref.name, status, wish, tail.note, over):
                    tail.add(chunk)
            except (Problem, ApiError) as error:
                tail.note(explained(error, login) if isinstance(error, ApiError) else str(error))
                tail.failed = True
        tail.add(b"", final=True)
        tail.ended = True
