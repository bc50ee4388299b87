"""Finds each file of the agents' ledger again. It asks git and Gitea, and never an item's status."""

import hashlib
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from tests.e2e.cluster import USHER, run


@dataclass
class Verdict:
    places: Counter = field(default_factory=Counter)  # each file under the first place that has it
    longest_loss: float = 0  # seconds from the first file that was excused until its node was killed
    violations: list = field(default_factory=list)


def written(ledgers):
    """When each file was written, by its name: ITEM.ATTEMPT.NUMBER. It holds that name."""
    lines = (line.split() for ledger in ledgers for line in ledger.read_text().splitlines())
    return {words[0]: float(words[1]) for words in lines if len(words) == 2}


def attempt_of(file):
    item, attempt, *_ = file.split(".")
    return item, int(attempt)


def judge(files, places, killed, may_lose):
    """`places` has the files that each holds. `killed` says when an attempt died with its workspace."""
    verdict, lost = Verdict(), defaultdict(list)
    for file, at in files.items():
        died = killed.get(attempt_of(file))
        if place := next((name for name, held in places.items() if file in held), None):
            verdict.places[place] += 1
        elif died is not None and died - at <= may_lose:
            verdict.places["lost with a node or kubelet"] += 1
            verdict.longest_loss = max(verdict.longest_loss, died - at)
        else:
            verdict.places["LOST"] += 1
            lost[attempt_of(file)].append(file)
    for attempt, names in lost.items():
        first = files[names[0]]
        when = (
            f"{killed[attempt] - first:.1f} s before its node was killed"
            if attempt in killed
            else f"at {first}"
        )
        verdict.violations.append(f"{len(names)} files are nowhere, from {names[0]} on, written {when}.")
    return verdict


def in_commits(shop, commits):
    """The files that these have whole."""
    rows = (row.split() for commit in commits for row in shop.git("ls-tree", commit).splitlines())
    return {name for _, _, blob, name in rows if blob == _blob(f"{name}\n")}


def _blob(text):
    return hashlib.sha1(f"blob {len(text)}\0{text}".encode(), usedforsecurity=False).hexdigest()


def in_archive(archive, gitea):
    """The files that a user gets back whole."""
    # Gitea has another address out here.
    outside = f"GIT_CONFIG_PARAMETERS='url.{gitea.url}/.insteadOf=http://{gitea.host}/'"
    with tempfile.TemporaryDirectory() as back:
        run("env", outside, "KUBECONFIG=/nowhere", USHER, "salvage", "restore", archive, back)
        return {
            each.name
            for each in Path(back).iterdir()
            if each.is_file() and each.read_text() == f"{each.name}\n"
        }
