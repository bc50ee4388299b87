"""The twelve promises. Each check yields what breaks its promise, and says what it leaves unchecked."""

import base64
import json
import re
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

from tests.e2e.cluster import until
from tests.rig import build
from tests.soak.pods import files
from tests.soak.pods.site import NAMESPACE, NODES, ROOT
from tests.soak.pods.work import kind_of
from tests.soak.traffic import FINAL

OUTSIDER = "outsider"
DOUBTFUL, FOREIGN = f"{ROOT}/{NAMESPACE}/doubtful", f"{ROOT}/{NAMESPACE}/foreign"
OWN_REFS = ("refs/heads/agent/", "refs/usher/", "refs/pull/")  # The last are Gitea's.
CATCHING_UP = 10  # seconds from a kubelet's return until it has started the containers that waited for it


def set_traps(site):
    """What promises 3, 6 and 7 are checked by. All of it stays for the whole soak."""
    node, sandbox = NODES[0], site.sandbox
    # The steward knows no forge on this host, so it cannot ask for pull requests, and calls nobody.
    site.on(node, f"git init -q {DOUBTFUL}; git -C {DOUBTFUL} remote add origin https://git.invalid/a/b")
    site.on(
        node, f"git -C {DOUBTFUL} -c user.name=a -c user.email=a@example.com commit --allow-empty -m Work"
    )
    site.on(node, f"mkdir {FOREIGN}")
    sandbox.add_namespace(OUTSIDER)
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["events"]}
    no_events = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "!request.userInfo.username.contains(':usher-system:')"}],
    }
    binding = {"policyName": "no-events", "validationActions": ["Deny"]}
    request = {"node": node, "kind": "Tmp", "discardUnsaved": True}
    sandbox.apply(
        build.manifest("ValidatingAdmissionPolicy", "no-events", spec=no_events),
        build.manifest("ValidatingAdmissionPolicyBinding", "no-events", spec=binding),
        build.reclaim("doubtful", NAMESPACE, path=DOUBTFUL, **request),
        build.reclaim("foreign", OUTSIDER, path=FOREIGN, **request),
        build.item("intruder", OUTSIDER, pool=NAMESPACE),
    )


def empty_the_disks(site):
    """Have the steward remove or salvage every workspace, so that none counts as a place for work."""

    def is_done():
        requests = [each for each in site.sandbox.get("rr")["items"] if each["spec"]["kind"] == "PodDir"]
        left = [each for each in requests if each.get("status", {}).get("phase") != "Reclaimed"]
        for request in left:
            if request.get("status", {}).get("reason") == "OpenPullRequest":
                close_pull(Path(request["spec"]["path"]).name.rsplit("-", 2)[0])  # ITEM-UID-ATTEMPT
        return not left and not any(map(site.has_work, NODES))

    def close_pull(name):
        item = site.sandbox.get("hqi", name)
        shop = next(shop for shop in site.shops if shop.name == item["spec"]["repository"]["name"])
        if pull := item["status"].get("pullRequest"):
            shop.remote.api("PATCH", f"/pulls/{pull['number']}", {"state": "closed"})

    site.sweep_often()  # A leader that is killed as a run ends leaves its directory with no request.
    for node in NODES:
        site.squeeze(node)
    until(is_done, "the steward has reclaimed every workspace", every=3)


class Promises:
    def __init__(self, site, work, replay, chaos, may_lose):
        self._site, self._work, self._replay = site, work, replay
        self._killed, self._outages, self._may_lose = chaos.killed, chaos.kubelet_outages, may_lose

    def violations(self):
        checks = (
            self.caps_hold,
            self.once_and_never_lost,
            self.doubt_stops,
            self.waits_have_reasons,
            self.steward_destroys_nothing,
            self.namespaces_keep_apart,
            self.observers_do_not_matter,
            self.work_outlives_pods,
            self.agent_has_no_credential,
            self.pushes_are_modest,
            self.budget_holds,
            self.trouble_uses_nothing_up,
        )
        return [f"Promise {n}: {each}" for n, check in enumerate(checks, 1) for each in check()]

    def caps_hold(self):
        """1, at every launch, but with no upgrade. The replay's findings on promise 2 also show here."""
        yield from self._replay.violations

    def once_and_never_lost(self):
        """2. By the agents' own word, beside the replay's count of Jobs and Pods."""
        yield from (f"{attempt} started {n} times." for attempt, n in self._starts.items() if n > 1)
        yield from (f"{item} vanished." for item in self._work.vanished)
        yield from (f"{item} came back after its end." for item in self._work.revived)
        yield from (f"{item} has not ended: {self._outcome(item)}" for item in sorted(self._work.open))

    def doubt_stops(self):
        """3, in part: one tree that cannot be judged outlasts every low disk. No count of runs fails here."""
        yield from self._stays(DOUBTFUL, self._site.sandbox.get("rr", "doubtful"), "Unjudged")

    def waits_have_reasons(self):
        """4, in part: no item goes a minute without a reason. Not that the reason is the right one."""
        yield from (f"{item} had no reason for a minute." for item in sorted(self._work.unexplained))

    def steward_destroys_nothing(self):
        """5. Each file of a Node workspace is found, even from a killed node. No stash, submodule or LFS."""
        yield from self.verdicts["Node"].violations
        yield from self._archived[1]

    def namespaces_keep_apart(self):
        """6, in part: a stranger's item never runs, and its request removes nothing. No `inputFrom`."""
        yield from self._stays(FOREIGN, self._get("rr", "foreign", OUTSIDER), "OutsideRoot")
        if (reason := self._get("hqi", "intruder", OUTSIDER)["status"]["reason"]) != "NamespaceNotInPool":
            yield f"The stranger's item is {reason}."
        yield from (f"{it.attempt} ran abroad." for it in self._replay.launches if it.attempt[0] != NAMESPACE)

    def observers_do_not_matter(self):
        """7, in part: the rest held while every Event and notification failed. No metric or patrol did."""
        events = self._site.sandbox.get("events", "--field-selector=source=usher")["items"]
        if len(events) > self._replay.total / 2:  # The policy takes a moment to apply.
            yield f"Unchecked, since {len(events)} Events got through."
        conditions = self._site.sandbox.get("seatpool", NAMESPACE)["status"]["conditions"]
        if ("Notifying", "False") not in {(each["type"], each["status"]) for each in conditions}:
            yield "Unchecked, since the pool does not say that its notifications fail."

    def work_outlives_pods(self):
        """8, for evictions, cancellations, failures and killed nodes. No deadline is reached."""
        yield from self.verdicts["Ephemeral"].violations

    def agent_has_no_credential(self):
        """9, in part: it is in no agent's variables or git settings. No agent writes a hook."""
        token = self._site.gitea.token
        for seen in self._site.ledgers("*.seen"):
            text = seen.read_text()
            # As in a header for git: `Basic` and then USER:TOKEN in base64.
            headers = [base64.b64decode(each + "==") for each in re.findall(r"(?i)basic ([\w+/]+)", text)]
            if token in text or any(token.encode() in each for each in headers):
                yield f"{seen.stem} was given the token."

    def pushes_are_modest(self):
        """10, by the refs and reflogs on the forge's disk. Nobody else pushes."""
        for shop, pulls in self._pulls:
            for ref in shop.refs("refs/"):
                if ref != "refs/heads/main" and not ref.startswith(OWN_REFS):
                    yield f"{shop.name} has {ref}."
            if shop.git("rev-list", "--count", "main").strip() != "1":
                yield f"{shop.name}'s main has moved."
            for ref in shop.refs("refs/heads/agent/"):
                for old, new, *_ in map(
                    str.split, (shop.remote.bare / "logs" / ref).read_text().splitlines()
                ):
                    if old.strip("0") and shop.git("rev-list", old, f"^{new}"):
                        yield f"{ref} of {shop.name} was rewritten from {old} to {new}."
            yield from (f"{pull['html_url']} was merged." for pull in pulls if pull["merged"])
            branches = Counter(pull["head"]["ref"] for pull in pulls)
            yield from (f"{branch} has {n} pull requests." for branch, n in branches.items() if n > 1)

    def budget_holds(self):
        """11. No agent reports a cost, so each that the ledger says started costs its cap, which is 1."""
        spent = 0
        for launch in self._replay.launches:
            budget = max(amount for since, amount in self._work.budgets if since <= launch.at)
            if spent + 1 > budget:
                yield f"Launching {launch.item} took the day to {spent + 1} of {budget}."
            attempt = launch.item, int(launch.attempt[3])
            # A killed kubelet may not have told anyone that the agent had started.
            spent += attempt in self._starts and attempt not in self._killed
        if len(self._work.budgets) == 1:
            yield "Unchecked, since the budget never ran out."

    def trouble_uses_nothing_up(self):
        """12. With no `retries`, each item ends as its script does, and a success is delivered."""
        delivered = {files.attempt_of(file)[0] for file in self._places["pull requests"]}
        for item, status in self._work.statuses.items():
            kind, phase = kind_of(item), status.get("phase")
            if phase not in FINAL:
                continue
            if phase != kind.ends or (phase == "Failed" and status.get("exitCode") != 3):
                yield f"{item} ended as {self._outcome(item)}"
            elif (item in delivered) != (phase == "Succeeded" and kind.deliver == "PullRequest"):
                yield f"{item} has {phase} {'with' if item in delivered else 'without'} a pull request."

    @cached_property
    def verdicts(self):
        """By the type of workspace. A Node workspace is still there when its machine comes back."""
        places = self._places | {"archives": self._archived[0]}
        return {
            workspace: files.judge(
                {
                    file: at
                    for file, at in self._written.items()
                    if kind_of(files.attempt_of(file)[0]).workspace == workspace
                },
                places,
                killed,
                self._may_lose,
            )
            for workspace, killed in (("Ephemeral", self._killed | self._unaccompanied), ("Node", {}))
        }

    @cached_property
    def _unaccompanied(self):
        """When each agent last wrote that started without usher-delivery, once its kubelet was back."""
        interrupted = {
            (item, each["attempt"])
            for item, status in self._work.statuses.items()
            for each in status.get("history", ())
            if each["reason"] == "DeliveryInterrupted"
        }
        times = defaultdict(list)
        for file, at in self._written.items():
            times[files.attempt_of(file)].append(at)
        return {
            attempt: max(each)
            for attempt, each in times.items()
            if attempt in interrupted
            and any(killed < min(each) < back + CATCHING_UP for killed, back in self._outages)
        }

    @cached_property
    def _written(self):
        return files.written(self._site.ledgers("*.log"))

    @cached_property
    def _starts(self):
        starts = Counter()
        for ledger in self._site.ledgers("*.log"):
            starts[files.attempt_of(ledger.name)] += ledger.read_text().splitlines().count("started")
        return starts

    @cached_property
    def _pulls(self):
        return [(shop, shop.remote.pulls()) for shop in self._site.shops]

    @cached_property
    def _places(self):
        places = {"pull requests": set(), "checkpoints": set()}
        for shop, pulls in self._pulls:
            # By the branch, which is what gets merged. A Gitea that stops during a push keeps the old head.
            branches = [f"refs/heads/{pull['head']['label']}" for pull in pulls]
            places["pull requests"] |= files.in_commits(shop, branches)
            places["checkpoints"] |= files.in_commits(shop, shop.refs("refs/usher/"))
        return places

    @cached_property
    def _archived(self):
        """The files in all archives, and the errors of those that cannot be restored."""
        found, errors = set(), []
        with ThreadPoolExecutor(2) as pool:
            for each in [pool.submit(files.in_archive, it, self._site.gitea) for it in self._site.archives()]:
                try:
                    found |= each.result()
                except AssertionError as error:
                    errors.append(str(error))
        return found, errors

    def _stays(self, path, request, reason):
        if (said := request.get("status", {}).get("reason")) != reason:
            yield f"The request for {path} is {said}."
        if not self._site.on(NODES[0], f"[ ! -e {path} ] || echo there"):
            yield f"{path} was removed."

    def _get(self, kind, name, namespace):
        return json.loads(self._site.cluster.kubectl("get", kind, name, "-n", namespace, "--output=json"))

    def _outcome(self, item):
        return ", ".join(str(self._work.statuses[item].get(key)) for key in ("phase", "reason", "message"))
