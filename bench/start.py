"""From submission to a run's first instruction, through the chart on real nodes, beside a bare Job."""

import json
import statistics
import time
import urllib.request

from bench._nodes import one_seat
from bench._report import machine, report
from tests.e2e.cluster import PATIENCE
from tests.e2e.sandbox import shell
from tests.rig import build
from tests.rig.api import ITEM

ROUNDS = 15
# The nodes share this machine's kernel, and so its uptime.
TEMPLATE = shell("cat /proc/uptime", restartPolicy="Never") | {"metadata": {"labels": {"timed": ""}}}


def seconds_to_start(sandbox, proxy, manifest, plural, ended):
    """It is posted from here, since the time that kubectl takes to load would pad both figures."""
    url = f"http://{proxy}/apis/{manifest['apiVersion']}/namespaces/{sandbox.name}/{plural}"
    request = urllib.request.Request(url, json.dumps(manifest).encode(), {"Content-Type": "application/json"})
    began = time.clock_gettime(time.CLOCK_BOOTTIME)
    urllib.request.urlopen(request).close()
    time.sleep(2)  # nor may it take a core from the start
    name = f"{plural}/{manifest['metadata']['name']}"
    sandbox.kubectl("wait", name, f"--for=condition={ended}", f"--timeout={PATIENCE}s")
    started = float(sandbox.kubectl("logs", "--selector=timed").split()[0])
    sandbox.kubectl("delete", name, "--cascade=foreground")
    return started - began


def main():
    with one_seat(__doc__) as sandbox, sandbox.cluster.proxy() as proxy:
        machine()
        print(f"Medians of {ROUNDS}, taken in turns")
        spec = {"pool": sandbox.name, "seat": "TC", "input": "Do the work.", "template": TEMPLATE}
        ours, bare = [], []
        for number in range(ROUNDS):
            item = build.manifest(ITEM, f"item-{number}", sandbox.name, spec=spec)
            job = build.manifest("Job", f"job-{number}", sandbox.name, spec={"template": TEMPLATE})
            ours.append(seconds_to_start(sandbox, proxy, item, "harnessqueueitems", "Succeeded"))
            bare.append(seconds_to_start(sandbox, proxy, job, "jobs", "Complete"))
        ours, bare = statistics.median(ours), statistics.median(bare)
        figure = f"{ours:.2f} s, {ours / bare:.2f} times a bare Job's {bare:.2f} s"
        report("Submit to first instruction", figure, "1.2 times", ours <= 1.2 * bare)


if __name__ == "__main__":
    main()
