"""Logs that outlive their Pods, in ConfigMaps and in a real MinIO."""

import pytest

from tests.rig import build
from tests.rig.api import ITEM, ApiError
from tests.rig.gate import Gate
from tests.rig.logs import RotatingLogs, serving
from tests.rig.waiting import until
from usher.logs.bucket import Bucket

GAP = "[usher: lines may be missing here]\n"


@pytest.fixture
async def node(plane, api, kubelet):
    logs = RotatingLogs()
    async with serving(plane, api, logs.answer):
        yield logs


@pytest.fixture
def gate(minio, monkeypatch):
    """Between MinIO and every process that starts after it."""
    with Gate(minio.port) as gate:
        for name, value in minio.variables(gate.url).items():
            monkeypatch.setenv(name, value)
        yield gate


async def kept(api, queue, *expected):
    async def read():
        found = await api.list("ConfigMap", queue.name, labelSelector="usher.dev/kept-log")
        marks = (each["metadata"]["labels"] for each in found)
        return sorted(f"{each['usher.dev/item']} {each['usher.dev/attempt']}" for each in marks)

    await until(read, lambda seen: seen == sorted(expected), what=f"the logs of {expected} to be kept")


async def seen(read, what):
    async def look():
        return read()

    await until(look, what=what)


async def test_the_ends_of_the_newest_attempts_that_did_not_succeed_outlive_their_pods(
    usher, queue, controller, node, api, kubelet
):
    await controller.restart("--logs-keep=3", "--job-ttl=1ms", "--retry-backoff=1ms", "--report-interval=1s")
    await queue.pool()
    await queue.add("fine")
    await queue.finish("fine")
    await queue.add("a", maxCost="10", retries=2)  # whose log is read in every interval

    evicted = await queue.running_pod("a")
    node.print(evicted, "at work")
    await api.delete(evicted, gracePeriodSeconds=600)
    await seen(lambda: node.followers[evicted["metadata"]["name"]], "its last words to be followed")
    node.print(evicted, "told to stop")
    node.end(evicted)
    await kubelet.stop(evicted)

    await queue.status("a", attempt=2, phase="Running")
    lost = await queue.running_pod("a")
    node.print(lost, '::usher:: {"event": "usage", "cost": "0.5"}')
    await queue.status("a", attemptUsage={"cost": "0.5"})
    node.lose(lost)
    await kubelet.exit(lost, 137)

    await queue.status("a", attempt=3, phase="Running")
    failed = await queue.running_pod("a")
    node.print(failed, *(f"{n:099}" for n in range(5000)), "\x1b[31mIt failed.")
    await kubelet.exit(failed, 1)
    await until(lambda: queue.owned("Job", "a"), lambda jobs: not jobs, what="its Jobs to go")
    await kept(api, queue, "a 1", "a 2", "a 3")
    await api.delete_all("Pod", queue.name)

    assert await usher("logs", "a", "--attempt=1") == "at work\ntold to stop\n"
    assert await usher("logs", "a", "--attempt=2") == '::usher:: {"event": "usage", "cost": "0.5"}\n' + GAP
    done = await usher.run("logs", "-l", "!other")
    head, cut, text = done.out.split("\n", 2)
    assert (head, cut) == ("==> a <==", "[usher: earlier lines were not kept]")
    assert text.endswith(f"{4999:099}\n\\x1b[31mIt failed.\n==> fine <==\n")
    assert len(text.replace("\\x1b", "\x1b").removesuffix("==> fine <==\n")) == 64 * 1024
    assert (done.code, "No log of attempt 1 is kept" in done.err) == (1, True)

    await queue.add("b")
    await queue.finish("b", 1)
    await kept(api, queue, "a 2", "a 3", "b 1")


async def test_an_item_says_why_the_end_of_its_log_could_not_be_kept(queue, node, api):
    quota = build.manifest("ResourceQuota", "none", queue.name, spec={"hard": {"configmaps": "0"}})
    await api.create(quota)
    await api.patch(quota, status={"hard": {"configmaps": "0"}, "used": {"configmaps": "0"}})
    probe = build.manifest("ConfigMap", "probe", queue.name)

    async def is_refused():
        try:
            await api.create(probe, dryRun="All")
        except ApiError as error:
            return "exceeded quota" in str(error)
        return False

    await until(is_refused, what="the quota to apply")
    await queue.pool()
    await queue.add("a")

    await queue.finish("a", 1)

    status = await queue.status("a", lambda status: "logs" in status, phase="Failed")
    assert "exceeded quota" in status["logs"]["1"]["message"]


async def test_a_whole_log_reaches_the_bucket_through_an_outage_and_a_new_leader(
    gate, minio, usher, queue, controller, node, api, kubelet
):
    async def log_status(item, holds):
        status = await queue.status(item, lambda status: holds(status.get("logs", {}).get("1", {})))
        return status["logs"]["1"]

    def kept_condition(holds):
        return lambda status: (
            holds in [each["status"] for each in status.get("conditions", ()) if each["type"] == "LogsKept"]
        )

    flags = f"--logs-url={minio.url}", "--job-ttl=1ms"
    lines = [f"{n:0199}" for n in range(20_000)]
    gate.shut()
    await controller.restart(*flags)
    await queue.pool()
    await queue.pool_status(kept_condition("False"))
    assert "Logs cannot go to the bucket" in (await usher.run("doctor")).out

    await queue.add("brief", "long")
    brief, long = [await queue.running_pod(name) for name in ("brief", "long")]
    node.print(brief, "done")
    node.end(brief)
    await kubelet.exit(brief)
    await queue.status("brief", phase="Succeeded")
    assert "has not reached the bucket" in (await log_status("brief", bool))["message"]

    gate.open()
    await queue.pool_status(kept_condition("True"))
    assert "message" not in await log_status("brief", lambda log: log.get("finished"))
    await seen(lambda: node.followers[long["metadata"]["name"]], "the log to be followed")
    node.print(long, "first")
    node.rotate(long)
    for start in range(0, 10_000, 100):
        node.print(long, *lines[start : start + 100])
    await log_status("long", lambda log: "url" in log and "message" not in log)

    await controller.stop()
    node.print(long, *lines[10_000:])
    node.end(long)
    await kubelet.exit(long)
    await controller.start(*flags)
    await log_status("long", lambda log: log.get("finished"))
    await until(lambda: api.list("Job", queue.name), lambda jobs: not jobs, what="the Jobs to go")
    await api.delete_all("Pod", queue.name)

    assert await usher("logs", "brief") == "done\n"
    assert (await usher("logs", "long")).splitlines() == ["first", *lines]
    assert minio.password not in controller.log.read_text()


async def test_a_log_waits_for_its_node_and_is_read_from_its_copy_once_the_node_has_dropped_it(
    usher, queue, node, api, kubelet
):
    await queue.pool()
    await queue.add("a", "unread")
    pod, unread = await queue.running_pod("a"), await queue.running_pod("unread")
    node.print(pod, "It failed.")

    node.is_down = True
    await kubelet.exit(pod, 1)
    await kubelet.exit(unread, 1)
    await queue.status("unread", phase="Failed")
    await api.delete(unread)
    await kept(api, queue, "unread 1")
    await seen(lambda: node.refused[pod["metadata"]["name"]] >= 3, "three tries")
    node.is_down = False
    await kept(api, queue, "a 1", "unread 1")
    node.collect(pod)

    assert await usher("logs", "a") == "It failed.\n"
    assert "None of its log could be read" in await usher.fails("logs", "unread", "--kept")


async def test_the_kept_end_makes_up_for_a_copy_that_was_cut_short_and_an_item_outlasts_its_copy(
    gate, minio, usher, queue, controller, node, api, kubelet, plane
):
    await controller.restart(f"--logs-url={minio.url}")
    await queue.pool()
    await queue.add("cut")
    cut, start = await queue.running_pod("cut"), ["x" * 2**20]
    node.print(cut, *start)
    await queue.status("cut", lambda status: "logs" in status)

    gate.shut()
    await queue.add("brief", ttlAfterFinished="0s")
    brief = await queue.running_pod("brief")
    for pod, code in (cut, 1), (brief, 0):
        node.print(pod, "The end.")
        node.end(pod)
        await kubelet.exit(pod, code)
    await kept(api, queue, "cut 1")
    folder = (await queue.status("brief", lambda status: "logs" in status, phase="Succeeded"))["logs"]["1"][
        "url"
    ]
    await controller.stop()
    gate.open()

    printed = await usher.run("logs", "cut", "--kept")
    assert printed.out.startswith("x" * 2**19)
    assert printed.out.partition(GAP)[2].endswith("x\nThe end.\n")

    role = "role", "items", "--verb=get", "--resource=harnessqueueitems.usher.dev"
    binding = "rolebinding", "items", "--role=items", f"--user={queue.name}"
    for words in role, binding:
        plane.kubectl("create", *words, "-n", queue.name)
    part = await until(
        lambda: usher.run("logs", "cut", "--kept", "--context=team"),
        lambda done: done.out,
        what="the role to take effect",
    )
    assert (part.code, part.out) == (0, printed.out.partition(GAP)[0] + GAP)
    assert "The bucket lacks the log's end, and you may not read the kept end: configmaps" in part.err

    await controller.start(f"--logs-url={minio.url}")
    await until(lambda: api.list(ITEM, queue.name), lambda items: len(items) == 1, what="brief to go")
    assert b"The end." in b"".join([each async for each in Bucket(folder).read("")])
