"""A steward's root with real repositories in it, made by the git program."""

import os
import subprocess
import uuid

from usher.api import times
from usher.steward.archive import restoring
from usher.steward.findings import Chore, Layout, Target
from usher.steward.node import judge
from usher.steward.worker import inspection, packing, tidying
from usher.steward.worker.trash import Trash

_SETTINGS = {
    "user.name": "Test",
    "user.email": "test@example.com",
    "init.defaultBranch": "main",
    "init.templateDir": "",
    "protocol.file.allow": "always",
    "maintenance.auto": "false",
    "receive.autogc": "false",
    "core.fsync": "none",
}
_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": str(len(_SETTINGS))}
for number, (key, value) in enumerate(_SETTINGS.items()):
    _ENV |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}


def git(where, *args, check=True, stdin=""):
    done = subprocess.run(
        ["git", "-C", where, *args],
        env=_ENV,
        input=stdin,
        capture_output=True,
        text=True,
        errors="surrogateescape",
    )
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip()


def shell(where, script, **variables):
    env = _ENV | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(["sh", "-ec", script], cwd=where, env=env, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    return done.stdout


def write(path, text=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text or uuid.uuid4().hex)


def commit(checkout, name="file", text=None):
    write(checkout / name, text)
    git(checkout, "add", "--force", name)
    git(checkout, "commit", "-m", name, "--", name)


def state(checkout, shared=True):
    """All that a salvage must bring back. With `shared`, also what its worktrees have in common."""
    listed = git(checkout, "ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")
    paths = {name: checkout / name for name in listed if name}
    found = {
        "head": git(checkout, "status", "--porcelain=v2", "--branch", "--untracked-files=no").split("\n"),
        "index": git(checkout, "ls-files", "--stage", "-v"),
        "links": {name: os.readlink(path) for name, path in paths.items() if path.is_symlink()},
        "files": {
            name: (path.read_bytes(), os.access(path, os.X_OK))
            for name, path in paths.items()
            if path.is_file() and not path.is_symlink()
        },
    }
    found["head"] = [line for line in found["head"] if not line.startswith(("# branch.up", "# branch.ab"))]
    if shared:
        found["branches"] = git(checkout, "for-each-ref", "refs/heads")
        found["stashes"] = git(
            checkout, "log", "-g", "--ignore-missing", "--format=%H %gs", "refs/stash", "--"
        )
    return found


class Ground:
    """`origin` lies outside the root, `main` is the protected checkout, and `run` is there to reclaim."""

    def __init__(self, top):
        self.root, self.origin = top / "root", top / "origin.git"
        self.main, self.run = self.root / "team/repos/main", self.root / "team/runs/one"
        self.archive = top / "archive.tar.gz"

    def lay(self):
        self.run.mkdir(parents=True)
        git(self.root, "init", "--bare", self.origin)
        git(self.root, "clone", self.origin, self.main)
        write(self.main / ".gitignore", "*.log\nignored/\n")
        write(self.main / "folder/file", "first")
        git(self.main, "add", ".")
        git(self.main, "commit", "-m", "first")
        commit(self.main, text="second")
        git(self.main, "push", "origin", "main")
        return self

    def clone(self, *flags, name="clone"):
        git(self.run, "clone", *flags, f"file://{self.origin}", name)
        return self.run / name

    def worktree(self, name="tree", of=None):
        git(of or self.main, "worktree", "add", "-b", os.path.basename(name), self.run / name)
        return self.run / name

    def scan(self):
        return inspection.Scan(Layout(str(self.root)), mounts=[], held={})

    def judge(self, path, saved=()):
        found = inspection.Inspection(self.scan(), Target("team", str(path), "PodDir"), saved).found
        return judge.judge(judge.Case(found, f"{self.root}/team", times.now(), apply=True)).reason, found

    def pack(self, path=None):
        target = Target("team", str(path or self.run), "PodDir")
        packing.pack(self.scan(), target, (), str(self.archive), {"request": "one"})
        return self.archive

    def salvage(self, path=None):
        """Pack it, remove it, and restore it from a remote that has only its default branch left."""
        found = self.judge(path := path or self.run)[1]
        self.pack(path)
        self.remove(path, found)
        self.forget_all_but_the_default_branch()
        self.notes = restoring.restore(self.archive, back := self.archive.with_name("back"))
        return back

    def forget_all_but_the_default_branch(self):
        names = git(self.origin, "for-each-ref", "--format=delete %(refname)").split("\n")
        git(
            self.origin,
            "update-ref",
            "--stdin",
            stdin="".join(f"{each}\n" for each in names if each != "delete refs/heads/main"),
        )

    def remove(self, path, found):
        trash = Trash(str(self.root))
        trash.take(str(path), found.identity, Chore("entry", "team", found.registrations))
        trash.delete("entry")
        for chore in trash.chores()[0]:
            for entry in chore.registrations:
                tidying.tidy(entry, delete_branch=True)
            trash.done(chore)
        assert not path.exists()

    def reclaim(self, path=None, saved=()):
        """Judge the path, do what the verdict says, and return its reason."""
        reason, found = self.judge(path := path or self.run, saved)
        if reason == judge.REMOVED.reason:
            self.remove(path, found)
        return reason
