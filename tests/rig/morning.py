"""A team's cluster after a night's work, written as the controller would leave it. No controller may run."""

import asyncio
import contextlib
from datetime import UTC, datetime, timedelta

from tests.rig import build, night
from tests.rig.kubelet import NODE, Kubelet
from tests.rig.logs import RotatingLogs, serving

NAMESPACE = "agents"
SEATS = {"features": 4, "fixes": 3, "reviews": 2, "upkeep": 2}
PAGES = {
    "now": "/",
    "work": "/work",
    "running": f"/work/{NAMESPACE}/add-saved-carts",
    "waiting": f"/work/{NAMESPACE}/export-orders-as-csv",
    "failed": f"/work/{NAMESPACE}/upgrade-payment-sdk",
    "delivered": f"/work/{NAMESPACE}/fix-login-redirect",
    "loops": "/loops",
    "inbox": "/inbox",
    "disks": "/disks",
}
LOG = """\
Reading shop/cart.py and tests/test_cart.py
$ pytest tests/test_cart.py -q
\x1b[32m..............\x1b[0m                                    [100%]
14 passed in 0.82s
A cart lives only in the session, so saving one needs a table.
Writing shop/migrations/0042_saved_carts.py
Editing shop/cart.py
$ pytest -q
212 passed in 11.40s"""
_SPENT = "31 44 28 0 0 39 52 47 35 41 6 0 33 58 49 36 27 0 4 22 38 45 30 26 0 0 18 24 15"
_DELIVERED = (
    ("fix-login-redirect", "fixes", "Fix the redirect loop after logging in from the checkout", 24, "1.42"),
    ("paginate-order-history", "features", "Paginate the order history, 25 to a page", 41, "3.18"),
    ("bump-django", "upkeep", "Move to the latest Django and mend what breaks", 18, "0.96"),
    ("vat-rounding", "fixes", "VAT is a cent off on orders with mixed rates", 33, "2.27"),
    ("dark-mode-emails", "features", "Make the receipt readable in dark mail clients", 27, "1.75"),
    ("drop-old-search", "upkeep", "Remove the old search and its feature flag", 12, "0.61"),
    ("retry-webhooks", "features", "Retry failed webhooks with a back-off", 52, "4.03"),
)
_RUNNING = (
    ("add-saved-carts", "features", "Let a customer save a cart and come back to it", 21, "1.64"),
    ("gift-cards", "features", "Accept gift cards at the checkout", 38, "2.91"),
    ("address-lookup", "features", "Complete an address from its postcode", 9, "0.48"),
    ("stock-alerts", "features", "Mail a customer when an item is back in stock", 4, "0.17"),
    ("flaky-cart-test", "fixes", "Find out why test_merge_carts fails one time in ten", 14, "0.88"),
)


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def stamp(**span):
    return build.timestamp(ago(**span))


async def put(api, manifest, status=None):
    created = await api.create(manifest)
    return await api.patch(created, status=status) if status else created


async def lease(api):
    spec = {"holderIdentity": "usher-0", "leaseDurationSeconds": 86400, "renewTime": f"{ago():%FT%T.%fZ}"}
    await api.apply(build.manifest("Lease", "usher", "default", spec=spec))


def under_way(name, minutes=5, cost="0.10", history=()):
    used = {"cost": cost, "inputTokens": 412_300, "outputTokens": 18_950}
    return {
        "phase": "Running",
        "reason": "Started",
        "message": f"It runs on {NODE}.",
        "health": "Healthy",
        "launchedAt": stamp(minutes=minutes),
        "startedAt": stamp(minutes=minutes),
        "node": NODE,
        "attempt": len(history) + 1,
        "history": list(history),
        "usage": used,
        "attemptUsage": used,
        "podName": name,
        "branch": f"agent/{name}",
    }


def held(profile, namespace=NAMESPACE):
    return {
        "namespace": namespace,
        "profile": profile,
        "reason": "ProviderLimit",
        "profileDigest": "0",
        "since": stamp(minutes=20),
        "renewedAt": stamp(minutes=20),
        "until": stamp(minutes=-40),
        "message": "The provider's limit was reached.",
    }


@contextlib.asynccontextmanager
async def scene(plane, api):
    """Yields the logs that the node serves."""
    logs = RotatingLogs()
    await api.apply(build.manifest("Namespace", NAMESPACE))
    await api.apply(build.manifest("ServiceAccount", "default", NAMESPACE))
    async with Kubelet(api, starts=False) as kubelet, serving(plane, api, logs.answer):
        await asyncio.gather(lease(api), _pool(api), _items(api), _loops(api), _leftovers(api))
        await kubelet.start(pod := await api.create(build.pod("add-saved-carts", NAMESPACE)))
        logs.print(pod, *LOG.splitlines())
        yield logs


async def _pool(api):
    budget = build.budget(perRun="5", perDay="80")
    profiles = [build.profile(name) for name in ("claude", "codex")]
    pool = build.pool(
        "default", NAMESPACE, limit=8, seats=build.seats(**SEATS), budget=budget, profiles=profiles
    )
    busy = {"features": (4, 3, "SeatCap"), "fixes": (1, 1, "Suspended"), "upkeep": (0, 1, "Frozen")}
    seats = [
        {
            "name": name,
            "cap": cap,
            "active": active,
            "parent": active,
            "child": 0,
            "queued": queued,
            "reason": why,
        }
        for name, cap in SEATS.items()
        for active, queued, why in [busy.get(name, (0, 0, None))]
    ]
    today = {"spent": "37.58", "earlier": _SPENT, "reserved": {f"{n}/1": "5" for n in range(5)}}
    tally = {"day": f"{ago(hours=ago().hour - 12):%F}", "seats": {"features": today}}
    await put(api, pool, {"active": 5, "queued": 5, "seats": seats, "tally": tally, "holds": [held("codex")]})
    until = stamp(hours=-3)
    await put(api, build.freeze("release", reason="Cutting release 4.2", seats=["upkeep"], until=until))
    for name in "shop", "web":
        await put(api, build.repository(name, NAMESPACE))


async def _items(api):
    async def add(name, seat, task, status, repository="shop", **spec):
        spec |= {"seat": seat, "input": task, "profile": "claude", "repository": {"name": repository}}
        await put(api, build.item(name, NAMESPACE, **spec), status)

    for number, (name, seat, task, minutes, cost) in enumerate(_DELIVERED):
        url, branch = f"https://github.com/acme/shop/pull/{488 - number}", f"agent/{name}"
        last = night.attempt(ended=ago(minutes=25 + 80 * number), minutes=minutes, cost=cost)
        work = {"branch": branch, "pullRequest": {"url": url, "number": 488 - number, "branch": branch}}
        status = night.ended("Succeeded", last, result=url, usage={"cost": cost}, **work)
        await add(name, seat, task, status, "web" if number % 3 == 1 else "shop")
    evicted = "Evicted", "The node was low on memory."
    for name, seat, task, minutes, cost in _RUNNING:
        history = [night.attempt(1, *evicted, ago(minutes=minutes + 2), 6)] * (name == "add-saved-carts")
        await add(name, seat, task, under_way(name, minutes, cost, history))
        marks = {"usher.dev/pool": "default", "usher.dev/seat": seat, "usher.dev/item": name}
        await api.create(build.job(name, NAMESPACE, marks))
    attempts = (
        night.attempt(1, *evicted, ago(minutes=170), 14, cost="0.80"),
        night.attempt(
            2, "NonZeroExit", "Container agent exited with code 1.", ago(minutes=125), 31, cost="2.56"
        ),
    )
    result = "3 failed, 209 passed in 12.01s\nFAILED test_refund: the sandbox's API key has expired"
    saved = night.checkpoint() | {"time": stamp(minutes=126)}
    status = night.ended("Failed", *attempts, result=result, usage={"cost": "3.36"}, checkpoint=saved)
    await add("upgrade-payment-sdk", "upkeep", "Move to version 9 of the payment SDK", status)
    full = {"phase": "Queued", "reason": "SeatCap", "message": "Seat features has 4 of 4 runs."}
    for name, task in (
        ("export-orders-as-csv", "Let staff export a month's orders as CSV"),
        ("search-synonyms", "Have a search for trainers find sneakers too"),
        ("wish-lists", "Add a wish list that can be shared by its link"),
    ):
        await add(name, "features", task, full, card="Q1")
    frozen = {"phase": "Queued", "reason": "Frozen", "message": "Freeze release: Cutting release 4.2"}
    await add("prune-dead-css", "upkeep", "Prune the CSS that no page uses", frozen, "web")
    message = "It is suspended. Set spec.suspend to false to let it run."
    status = {"phase": "Queued", "reason": "Suspended", "message": message}
    await add("migrate-orders-table", "fixes", "Split the orders table by year", status, suspend=True)


async def _loops(api):
    async def add(name, schedule, state, message, results, asks, **spec):
        recent = [
            {"name": f"{name}-{n}", "time": stamp(hours=len(results) - n), "succeeded": each == "+"}
            for n, each in enumerate(results)
        ]
        when = int(ago(hours=2).timestamp())
        activity = [{"kind": kind, "to": to, "times": f"{when}x{count}"} for kind, to, count in asks]
        status = {
            "state": state,
            "message": message,
            "schedule": schedule,
            "recent": recent,
            "activity": activity,
        }
        status |= {"owner": "upkeep", "lastRun": stamp(minutes=50)}
        status |= {} if state == "Off" else {"nextFire": stamp(minutes=-10 if "triage" in name else -1390)}
        item = {"seat": "upkeep", "profile": "claude", "input": f"Do the {name}."}
        await put(api, build.loop(name, NAMESPACE, schedule=schedule, item=item, **spec), status)

    asks = ("event", "", 24), ("delegation", "seat:fixes", 5), ("request", "seat:reviews", 2)
    await add("issue-triage", "0 * * * *", "Alive", "It last succeeded on time.", "++++-+++++", asks)
    asks = ("event", "", 1), ("delegation", "seat:upkeep", 3)
    await add("dependency-bumps", "0 3 * * *", "Alive", "It last succeeded on time.", "+++++++", asks)
    await add("changelog", "0 9 * * 5", "Off", "It is suspended.", "+++", (), suspend=True)


async def _leftovers(api):
    text = "Two open issues ask for opposite things about guest checkout. Which one should win?"
    asker = {"from": "loop:issue-triage"}
    await put(api, build.request("guest-checkout", NAMESPACE, to="features", text=text, card="Q1", **asker))
    done = {"phase": "Done", "reply": "Yes, after the release.", "closedAt": stamp()}
    await put(api, build.request("old-api", NAMESPACE, to="upkeep", text="May the v1 API go?", **asker), done)
    for name, node, size, reason, message in (
        ("vat-rounding", NODE, 912, "OpenPullRequest", "Pull request 485 is open."),
        ("gift-cards", "node-2", 1430, "Live", "Its run is alive."),
        ("upgrade-payment-sdk", NODE, 640, "UnsavedWork", "It holds git work that exists nowhere else."),
    ):
        place = {"node": node, "path": f"/var/lib/usher/{NAMESPACE}/{name}", "kind": "Worktree"}
        status = {"phase": "Kept", "reason": reason, "message": message, "bytes": size * 2**20}
        if reason == "UnsavedWork":
            status |= {
                "holds": ["2 commits on agent/sdk-9", "payments/client.py"],
                "unsavedSince": stamp(hours=2),
            }
        await put(api, build.reclaim(name, NAMESPACE, {"usher.dev/item": name}, **place), status)
