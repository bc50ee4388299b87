"""Each of these fails without one of the patches. If it passes without it on a new kopf, the patch can go."""

import asyncio
import gc
import json
import logging

import pytest
from kopf._core.reactor.inventory import ResourceMemory


def alive(matches):
    return sum(1 for each in gc.get_objects() if matches(each))


async def workers_end(cluster):
    def ended():
        return not any(each.get_name().startswith("worker for ") for each in asyncio.all_tasks())

    await cluster.until(ended, "kopf's workers to end")


@pytest.mark.parametrize(("verb", "status"), [("list", 403), ("watch", 401), ("watch", 500)])
async def test_a_refused_request_is_doubt_until_it_is_answered(cluster, caplog, verb, status):
    cluster.add("a")
    cluster.refusals[verb] = status
    cluster.start()
    await cluster.until(lambda: cluster.pods.doubt == "Cannot read the pods: not now.", "doubt")

    cluster.refusals.clear()

    await cluster.shows("a")
    assert {each.message for each in caplog.records if each.levelno >= logging.WARNING} == {"Cannot watch"}


async def test_discovery_is_tried_until_it_is_answered(cluster, caplog):
    cluster.refusals["discovery"] = 503
    cluster.start()
    await cluster.until(lambda: "Cannot watch" in caplog.messages, "a warning")

    cluster.refusals.clear()

    await cluster.shows()


@pytest.mark.parametrize("code", [410, 429, 500])
async def test_a_new_list_finds_what_was_deleted_unseen(cluster, code):
    cluster.add("a")
    cluster.start()
    await cluster.shows("a")
    cluster.delete("a")

    cluster.send("ERROR", {"code": code})

    await cluster.shows()


async def test_a_watch_refused_as_too_old_leads_to_a_new_list(cluster, caplog):
    cluster.add("a")
    cluster.start()
    await cluster.shows("a")
    cluster.delete("a")
    cluster.refusals["watch"] = 410

    cluster.send_line(None)

    await cluster.until(lambda: not cluster.pods.values(), "a new list")
    cluster.refusals.clear()
    await cluster.shows()
    assert not [each for each in caplog.records if each.levelno >= logging.WARNING]


async def test_objects_are_listed_once(cluster):
    cluster.add("a")
    cluster.start()
    await cluster.shows("a")
    assert cluster.pods_listed == 1


async def test_no_object_outlives_its_event(cluster):
    cluster.start()
    await cluster.shows()
    gc.disable()  # a full collection is rare in a process with many records
    try:
        cluster.send("ADDED", cluster.add("a") | {"bulk": ["outlives"]})
        await cluster.shows("a")
        await workers_end(cluster)
        assert not alive(lambda each: type(each) is dict and each.get("bulk") == ["outlives"])
    finally:
        gc.enable()


async def test_the_echo_of_a_write_only_moves_the_watch_on(cluster, monkeypatch):
    handled = []
    cluster.start()
    await cluster.shows()
    monkeypatch.setattr(cluster.pods, "apply", lambda kind, raw: handled.append(raw["metadata"]["name"]))
    theirs, ours = cluster.add("theirs"), cluster.add("ours")
    cluster.pods.put(ours)

    cluster.send("ADDED", theirs)
    cluster.send("ADDED", ours)
    cluster.send_line(None)

    def watched_from():
        return [each.query.get("resourceVersion") for each in cluster.requests if each.path.endswith("/pods")]

    await cluster.until(lambda: handled and ours["metadata"]["resourceVersion"] in watched_from(), "a watch")
    await workers_end(cluster)
    assert handled == ["theirs"]


async def test_no_object_is_copied(cluster, monkeypatch):
    copied = []
    monkeypatch.setattr("copy.deepcopy", lambda value: copied.append(json.dumps(value)) or value)
    cluster.start()
    await cluster.shows()

    cluster.send("ADDED", cluster.add("a") | {"spec": {"input": "bulk"}})

    await cluster.shows("a")
    assert not [each for each in copied if "bulk" in each]


async def test_no_note_is_kept(cluster):
    cluster.start()
    await cluster.shows()

    cluster.send("ADDED", cluster.add("a"))

    await cluster.shows("a")
    await workers_end(cluster)
    gc.collect()
    assert not alive(lambda each: type(each) is ResourceMemory)


async def test_no_watcher_outlives_a_failed_one(cluster):
    cluster.start()
    await cluster.shows()

    cluster.send_line("not JSON")

    with pytest.raises(ValueError, match="line 1"):
        await cluster.running
    assert not [each for each in asyncio.all_tasks() if "configmaps" in each.get_name()]
