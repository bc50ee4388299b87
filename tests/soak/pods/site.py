"""A bare cluster with Usher and a Gitea, and what can be done to its machines. Every call blocks."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from tests.e2e.cluster import REPO, Cluster, run
from tests.e2e.sandbox import Sandbox
from tests.e2e.shop import Shop

NAMESPACE = "soak"
NODES = ("node-1", "node-2")
ROOT, LEDGER = "/var/lib/usher", "/var/lib/soak"
DISK_MIB = 256
VALUES = (
    "github.apiUrl=http://127.0.0.1:9",  # as in the end-to-end tests: nothing may reach GitHub
    "controller.jobTTL=10s",  # a kubelet looks at every container that it still has, each second
    "controller.retryBackoff=1s,controller.notifyInterval=10s,controller.notificationSecrets={absent}",
    "steward.apply=true,steward.salvage.enabled=true,steward.interval=2s",
)

KILL_KUBELET = """
pid=$(cat /run/kubelet.pid)
cp "/proc/$pid/cmdline" /run/kubelet.command
kill -KILL "$pid"
"""
START_KUBELET = """
cd /run/usher
setsid xargs -0 -a /run/kubelet.command sh -c 'echo $$ >/run/kubelet.pid; exec "$@"' - \
  </dev/null >>"cluster/log/$(hostname)-kubelet" 2>&1 &
"""
# All in one signal, so that none has time to react to the end of another. It prints when.
KILL_CONTAINERS = """
ids=$(ctr --namespace k8s.io containers list --quiet "labels.\\"io.kubernetes.pod.$0\\"==$1")
pids=$(ctr --namespace k8s.io tasks list | grep RUNNING | grep -F "${ids:-none}" | awk '{print $2}')
cut -d' ' -f1 /proc/uptime
[ -z "$pids" ] || kill -KILL $pids || true
echo $pids
"""


def now():
    """The clock of the agents' ledger."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class Site:
    def __init__(self, cluster):
        self.cluster, self.sandbox = cluster, Sandbox(cluster, NAMESPACE)
        self.gitea, self.shops = None, []

    @classmethod
    @contextlib.contextmanager
    def started(cls, evidence):
        with tempfile.TemporaryDirectory(prefix="usher-soak-") as directory:
            site = cls(Cluster(Path(directory, "cluster")))
            try:
                site.cluster.do("up")
                backend = (site.cluster.directory / "backend").read_text().strip()
                assert backend == "bare", (
                    "This soak kills the processes of nodes, so it needs a bare cluster."
                )
                yield site
            finally:
                try:
                    site.keep(evidence)
                finally:
                    site.cluster.do("down")

    def install(self, repositories, checkpoint_every):
        for node in NODES:
            self.on(node, f"mkdir -p {ROOT}; mount -t tmpfs -o size={DISK_MIB}m tmpfs {ROOT}")
            self.on(node, f"mkdir -m 1777 {LEDGER}")
        self.gitea = self.cluster.gitea()
        forge = {"host": self.gitea.host, "type": "Gitea", "apiUrl": self.gitea.api_url}
        values = (f"--set-json=forges={json.dumps([forge])}", *(f"--set={each}" for each in VALUES))
        run(REPO / "hack/deploy.sh", self.cluster.directory, *values, "--timeout=5m")
        self.sandbox.add_namespace(NAMESPACE)
        for number in range(repositories):
            shop = Shop.create(self.sandbox, self.gitea, f"shop-{number}", private=False)
            shop.checkpoint_every(f"{checkpoint_every}s")
            shop.git("config", "core.logAllRefUpdates", "true")
            self.shops.append(shop)

    def on(self, node, script, *args):
        return self.cluster.do("on", node, "sh", "-ec", script, *args)

    def ledgers(self, pattern):
        return sorted(self.cluster.directory.glob(f"node-*{LEDGER}/{pattern}"))

    def kill_kubelet(self, node):
        self.on(node, KILL_KUBELET)

    def start_kubelet(self, node):
        self.on(node, START_KUBELET)

    def kill_containers(self, node, field, value):
        """Those of the Pods with this `name` or `namespace`. Returns when, and how many."""
        at, *pids = self.on(node, KILL_CONTAINERS, field, value).split()
        return float(at), len(pids)

    def stop_forge(self):
        pid = (self.gitea.directory / "pid").read_text().strip()
        self.cluster.do("run", "sh", "-ec", 'kill "$0"; while [ -e "/proc/$0" ]; do sleep 0.1; done', pid)

    def start_forge(self):
        self.gitea.url = self.cluster.gitea().url  # Its address for Pods stays.

    def squeeze(self, node):
        """Leave a tenth of the workspaces' own small file system free, which is low for the steward."""
        self.on(node, f"mountpoint -q {ROOT}; fallocate --length={DISK_MIB * 9 // 10}M {ROOT}/ballast")

    def relieve(self, node):
        self.on(node, f"rm {ROOT}/ballast")

    def sweep_often(self):
        """The chart has no value for this."""
        flag = {
            "op": "add",
            "path": "/spec/template/spec/containers/0/args/-",
            "value": "--sweep-interval=5s",
        }
        steward = "daemonset/usher-steward", "--namespace=usher-system"
        self.cluster.kubectl("patch", *steward, "--type=json", f"--patch={json.dumps([flag])}")
        self.cluster.kubectl("rollout", "status", *steward, "--timeout=5m")

    def has_work(self, node):
        """Whether any run's directory still holds a file. The steward may remove one meanwhile."""
        return bool(self.on(node, f"find {ROOT}/{NAMESPACE}/runs -type f | head -n 1"))

    def archives(self):
        """Copied from the steward's file system, which only its node can see."""
        for node in NODES:
            folder = f"{ROOT}/{NAMESPACE}/.salvage"
            self.on(node, f"[ ! -d {folder} ] || cp -RT {folder} {LEDGER}/archives")
        return self.ledgers("archives/*.tar.gz")

    def hold_logs(self):
        """A second link keeps each container's log, to its end, when the kubelet removes its own."""
        (held := self.cluster.directory / "log/pods").mkdir(exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # A Pod went meanwhile. The next call finds the rest.
            for log in self.cluster.directory.glob("node-*/var/log/pods/*/*/*.log"):
                if not (link := held / "_".join(log.parts[-3:])).exists():
                    link.hardlink_to(log)

    def keep(self, evidence):
        own = self.cluster.directory
        folders = {"log": "log", "gitea/repositories": "repositories"}
        for source, name in (folders | {f"{node}{LEDGER}": node for node in NODES}).items():
            if (own / source).exists():
                subprocess.run(["cp", "-RT", own / source, evidence / name], check=False)
        with contextlib.suppress(AssertionError, FileNotFoundError):  # The cluster may be what failed.
            shutil.copy(own / "gitea/output", evidence / "log/gitea")
            objects = self.cluster.kubectl("get", "usher,jobs,pods,nodes,events", "-A", "--output=json")
            (evidence / "objects.json").write_text(objects)
