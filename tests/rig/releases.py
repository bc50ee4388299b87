"""Earlier releases, from git's history."""

import subprocess
from pathlib import Path

from tests.rig.process import REPO

# Oldest first. Whatever users could rely on in any of these must keep working.
RELEASES = ("0644ef2", "0e8a85e")


def unpack(release: str, folder: Path, repo: Path = REPO) -> Path:
    """Put a release's files in a folder, and return that."""
    archive = subprocess.run(["git", "-C", repo, "archive", f"{release}^{{commit}}"], capture_output=True)
    assert archive.returncode == 0, (
        f"The upgrade tests need commit {release} from git's history. In a shallow clone, run "
        f"`git fetch --unshallow`. git says: {archive.stderr.decode().strip()}"
    )
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive.stdout, check=True)
    return folder
