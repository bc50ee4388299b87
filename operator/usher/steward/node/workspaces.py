"""Makes the directories of runs on this node."""

import os

from usher.api import workspaces
from usher.api.resources import Ref
from usher.kube.mirror import Mirror
from usher.kube.work import WorkQueue
from usher.steward import files
from usher.steward.records import Pod


class WorkspaceReconciler:
    def __init__(self, root: str, pods: Mirror[Pod]) -> None:
        self.work = WorkQueue("workspaces", self.reconcile, workers=1)
        self._root, self._pods = root, pods

    async def reconcile(self, ref: Ref) -> None:
        """The kubelet would make them root's alone, so the Pod waits until they are made here."""
        pod = self._pods.get(ref)
        runs, repos = workspaces.runs(self._root, ref.namespace), workspaces.repos(self._root, ref.namespace)
        for path in pod.host_paths if pod and pod.pending else ():
            if path == repos or os.path.dirname(path) == runs:
                files.make_directory(os.path.dirname(runs), 0o755)
                files.make_directory(runs, 0o755)
                files.make_directory(path, 0o777)  # a run may have any user ID
