"""From a dry run to removals: their limit, their order, and what survives a restart."""

import fcntl
import json
import os
from collections import Counter
from datetime import UTC, datetime, timedelta

import psutil

from tests.integration.steward.ground import commit, git, snapshot
from tests.rig import build
from tests.rig.steward import HOST
from tests.rig.waiting import until


async def test_a_dry_run_reports_and_changes_nothing(own_ground, steward, plane):
    ground, repo = own_ground, own_ground.repository()
    clean, unsaved = repo.worktree("clean"), repo.worktree("unsaved")
    commit(unsaved)
    os.utime(clean / "file", (1, 1))  # git itself would now refresh the index
    before = snapshot(steward.root)
    await ground.file(clean, unsaved)
    await steward.start()

    size = (await ground.status(clean, "steward.apply", phase="Planned"))["bytes"]
    await ground.kept(unsaved, "UnsavedWork")
    assert size == sum(each.lstat().st_blocks * 512 for each in snapshot(clean))
    await steward.reports("usher_reclaim_requests", 1, node=steward.node, phase="Kept", reason="UnsavedWork")
    await steward.reports("usher_reclaim_bytes", size, node=steward.node, phase="Planned")
    metrics = await steward.answers("/metrics", 200)
    free = float(metrics.partition(f'usher_disk_free_bytes{{node="{steward.node}"}}')[2].split()[0])
    assert 0 < free < psutil.disk_usage(steward.root).total
    rows = [set(line.split()) for line in plane.kubectl("get", "rr", "-n", ground.name).splitlines()]
    assert any({steward.node, "Planned", "DryRun", str(size)} <= row for row in rows)
    for condition in "Ready", "Reclaimed=False":
        plane.kubectl("wait", "rr", "--all", "-n", ground.name, f"--for=condition={condition}")
    assert await steward.stop() == 0
    assert snapshot(steward.root) == before

    await steward.start("--apply")
    await ground.removed(clean)
    done = "--field-selector=status.phase=Reclaimed"
    assert plane.kubectl("wait", "rr", done, "-n", ground.name, "--for=condition=Reclaimed")
    assert (steward.root / ".trash").stat().st_mode & 0o777 == 0o700


async def test_one_listing_serves_a_pass_and_a_pass_removes_fifty(own_ground, steward, github):
    async def reasons():
        return Counter(each.get("status", {}).get("reason") for each in await own_ground.requests())

    async def one_pass(**expected):
        await steward.restart("--apply", "--interval=1h")
        await until(reasons, lambda seen: seen == expected, what=expected, timeout=400)

    repo = own_ground.repository()
    trees = [repo.worktree(f"tree{number}") for number in range(53)]
    await own_ground.file(*trees)
    github.rule(repo.name, 500, times=1)
    await one_pass(Unjudged=53)
    assert len(github.calls_about(repo.name)) == 1
    assert all(tree.exists() for tree in trees)

    await one_pass(Deferred=3, Removed=50)
    assert len(github.calls_about(repo.name)) == 2
    assert sum(tree.exists() for tree in trees) == len(repo.registrations()) == 3


async def test_the_newest_request_for_a_path_decides(ground, api):
    tree = ground.repository().worktree("tree")
    commit(tree)
    owner = await ground.pod("owner")
    older = await ground.file(tree, owner="pod:owner", discardUnsaved=True)
    await ground.kept(tree, "Live")

    newer = await ground.file(f"{tree}/")
    await ground.status(older, newer["metadata"]["name"], phase="Kept", reason="Superseded")
    await api.delete(owner, gracePeriodSeconds=0)
    await ground.file(witness := ground.folder("witness"), owner="pod:owner")
    await ground.removed(witness)
    await ground.kept(f"{tree}/", "UnsavedWork")

    await api.delete(newer)
    await ground.removed(tree)


async def test_a_request_that_arrives_during_a_judgement_decides_too(ground, github):
    repo = ground.repository()
    commit(tree := repo.worktree("tree"))
    with github.holding(repo.name) as asked:
        await ground.file(tree, discardUnsaved=True)
        await asked()
        await ground.file(tree)
        await ground.steward.reports("usher_reclaim_requests", 2, reason="")
    await ground.kept(tree, "UnsavedWork")


async def test_the_git_steps_wait_out_a_release_even_across_a_restart(own_ground, steward, api, github):
    ground, repo, now = own_ground, own_ground.repository(), datetime.now(UTC)
    window = {
        "cutAt": build.timestamp(now + timedelta(hours=1)),
        "publishAt": build.timestamp(now + timedelta(hours=2)),
    }
    pool = await api.create(build.pool(ground.name, ground.name, releaseWindows=[window]))
    trees = [repo.worktree(name) for name in ("plain", "moved", "proposed")]
    await ground.file(*trees)
    await steward.start("--apply")
    await ground.removed(*trees)

    steward.kill()
    git(repo.path, "update-ref", "refs/heads/moved", commit(repo.path))
    github.open(repo.name, "proposed")
    await steward.start("--apply")
    await ground.file(witness := ground.folder("witness"))
    await ground.removed(witness)
    assert repo.registrations() == {"plain", "moved", "proposed"}
    assert repo.branches() == {"main", "plain", "moved", "proposed"}

    async def notes():
        return os.listdir(steward.root / ".trash")

    await api.delete(pool)
    await until(notes, lambda names: not names, what="the git steps")
    assert repo.registrations() == set()
    assert repo.branches() == {"main", "moved", "proposed"}


async def test_the_next_steward_finishes_a_removal_that_was_cut_short(own_ground, steward):
    repo, trash = own_ground.repository(), steward.root / ".trash"
    tree = repo.worktree("tree")
    await steward.start("--apply")
    # At the first of the tree's two files that it deletes.
    async with steward.stopping_at(tree, fcntl.DN_DELETE) as stopped:
        await own_ground.file(tree)
        await stopped()
        (worker,) = steward.workers()
        assert (worker.nice() > os.nice(0), worker.ionice().value) == (True, 7)
        steward.kill()
    assert (tree.exists(), len(list(trash.glob("*/*"))), repo.registrations()) == (False, 1, {"tree"})

    await steward.start("--apply")
    await own_ground.removed(tree)
    assert (list(trash.iterdir()), repo.registrations(), repo.branches()) == ([], set(), {"main"})


async def test_a_failed_removal_is_reported_as_done_by_the_pass_that_finishes_it(own_ground, steward):
    tree = own_ground.repository().worktree("tree")
    await steward.start("--apply", "--interval=1h")
    async with steward.stopping_at(tree, fcntl.DN_DELETE) as stopped:
        await own_ground.file(tree)
        await stopped()
        steward.workers()[0].kill()

    async def failed():
        return "Cannot empty the trash" in steward.log.read_text()

    await until(failed, what="the deletion to fail")

    # Another request starts a pass long before the first is due again.
    await own_ground.file(witness := own_ground.folder("witness"))

    await own_ground.removed(witness, tree)


async def test_a_note_that_cannot_be_read_is_set_aside_and_one_of_the_first_release_is_finished(
    own_ground, steward
):
    ground, repo, trash = own_ground, own_ground.repository(), steward.root / ".trash"
    tree, tip = repo.worktree("tree"), git(repo.path, "rev-parse", "HEAD")
    trash.mkdir()
    tree.rename(trash / "old")
    head = [[[HOST, repo.name]], ["tree"], tip]
    (trash / "old.json").write_text(
        json.dumps(["old", ground.name, [[str(tree), f"{repo.path}/.git", "tree", head, "tree"]]])
    )
    (trash / "cut.json").write_text('["cut", "team", [[')
    (trash / "odd.json").write_text('["odd", "team", [1]]')

    await ground.file(later := repo.worktree("later"))
    await steward.start("--apply")
    await ground.removed(later)

    assert sorted(os.listdir(trash)) == ["cut.json.unreadable", "odd.json.unreadable"]
    assert steward.log.read_text().count(f"{trash}/cut.json.unreadable") == 1
    assert (repo.registrations(), repo.branches()) == (set(), {"main"})
