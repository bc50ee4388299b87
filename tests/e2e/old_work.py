"""Work of each kind that an old release leaves behind, and what must become of it after an upgrade."""

import contextlib
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from tests.e2e.cluster import PATIENCE, Manifest, until
from tests.e2e.pods import succeeded, usage
from tests.e2e.sandbox import HOLD, Sandbox, report, shell
from tests.e2e.test_steward import COMMIT, PUSH, ROOT, exists, judged, submit
from tests.rig import build
from usher.api import crds

CAPS = {"TC": 4, "OP": 1, "MK": 2}  # for the rest; for the long run and what waits behind it; for the load


class OldPod:
    """A Pod of the old image, because the old command needs libraries that Usher has since dropped."""

    def __init__(self, sandbox: Sandbox, image: str) -> None:
        self._sandbox = sandbox
        role = "--clusterrole=cluster-admin", f"--serviceaccount={sandbox.name}:old"
        sandbox.kubectl("create", "serviceaccount", "old")
        sandbox.kubectl("create", "clusterrolebinding", f"{sandbox.name}-old", *role)
        pod = shell("sleep inf", {"image": image}, serviceAccountName="old", terminationGracePeriodSeconds=0)
        sandbox.apply(build.manifest("Pod", "old", sandbox.name, **pod))

    def wait(self) -> None:
        self._sandbox.kubectl("wait", "pod/old", "--for=condition=Ready", f"--timeout={PATIENCE}s")

    def sh(self, script: str) -> str:
        return self._sandbox.kubectl("exec", "old", "--", "sh", "-ec", script)

    def json(self, script: str) -> Manifest:
        return json.loads(self.sh(script))


class Items:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        sandbox.submit("long", seat="OP", key="only-one", template=shell(HOLD))
        sandbox.submit("failed", template=shell("exit 3"))
        sandbox.submit("cancelled", cancel=True)
        sandbox.submit("suspended", suspend=True)

    def fill(self, old: OldPod) -> None:
        sandbox = self._sandbox
        sandbox.wait("long", phase="Running")
        sandbox.submit("waiting", seat="OP")
        old.sh(f"usher submit TC Hello --name=succeeded --pool={sandbox.name}")
        sandbox.wait("waiting", reason="SeatCap")
        sandbox.wait("suspended", reason="Suspended")
        for item in "succeeded", "failed", "cancelled":
            sandbox.wait(item, phase=item.title())

    def check(self, old: OldPod) -> None:
        sandbox, pool = self._sandbox, f"--pool={self._sandbox.name}"
        sandbox.edit("suspended", suspend=False)
        sandbox.submit("twin", key="only-one")
        # The old command knows neither this field nor the reason for which it waits.
        sandbox.submit("later", after=["long"])
        sandbox.wait("later", reason="WaitingForItems")

        assert "Still here" in old.sh(f"usher submit TC 'Still here' --name=followed --follow {pool}")
        sandbox.wait("twin", reason="Duplicate")
        sandbox.wait("suspended", phase="Succeeded")
        sandbox.wait("waiting", reason="SeatCap")
        queue = old.json(f"usher queue {pool} --output=json")["items"]
        reasons = {each["name"]: each["reason"] for each in queue if each["seat"] != "MK"}
        assert reasons == {"waiting": "SeatCap", "later": "WaitingForItems"}
        holders = old.json("usher why waiting --output=json")["holders"]
        assert [each["name"] for each in holders] == [f"{sandbox.name}/long"]
        assert "long" in sandbox.usher("why", "waiting")
        listed = sandbox.usher("list", "--output=json")
        assert all(f'"{item}"' in listed for item in ("long", "waiting", "succeeded", "failed", "cancelled"))


class Loops:
    """One has a run under way, half of whose reports have been counted. Another is pinged."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        tick = report(event="tick")
        sandbox.loop("yearly", f"{tick}; {HOLD}; {tick}", schedule="@yearly")
        sandbox.apply(build.loop("pinged", sandbox.name, pool=sandbox.name, owner="TC", expectEvery="1h"))
        until(lambda: sandbox.loop_status("yearly"), "the Loop has been seen")
        overdue = json.dumps({"status": {"lastFire": "2020-01-01T00:00:00Z"}})
        sandbox.kubectl("patch", "loop/yearly", "--subresource=status", "--type=merge", "--patch", overdue)

    def fill(self, old: OldPod) -> None:
        old.sh("usher loop ping pinged")
        until(lambda: self._sandbox.reports("yearly")["accepted"], "the first report is counted")
        (self._fire,) = self._fires()

    def check(self, old: OldPod) -> None:
        sandbox = self._sandbox
        assert sandbox.reports("yearly")["accepted"] == 1
        sandbox.release(sandbox.pod(self._fire))
        old.sh("usher loop ping pinged")
        sandbox.wait(self._fire, phase="Succeeded")
        until(lambda: sandbox.reports("yearly")["accepted"] > 1, "the second report is counted")

        assert sandbox.reports("yearly")["accepted"] == 2
        assert self._fires() == [self._fire]
        until(lambda: len(sandbox.loop_status("pinged")["recent"]) == 2, "both pings are recorded")
        for listed in old.sh("usher loop list"), sandbox.usher("loop", "list"):
            assert {"yearly", "pinged", "Alive"} <= set(listed.split())

    def _fires(self) -> list[str]:
        items = self._sandbox.get("hqi", "--selector=usher.dev/loop=yearly")["items"]
        return [each["metadata"]["name"] for each in items]


class Requests:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        sandbox.apply(*(build.request(name, sandbox.name, pool=sandbox.name) for name in ("open", "closed")))

    def fill(self, old: OldPod) -> None:
        old.sh("usher requests reply closed Before")

    def check(self, old: OldPod) -> None:
        old.sh("usher requests reply open After")
        listed = json.loads(self._sandbox.usher("requests", "list", "--all", "--output=json"))["items"]
        replies = {
            (each["name"], each["phase"], each["reply"]) for each in listed if each["source"] == "User"
        }
        assert replies == {("closed", "Done", "Before"), ("open", "Done", "After")}


class Trees:
    """One is kept. The old steward takes another to its trash, and can neither delete it nor tidy up."""

    def __init__(self, sandbox: Sandbox, node: str) -> None:
        self._sandbox, self._node = sandbox, node
        # While a release window is open, the git steps stay in the steward's note.
        window = {"cutAt": build.timestamp(datetime.now(UTC)), "publishAt": "2999-01-01T00:00:00Z"}
        sandbox.pool(CAPS, releaseWindows=[window])
        submit(sandbox, "kept", node, COMMIT)
        submit(sandbox, "pushed", node, f'{PUSH}\necho "At $USHER_WORKSPACE"\n{HOLD}')
        clone = f"{ROOT}/{sandbox.name}/repos/pushed"
        self._git_steps = [f"{clone}/.git/worktrees/tree", f"{clone}/.git/refs/heads/topic"]
        self._remote_branch = f"{clone}.git/refs/heads/topic"

    def fill(self, old: OldPod) -> None:
        sandbox = self._sandbox
        sandbox.wait("pushed", phase="Running")
        until(lambda: "At /" in sandbox.logs("pushed"), "the work is pushed")
        self._on_node("chattr", "+i", f"{sandbox.logs('pushed').split()[-1]}/tree/file")
        sandbox.release(sandbox.pod("pushed"))
        self._kept = judged(sandbox, "kept", "Kept", "UnsavedWork")["spec"]["path"]
        self._uid = judged(sandbox, "pushed", "Pending", "RemoveFailed")["metadata"]["uid"]
        assert self._trash() == [self._uid, f"{self._uid}.json"]

    def unblock(self) -> None:
        self._on_node("chattr", "-i", f"{ROOT}/.trash/{self._uid}/tree/file")

    def check(self, old: OldPod) -> None:
        sandbox = self._sandbox
        until(lambda: self._status("pushed")["phase"] == "Reclaimed", "the removal is finished")
        assert self._trash() == [f"{self._uid}.json"]
        assert all(map(self._exists, self._git_steps))

        sandbox.pool(CAPS)
        until(lambda: not self._trash(), "the note has been acted on")
        assert not any(map(self._exists, self._git_steps))
        assert self._exists(self._remote_branch)

        # The old steward did not know this field.
        until(lambda: "unsavedSince" in self._status("kept"), "the new steward has judged the kept tree")
        judged(sandbox, "kept", "Kept", "UnsavedWork")
        assert self._on_node("cat", f"{self._kept}/tree/file") == "work\n"
        assert "UnsavedWork" in sandbox.usher("reclaim")

    def _status(self, item: str) -> Manifest:
        (request,) = self._sandbox.get("rr", f"--selector=usher.dev/item={item}")["items"]
        return request["status"]

    def _trash(self) -> list[str]:
        return sorted(self._on_node("ls", f"{ROOT}/.trash").split())

    def _exists(self, path: str) -> bool:
        return exists(self._sandbox.cluster, self._node, path)

    def _on_node(self, *command: str) -> str:
        return self._sandbox.cluster.do("on", self._node, *command)


@contextlib.contextmanager
def load(sandbox: Sandbox, runs):
    """Keep seat MK full, with more items waiting. Yields their names so far."""
    items, enough = [], threading.Event()

    def done() -> int:
        return len(succeeded([each for each in runs() if item_of(each).startswith("load-")]))

    def feed() -> None:
        while not enough.is_set():
            items.append(f"load-{len(items)}")
            sandbox.submit(items[-1], seat="MK", template=shell("sleep 2"))
            until(lambda: enough.is_set() or len(items) - done() < 2 * CAPS["MK"], "the load moves on")

    with ThreadPoolExecutor() as threads:
        feeder = threads.submit(feed)
        try:
            yield items
        finally:
            enough.set()
    feeder.result()


def item_of(pod_event: Manifest) -> str:
    return pod_event["object"]["metadata"].get("labels", {}).get("usher.dev/item", "")


def run_twice(pod_events: list[Manifest]) -> list[str]:
    pods = {each["object"]["metadata"]["uid"]: item_of(each) for each in pod_events}
    return [item for item, count in Counter(pods.values()).items() if count > 1]


def over_cap(pod_events: list[Manifest]) -> list[Counter[str]]:
    return [moment for moment in usage(pod_events) if not moment <= Counter(CAPS)]


def stored(sandbox: Sandbox) -> dict[str, Manifest]:
    """What no upgrade may change, by object: each spec, and the status of what has ended.

    Today's models must be able to read them all.
    """
    objects = [*sandbox.get("hqi,loops,seatrequests,rr")["items"], sandbox.get("seatpool", sandbox.name)]
    kinds, found = {kind.resource.kind: kind for kind in crds.KINDS}, {}
    for each in objects:
        kind, status = kinds[each["kind"]], each.get("status", {})
        kind.spec.model_validate(each["spec"])
        kind.status.model_validate(status)
        ended = status.get("phase") in ("Succeeded", "Failed", "Cancelled", "Done")
        found[f"{each['kind']} {each['metadata']['name']}"] = {
            "uid": each["metadata"]["uid"],
            "spec": each["spec"],
            "status": status if ended else {},
        }
    return found


def without_additions(new, old):
    """A later version may add fields."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: without_additions(new[key], old[key]) for key in new.keys() & old.keys()}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(without_additions, new, old))
    return new
