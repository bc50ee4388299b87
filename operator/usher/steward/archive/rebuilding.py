"""Makes an archive's repositories again, from their parts and their remotes.

Each git directory is built in a scratch folder and moved into place last, so that no file of a checkout can
have become its configuration while git still runs.
"""

import contextlib
import errno
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from usher.api import text
from usher.git.program import Git, GitError, Personal, lines
from usher.git.shadows import RULES
from usher.steward.archive import tarball
from usher.steward.archive.manifest import SETTING, SPARSENESS, STATE, Base, Repository

_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh", "GIT_DEFAULT_REF_FORMAT": "files"}


@contextlib.contextmanager
def folder(top: Path, path: str) -> Iterator[int]:
    """Made if need be, and never through a symlink."""
    inside = os.open(top, os.O_RDONLY)
    try:
        for name in filter(None, path.split("/")):
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=inside)
            try:
                child = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=inside)
            except OSError as error:
                if error.errno in (errno.ELOOP, errno.ENOTDIR):
                    raise OSError(f"The archive would write through {name!r}, which is no folder.") from None
                raise
            os.close(inside)
            inside = child
        yield inside
    finally:
        os.close(inside)


def rebuild(repositories: list[Repository], parts: Path, top: Path) -> list[str]:
    notes, built = [], []
    for number, repository in enumerate(repositories, 1):
        each = _Rebuilt(repository, parts / str(number), top)
        try:
            notes += each.fill()
            built.append(each)
        except GitError as error:
            if repository.has_work:
                raise
            notes.append(f"{repository.git_directory} held no work of its own, and is left out. {error}")
    trees = [(path, each, number) for each in built for number, path in each.work_trees()]
    for path, each, number in sorted(trees, key=lambda tree: Path(tree[0]).parts):  # the outer ones first
        with folder(top, path):
            each.check_out(number, top / path)
    for each in sorted(built, key=lambda each: each.place.parts):
        each.move_in()
    return notes


class _Rebuilt:
    def __init__(self, repository: Repository, parts: Path, top: Path) -> None:
        self._repository, self._parts, self._top = repository, parts, top
        self._own = Path(tempfile.mkdtemp(dir=parts.parent.parent), "git")  # no member can know this name
        self._git = Personal(top).using(**_ENVIRONMENT).at(self._own)
        self.place = top / repository.git_directory

    def work_trees(self) -> list[tuple[int, str]]:
        return [(number, path) for number, path in enumerate(self._repository.work_trees, 1) if path]

    def fill(self) -> list[str]:
        """The objects, the refs and the stashes."""
        git, repository = self._git, self._repository
        self._own.mkdir()
        git("init", "--quiet", "--bare", "--template=", f"--object-format={repository.object_format}")
        for key, value in self._settings("settings"):
            if SETTING.fullmatch(key):
                git("config", "--", key, value)
            if key.startswith("remote.") and (name := key.removeprefix("remote.").removesuffix(".url")):
                git("config", "--", f"remote.{name}.fetch", f"+refs/heads/*:refs/remotes/{name}/*")
        git("config", "core.bare", "false")
        git("config", "extensions.worktreeConfig", "true")
        if not (repository.work_trees[0] or "modules" in self.place.parts):
            git("config", "--worktree", "core.bare", "true")  # which its worktrees are not
        if repository.base:
            self._fetch(repository.base)
        if (pack := self._parts / "objects.pack").exists():
            (self._own / "objects/pack").mkdir(exist_ok=True)
            git("index-pack", str(pack.rename(self._own / "objects/pack/pack-salvaged.pack")))
        if boundary := self._git.present(self._lines("shallow")):
            (self._own / "shallow").write_text("".join(f"{each}\n" for each in boundary))
        _move(self._parts / "lfs", self._own / "lfs")
        missing = self._set_refs()
        for commit, _, message in (each.partition(" ") for each in self._lines("stashes")):
            git("update-ref", "--create-reflog", "-m", message or "stash", "--", "refs/stash", commit)
        for number in range(1, len(repository.work_trees) + 1):
            self._set_head(number)
        gone = f"{text.listing(missing)} of {repository.git_directory}"
        note = f"Left out, since they were saved on a remote that no longer gives them: {gone}."
        return [note] if missing else []

    def _fetch(self, base: Base) -> None:
        fetch = "fetch", "--quiet", "--no-recurse-submodules", "--no-auto-gc", "--no-write-fetch-head"
        try:
            self._git(*fetch, "--tags", "--", base.url, f"+refs/heads/*:refs/remotes/{base.remote}/*")
            if not self._git.commit_of(base.commit):  # a forge keeps a commit for a while after a forced push
                self._git(*fetch, "--", base.url, base.commit)
        except GitError as error:
            raise GitError(
                f"It needs commit {base.commit[:10]} of {base.url}, and git says: {error}"
            ) from None

    def _set_refs(self) -> list[str]:
        """Returns the saved refs whose objects the remote did not give."""
        own, saved = (_refs(self._lines(name)) for name in ("refs", "saved-refs"))
        present = self._git.present(list(saved.values()))
        wanted = {name: value for name, value in saved.items() if value in present} | own
        # A ref cannot be named as another's folder is, and the remote's may have come since.
        folders = {str(each) for name in wanted for each in Path(name).parents}
        fetched = self._git("for-each-ref", "--format=%(refname)").split()
        clashes = (
            name for name in fetched if name in folders or wanted.keys() & set(map(str, Path(name).parents))
        )
        self._git("update-ref", "--stdin", stdin=lines(f"delete {name}" for name in clashes))
        self._git("update-ref", "--stdin", stdin=lines(f"update {name} {wanted[name]}" for name in wanted))
        return [name for name in saved if name not in wanted]

    def _set_head(self, number: int) -> None:
        own, theirs = self._git_directory(number), self._parts / str(number) / "git"
        if number > 1:
            own.mkdir(parents=True)
            (own / "commondir").write_text("../..\n")
        for name in "HEAD", *STATE, *RULES:
            _move(theirs / name, own / name)
        for key, value in self._settings(f"{number}/settings"):
            if key in SPARSENESS:
                self._git.at(own)("config", "--worktree", "--", key, value)
        if refs := _refs(self._lines(f"{number}/refs")):
            updates = lines(f"update {name} {value}" for name, value in refs.items())
            self._git.at(own)("update-ref", "--stdin", stdin=updates)
        if not self._repository.has_work and not self._git.at(own).commit_of("HEAD"):
            raise GitError("Its remote does not give the commit that was checked out.")

    def check_out(self, number: int, path: Path) -> None:
        """The index, and the files that were as the index had them."""
        git = self._git.at(self._git_directory(number), path).using(GIT_LITERAL_PATHSPECS="1")

        def update(part: str, *flags: str) -> None:
            if listed := self._list(f"{number}/{part}"):
                git("update-index", "-z", *flags, stdin=lines(listed, "\0"))

        git("read-tree", "--no-sparse-checkout", git.commit_of("HEAD") or "--empty")
        update("staged", "--index-info")
        if intended := self._list(f"{number}/intended"):
            self._intend(git, intended)
        others = {*self._list(f"{number}/changed"), *self._list(f"{number}/skipped")}
        unchanged = lines(
            (each for each in git("ls-files", "-z").split("\0")[:-1] if each not in others), "\0"
        )
        # If LFS content cannot be had, its pointer is better than no checkout.
        git("-c", "filter.lfs.required=false", "checkout-index", "-u", "-z", "--stdin", stdin=unchanged)
        update("skipped", "--skip-worktree", "--stdin")
        update("assumed", "--assume-unchanged", "--stdin")

    def _intend(self, git: Git, paths: list[str]) -> None:
        """`git add --intent-to-add` wants to see files, and the real ones come later."""
        stage = Path(tempfile.mkdtemp(dir=self._own.parent))
        for path in filter(tarball.is_inside, paths):
            (stage / path).parent.mkdir(parents=True, exist_ok=True)
            (stage / path).touch()
        flags = "--intent-to-add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"
        git.at(Path(git.env["GIT_DIR"]), stage)("add", *flags, stdin=lines(paths, "\0"))

    def move_in(self) -> None:
        for number, path in self.work_trees():
            pointer, own = self._top / path / ".git", self._git_directory(number)
            if number > 1:
                (own / "gitdir").write_bytes(lines([str(pointer)]))
            if pointer != (final := self.place / own.relative_to(self._own)):
                with folder(self._top, path) as inside:
                    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                    with open(os.open(".git", flags, 0o666, dir_fd=inside), "wb") as file:
                        file.write(lines([f"gitdir: {os.path.relpath(final, pointer.parent)}"]))
        with folder(self._top, self._repository.git_directory) as inside:
            for each in list(self._own.iterdir()):
                os.rename(each, each.name, dst_dir_fd=inside)

    def _git_directory(self, number: int) -> Path:
        return self._own if number == 1 else self._own / "worktrees" / str(number)

    def _settings(self, part: str) -> list[tuple[str, str]]:
        return [each.partition("\n")[::2] for each in self._list(part)]

    def _lines(self, part: str) -> list[str]:
        return self._list(part, "\n")

    def _list(self, part: str, end: str = "\0") -> list[str]:
        path = self._parts / part
        return os.fsdecode(path.read_bytes()).split(end)[:-1] if path.exists() else []


def _refs(updates: list[str]) -> dict[str, str]:
    """From lines of `update REF OBJECT`."""
    found = (re.fullmatch(r"update (refs/[^ ]+) ([0-9a-f]+)", line) for line in updates)
    return {each[1]: each[2] for each in found if each}


def _move(source: Path, destination: Path) -> None:
    if source.exists():
        destination.parent.mkdir(exist_ok=True)
        source.rename(destination)
