"""An S3, GCS or Azure bucket. Its address and credentials come from the environment."""

import asyncio
import gzip
import re
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from usher.logs.formats import GAP, Part
from usher.logs.position import Position

T = TypeVar("T")

REQUESTS = 4  # at once
_URL = re.compile(r"(s3|gs|az)://([a-z0-9][-a-z0-9._]*)((?:/[-\w.]+)*)/?", re.ASCII)
_SAFE_WORDS = re.compile(
    r"\b[45]\d\d(?: [A-Z][a-z]+)+|(?<=<Code>)\w+(?=</Code>)"
    r"|(?i:connection refused|connection reset|dns error|timed out|certificate|BadScheme)"
    r"|incorrectly configured region"
)


class BucketError(Exception):
    """Its words are safe to show."""


class Bucket:
    def __init__(self, url: str) -> None:
        if not (place := _URL.fullmatch(url)):
            raise BucketError("its URL must be s3://, gs:// or az://BUCKET/FOLDER, with no credential in it")
        from obstore import store  # a few MiB that most installations never need

        # Not its `from_url`, which before 0.10 loses the first part of a folder in Azure.
        scheme, name, folder = place.groups()
        kind: Any = {"s3": store.S3Store, "gs": store.GCSStore, "az": store.AzureStore}[scheme]
        retries = {"max_retries": 1, "retry_timeout": timedelta(seconds=10)}
        with _masked():
            self._store: store.ObjectStore = kind(name, prefix=folder[1:] or None, retry_config=retries)
        self._threads = ThreadPoolExecutor(REQUESTS, "bucket")

    async def probe(self, folder: str) -> None:
        """Do all that a copy does."""
        await self.put(folder, Part(0, last=False), b"", Position())
        await self.progress(folder)

    async def put(self, folder: str, part: Part, data: bytes, position: Position) -> None:
        flags = int(position.in_line), int(position.has_gap)
        words = part.start + len(data), position.past, *flags, position.stamp.decode().strip()
        path, noted = f"{folder}/{part.name}", {"position": ",".join(map(str, words))}
        await self._ask(lambda: self._store.put(path, gzip.compress(data, 1), attributes=noted))

    async def progress(self, folder: str) -> tuple[Part, Position]:
        """Where the next part starts. It is `last` if none is needed."""
        if not (parts := await self._parts(folder)):
            return Part(0, last=False), Position()
        found = await self._ask(lambda: self._store.get(f"{folder}/{parts[-1].name}", options={"head": True}))
        with _masked():
            end, past, in_line, has_gap, stamp = found.attributes["position"].split(",")
            spaced = f"{stamp} ".encode() if stamp else b""
            position = Position(spaced, int(past), in_line == "1", has_gap == "1")
            return Part(int(end), parts[-1].last), position

    async def read(self, folder: str) -> AsyncIterator[bytes]:
        """A leader that has been replaced may yet write a part, so parts can overlap or fall short."""
        read, ended = 0, True
        if not (parts := await self._parts(folder)):
            raise BucketError("it holds nothing of this attempt")
        for part in parts:
            data = await self._ask(self._unpacked, f"{folder}/{part.name}")
            if part.start > read:
                yield b"\n" * (not ended) + GAP
            if news := data[max(0, read - part.start) :]:
                read, ended = part.start + len(data), news.endswith(b"\n")
                yield news
        if not any(each.last for each in parts):
            yield b"\n" * (not ended) + GAP

    def _unpacked(self, path: str) -> bytes:
        return gzip.decompress(self._store.get(path).buffer())

    async def _ask(self, request: Callable[..., T], *args: str) -> T:
        """The library's own async methods can abort Python if one ends just before the process does."""
        with _masked():
            return await asyncio.get_running_loop().run_in_executor(self._threads, request, *args)

    async def _parts(self, folder: str) -> list[Part]:
        found = await self._ask(lambda: self._store.list(folder).collect())
        return sorted(filter(None, (Part.named(each["path"]) for each in found)))


@contextmanager
def _masked() -> Iterator[None]:
    """The library repeats a request's address and the server's answer, and either may hold a credential."""
    try:
        yield
    except Exception as error:
        words = dict.fromkeys(_SAFE_WORDS.findall(str(error)))
        raise BucketError(", ".join(words) or f"the request failed ({type(error).__name__})") from None
