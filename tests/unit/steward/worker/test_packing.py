"""What an archive holds, and what a failure while packing leaves."""

import itertools
import os
import random
import shutil
import subprocess
import sys
import tarfile

import pytest

from tests.unit.steward.worker.ground import commit, git, shell, state, write
from usher.steward.archive import restoring, tarball
from usher.steward.findings import Unreadable


def members(archive):
    with tarfile.open(archive) as tar:
        return tar.getnames()


def with_bulk(ground):
    (ground.main / "bulk").write_bytes(random.Random(0).randbytes(2**19))
    git(ground.main, "add", "bulk")
    git(ground.main, "commit", "-m", "bulk")
    git(ground.main, "push")


@pytest.mark.parametrize("kind", ["clone", "shallow", "worktree", "clone of the shared clone"])
def test_an_archive_leaves_out_what_the_default_branch_has_and_what_is_ignored(ground, kind):
    with_bulk(ground)
    if kind == "clone of the shared clone":
        git(ground.run, "clone", ground.main, tree := ground.run / "clone")
    else:
        tree = ground.worktree() if kind == "worktree" else ground.clone(*["--depth=1"] * (kind == "shallow"))
    commit(tree)
    write(tree / "new")
    shutil.copy(tree / "bulk", tree / "bulk.log")
    was = state(tree, shared=False)
    assert state(ground.salvage(tree), shared=False) == was
    assert ground.archive.stat().st_size < 2**12


def test_files_outside_any_repository_are_packed_but_for_a_marked_cache(ground):
    write(ground.clone() / "new")
    for name in "transcript", "cache/CACHEDIR.TAG", "cache/wheel":
        write(ground.run / name)
    (ground.run / "link").symlink_to(ground.origin / "HEAD")
    os.mkfifo(ground.run / "pipe")
    packed = {each for each in members(ground.pack()) if each.startswith("files/")}
    assert packed == {"files/transcript", "files/link", "files/clone/new"}
    assert os.readlink(ground.salvage() / "link") == str(ground.origin / "HEAD")


def test_a_part_of_a_checkout_and_a_single_file_are_packed_as_files(ground):
    write((clone := ground.clone()) / "folder/new", "New")
    assert "files/new" in members(ground.pack(clone / "folder/new"))
    assert (ground.salvage(clone / "folder") / "new").read_text() == "New"


def test_no_password_and_no_program_of_the_configuration_is_packed(ground):
    write((clone := ground.clone()) / "new")
    git(clone, "remote", "add", "hub", "https://user:hunter2@forge.example/acme/app")
    git(clone, "config", "core.fsmonitor", "hunter3")
    settings = git(ground.salvage(clone), "config", "--local", "--list")
    assert "remote.hub.url=https://forge.example/acme/app" in settings
    assert b"hunter" not in subprocess.check_output(["gzip", "-dc", ground.archive])


def test_a_tree_is_packed_whole_if_an_object_turns_out_to_be_unreadable(ground):
    commit(clone := ground.clone(), "lost")
    blob = git(clone, "rev-parse", "HEAD:lost")
    commit(clone, "lost", "Later")
    (clone / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert git(ground.salvage(clone), "show", "HEAD:lost") == "Later"
    assert "Git could not read this tree" in ground.notes[0]


def test_a_whole_tree_still_brings_the_commits_of_a_worktree_whose_clone_is_outside(ground):
    git(tree := ground.worktree(), "checkout", "--detach")
    commit(tree, text="Work")
    (ground.clone() / ".git/HEAD").write_text("")
    assert git(ground.salvage() / "tree", "show", "HEAD:file") == "Work"


def test_what_a_vanished_worktree_had_staged_comes_back_in_a_checkout_of_its_own(ground):
    write((tree := ground.worktree(of=ground.clone())) / "file", "Staged")
    git(tree, "add", "file")
    shutil.rmtree(tree)
    assert git(ground.salvage() / "usher-salvaged/1-2", "show", ":file") == "Staged"


def test_a_killed_packing_leaves_the_tree_whole_and_no_archive_or_a_sound_one(ground, tmp_path):
    commit(clone := ground.clone())
    write(clone / "new")
    was, beside = state(clone), set(os.listdir(tmp_path))
    (tmp_path / "memory").mkdir()
    for steps in itertools.count():
        if not (child := os.fork()):
            pack_until(ground, steps, tmp_path / "memory")
        finished = os.waitpid(child, 0)[1] == 0
        assert set(os.listdir(tmp_path)) - beside <= {"memory", ground.archive.name}
        if ground.archive.exists():
            with ground.archive.open("rb") as file:
                tarball.verify(file)
        if finished:
            break
        assert steps < 100
    assert steps > 10
    assert state(clone) == was
    assert state(ground.salvage(clone)) == was


def pack_until(ground, steps, memory):
    """In a child process, which ends as abruptly as a killed one."""

    def step(event, _):
        if event in ("subprocess.Popen", "os.link", "shutil.rmtree") and next(counter) == steps:
            os._exit(1)

    counter, os.environ["TMPDIR"] = itertools.count(), str(memory)
    sys.addaudithook(step)
    try:
        ground.pack()
        os._exit(0)
    finally:
        os._exit(2)


@pytest.mark.parametrize("committed", [False, True])
def test_a_disk_that_fills_while_packing_is_left_as_it_was(ground, tmp_path, committed):
    (clone := ground.clone()).joinpath("bulk").write_bytes(random.Random(0).randbytes(2**19))
    if committed:
        git(clone, "add", "bulk")
    (small := tmp_path / "small").mkdir()
    pack = (
        "import sys; from usher.steward.findings import Layout, Target\n"
        "from usher.steward.worker import inspection, packing\n"
        "scan = inspection.Scan(Layout(sys.argv[1]), [], {})\n"
        "packing.pack(scan, Target('team', sys.argv[2], 'Tmp'), (), sys.argv[3] + '/archive', {})"
    )
    script = 'mount -t tmpfs -o size=128k none "$0"; "$@" "$0"; ls -A "$0"; df --output=used "$0"'
    alone = "unshare", "--user", "--map-root-user", "--mount"
    command = [*alone, "sh", "-c", script, small, sys.executable, "-c", pack, ground.root, clone]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "No space left on device" in done.stderr.splitlines()[-1]
    assert done.stdout.split() == ["Used", "0"]
    assert (clone / "bulk").stat().st_size == 2**19


@pytest.mark.parametrize("name", ["new", "file", ".git/refs/heads/later"])
def test_a_tree_that_is_written_while_it_is_packed_gets_no_archive(ground, monkeypatch, name):
    write((clone := ground.clone()) / "new")
    monkeypatch.setattr(tarball, "verify", lambda _: write(clone / name))
    with pytest.raises(Unreadable, match="changed while it was being packed"):
        ground.pack()
    assert not ground.archive.exists()


def test_a_clean_neighbour_whose_remote_has_gone_does_not_stop_a_restore(ground, tmp_path):
    write(ground.clone() / "new", "New")
    shutil.copytree(ground.origin, other := tmp_path / "other.git")
    git(ground.run, "clone", other, "neighbour")
    ground.pack()
    shutil.rmtree(other)
    (note,) = restoring.restore(ground.archive, tmp_path / "back")
    assert note.startswith("neighbour/.git held no work of its own, and is left out.")
    assert (tmp_path / "back/clone/new").read_text() == "New"


@pytest.mark.parametrize("sparse", ["clone", "linked"])
@pytest.mark.parametrize("main", ["", "--bare"])
def test_each_checkout_comes_back_as_sparse_as_it_was(ground, main, sparse):
    script = f"""
        git clone {main} $ORIGIN clone; git -C clone worktree add ../linked
        git -C clone worktree add ../other; echo new >linked/new
        git -C {"other" if main and sparse == "clone" else sparse} sparse-checkout set elsewhere
    """
    shell(ground.run, script, ORIGIN=ground.origin)
    ask = """for each in clone linked other; do
        git -C $each rev-parse --is-bare-repository
        git -C $each config --type=bool --default=false core.sparseCheckout
    done"""
    was = shell(ground.run, ask)
    assert shell(ground.salvage(), ask) == was
