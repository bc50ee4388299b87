"""Copies while the bucket refuses."""

import asyncio
from types import SimpleNamespace

import pytest

from tests.rig.waiting import until
from usher.api.resources import Ref
from usher.logs import copy_reconciler, statuses
from usher.logs.bucket import BucketError
from usher.logs.copy_reconciler import CopyReconciler
from usher.logs.formats import Part
from usher.logs.position import Position
from usher.state.builtin import AttemptOf


class Refusing:
    """A bucket that turns out to have every log already, once it stops refusing."""

    def __init__(self):
        self.refuses, self.probes, self.tries = False, 0, 0

    async def probe(self, _):
        self.probes += 1
        self._answer()

    async def progress(self, _):
        self.tries += 1
        self._answer()
        return Part(0, last=True), Position()

    def _answer(self):
        if self.refuses:
            raise BucketError("403 Forbidden")


@pytest.fixture
def bucket(monkeypatch):
    """A copy's third pause never ends by itself, and all other pauses are short."""

    def pause(failures, longest):
        return 3600 if failures >= 3 and longest > copy_reconciler._LONGEST_PAUSE else 0.01

    async def write(*_):
        pass

    bucket = Refusing()
    monkeypatch.setattr(copy_reconciler, "Bucket", lambda _: bucket)
    monkeypatch.setattr(copy_reconciler, "_pause", pause)
    monkeypatch.setattr(copy_reconciler, "_PROBE_SECONDS", 3600)
    monkeypatch.setattr(copy_reconciler, "_shrink_tls_buffers", lambda: None)
    monkeypatch.setattr(statuses, "write", write)
    monkeypatch.setattr(statuses, "attempt_of", lambda pod: AttemptOf(pod.ref, "uid", 1))
    monkeypatch.setattr(statuses, "item_of", lambda *_: SimpleNamespace(logs_copied=()))
    return bucket


async def seen(read, what):
    async def look():
        return read()

    await until(look, what=what)


async def test_copies_leave_a_refusing_bucket_to_the_probe_and_go_on_when_it_is_back(bucket, caplog):
    cache = SimpleNamespace(client=None, items=None, remarks=SimpleNamespace(set=lambda *_: None))
    copies = CopyReconciler(cache, "s3://logs", interval=None)
    first, *others = pods = [SimpleNamespace(ref=Ref("agents", name), started_at=True) for name in "abc"]
    running = asyncio.create_task(copies.run())
    try:
        await seen(lambda: bucket.probes, "the first probe")
        bucket.refuses = True
        copies.pod_changed(None, first)
        await seen(lambda: bucket.probes > 1, "a refusal to bring the next probe forward")
        for pod in others:
            copies.pod_changed(None, pod)
        await seen(lambda: bucket.tries == 9, "three tries each")
        probes = bucket.probes
        await seen(lambda: bucket.probes > probes + 3, "the probe to go on")
        assert bucket.tries == 9
        warnings = [each.message for each in caplog.records if each.name == copy_reconciler.__name__]
        assert warnings == ["Cannot copy a log", "Cannot use the bucket for logs"]

        bucket.refuses = False
        await seen(lambda: not any(copies.is_busy(statuses.attempt_of(pod)) for pod in pods), "their end")
    finally:
        running.cancel()
        await asyncio.wait([running])


def test_a_pause_doubles_up_to_the_longest():
    assert [copy_reconciler._pause(failures, 600) for failures in (1, 2, 10, 11, 5000)] == [
        1,
        2,
        512,
        600,
        600,
    ]
