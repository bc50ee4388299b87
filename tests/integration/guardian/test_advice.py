"""Credentials, idle seats and the finish gate."""

import base64
import json
from datetime import UTC, datetime, timedelta

from tests.rig import build
from tests.rig.proxy import answer, delay

CONTENTS = "swordfish-9000"
SHOP = "acme/shop"


async def test_named_credentials_show_their_expiry_and_never_their_contents(
    sandbox, shared_controller, restart, proxy, api
):
    controller, now = shared_controller, datetime.now(UTC).replace(microsecond=0)
    soon, encoded = now + timedelta(hours=4), base64.b64encode(CONTENTS.encode()).decode()
    dates = {
        "expiring": build.timestamp(soon),
        "valid": build.timestamp(now + timedelta(hours=5)),
        "expired": "2001-01-01",
        "malformed": CONTENTS,
        "unreadable": "2001-01-01",
        "unnamed": "2001-01-01",
    }
    for name, date in dates.items():
        secret = build.manifest("Secret", name, sandbox.name, data={"token": encoded})
        # `kubectl apply` copies the contents into the metadata.
        applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
        secret["metadata"]["annotations"] = {"usher.dev/expires-at": date} | applied
        await api.create(secret)
    proxy.add(answer(403), "GET", "/secrets/unreadable$")
    others = proxy.add(delay(0), "GET", "/secrets(/unnamed)?$")
    named = ["expiring", "valid", "expired", "malformed", "unreadable", "missing"]

    await restart(*(f"--credential={sandbox.name}/{name}" for name in named))

    for name in named:
        await controller.reports("usher_credential_state", 1, secret=name, state=name.title())
    await controller.reports("usher_credential_expiry_timestamp_seconds", soon.timestamp(), secret="expiring")
    renewal = {"annotations": {"usher.dev/expires-at": dates["valid"]}}
    await api.patch(build.manifest("Secret", "expiring", sandbox.name), metadata=renewal)
    await controller.reports("usher_credential_state", 1, secret="expiring", state="Valid")

    replies = [await controller.get(path) for path in ("/metrics", "/healthz", "/readyz")]
    assert [status for status, _ in replies] == [200] * 3
    shown = f"{replies} {controller.log.read_text()} {await api.list('Event')}"
    assert CONTENTS not in shown
    assert encoded not in shown
    assert others.hits == 0


async def test_an_idle_seat_is_asked_for_work_once_and_not_during_a_freeze(queue, api, requests):
    freeze = await queue.freeze(seats=["MK"])
    # Requests are filed in the seats' order, so one for any other seat would come before the one for UX.
    await queue.pool(seats=build.seats(TC=1, OP=0, MK=1, UX=3), idleRequests={"after": "1s"})
    await queue.add("a")
    await queue.runs("a")
    status = await queue.pool_status(lambda status: status["seats"][0]["active"] == 1)
    assert [(each["wanted"], "idleSince" in each) for each in status["seats"]] == [
        (2, False),
        (0, False),
        (3, True),
        (5, True),
    ]
    assert await requests() == []

    await queue.edit_pool(idleRequests={"mode": "Live"})
    (request,) = await requests(1)
    assert (request["spec"]["to"], request["spec"]["source"]) == ("UX", "Idle")
    assert "It wants 5 items." in request["spec"]["text"]

    await api.delete(freeze)
    # The day is in a request's name, so midnight may bring a second.
    seen = await requests(2)
    days = {(each["spec"]["to"], each["metadata"]["creationTimestamp"][:10]) for each in seen}
    assert len(days) == len(seen)
    assert {seat for seat, _ in days} == {"MK", "UX"}


async def test_the_finish_gate_holds_only_when_live_and_sure(queue, controller, github, restart):
    def verdict(expected):
        return queue.pool_status(lambda status: status.get("finishGate", {}).get("verdict") == expected)

    github.open(SHOP, "agent/clashing", mergeable=False)
    github.open(SHOP, "agent/fine")
    github.open(SHOP, "someone-elses", mergeable=False)
    github.merge(github.open(SHOP, "agent/landed"))
    await queue.pool(limit=3, finishGate={"mode": "Shadow", "repository": SHOP, "branchPrefix": "agent/"})

    gate = (await verdict("Backlogged"))["finishGate"]
    assert [gate[key] for key in ("open", "conflicting", "merged", "staleDrafts", "limit")] == [2, 1, 1, 0, 2]
    await controller.reports("usher_finish_gate", 1, pool=queue.name, verdict="Backlogged")
    calls = len(github.calls)
    await queue.add("a", "b", "c")
    await queue.runs("a", "b", "c")

    await queue.edit_pool(finishGate={"mode": "Live"})
    await queue.finish("a")
    await queue.add("d")
    await queue.waits("d", "FinishGate", "from 3 to 2")

    await restart()
    await queue.add("e", priority=9)
    await queue.waits("e", "FinishGate", "1 of 2 open pull requests conflict")
    assert (await queue.pool_status())["finishGate"] == gate
    assert len(github.calls) == calls

    github.rule("acme/down", 500)
    await queue.edit_pool(finishGate={"repository": "acme/down"})
    gate = (await verdict("Unknown"))["finishGate"]
    assert gate["message"] == "The gate holds nothing, because GitHub answered 500."
    await queue.runs("e")
    assert len(github.calls) == calls + 1
