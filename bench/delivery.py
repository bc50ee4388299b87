"""A small run from submission to pull request, through the chart on real nodes, beside the same by hand."""

import statistics
import time

from bench._nodes import one_seat
from bench._report import machine, report
from tests.e2e.cluster import PATIENCE, USHER_IMAGE
from tests.e2e.shop import Shop, agent

ROUNDS = 9
WORK = 'echo "$USHER_ITEM" >work.txt'
# With no checkpoint, no second try and the token in the agent's hands.
BY_HAND = f"""
cd "$USHER_WORKSPACE"; git clone -q "$URL" shop; cd shop; git switch -qc "$USHER_ITEM"
{WORK}
git add -A; git -c user.name=A -c user.email=a@example.com commit -qm Work; git push -q origin HEAD
python3 -c "import os, urllib.request as http
http.urlopen(http.Request(os.environ['PULLS'], b'title=Work&base=main&head=$USHER_ITEM'))"
"""


def timed(sandbox, name, script, **spec):
    start = time.monotonic()
    sandbox.submit(name, template=agent(script, {"image": USHER_IMAGE}), **spec)
    sandbox.kubectl("wait", f"hqi/{name}", "--for=condition=Succeeded", f"--timeout={PATIENCE}s")
    return time.monotonic() - start


def measure(sandbox, gitea):
    remote = Shop.create(sandbox, gitea).remote
    addresses = {
        "URL": remote.url.replace("//", f"//me:{gitea.token}@"),
        "PULLS": f"{gitea.api_url}/repos/{remote.full_name}/pulls?token={gitea.token}",
    }
    own = {"workspace": {"type": "Ephemeral"}}
    env = [{"name": name, "value": value} for name, value in addresses.items()]
    rounds = [
        (
            timed(sandbox, f"usher-{number}", WORK, repository={"name": "shop"}),
            timed(sandbox, f"hand-{number}", BY_HAND, env=env, **own),
            timed(sandbox, f"bare-{number}", f'cd "$USHER_WORKSPACE"; {WORK}', **own),
        )
        for number in range(ROUNDS)
    ]
    assert len(remote.pulls()) == 2 * ROUNDS
    ours, by_hand, bare = map(statistics.median, zip(*rounds, strict=True))
    report("With a repository", f"{ours:.1f} s")
    report(
        "Added to the same done by hand",
        f"{ours - by_hand:.1f} s, to {by_hand:.1f} s",
        "3 s",
        ours - by_hand <= 3,
    )
    report("Added to a run that uses no git", f"{ours - bare:.1f} s, to {bare:.1f} s")
    spec = sandbox.pod("bare-0")["spec"]
    count = len(spec["containers"] + spec.get("initContainers", []))
    report("Containers without a repository", str(count), "1", count == 1)


def main():
    with one_seat(__doc__) as sandbox:
        machine()
        print(f"Medians of {ROUNDS}, taken in turns")
        measure(sandbox, sandbox.cluster.gitea())


if __name__ == "__main__":
    main()
