"""Pull requests keep a tree, and so does any doubt about them."""

import pytest

from tests.integration.steward.ground import commit, git
from tests.rig.github import HANG_UP, GitHub
from tests.rig.steward import EXEMPT_HOST, HOST, TOKEN


async def test_a_pull_request_keeps_its_branch_and_its_commit_until_it_closes(ground, github):
    repo = ground.repository()
    renamed, behind = repo.worktree("renamed", "-b", "old"), repo.worktree("behind")
    detached = repo.worktree("detached", "--detach")
    pulls = [
        github.open(repo.name, "old", commit(renamed)),
        github.open(repo.name, "theirs", commit(detached), fork="someone/app"),
        github.open(repo.name, "behind", draft=True),
    ]
    repo.push("old")
    git(renamed, "branch", "--move", "new")

    await ground.file(renamed, detached, behind)
    for number, tree in enumerate((renamed, detached, behind), 1):
        await ground.kept(tree, "OpenPullRequest", f"{repo.name}#{number}")

    for pull in pulls:
        github.close(pull)
    await ground.removed(renamed, behind)
    await ground.kept(detached, "UnsavedWork")


async def test_every_page_is_read_or_nothing_is_judged(ground, github):
    repo = ground.repository()
    tree = repo.worktree("ours")
    for number in range(250):
        github.open(repo.name, "ours" if number == 230 else None)
    await ground.file(tree)
    await ground.kept(tree, "OpenPullRequest", "#231")

    github.rule(repo.name, 500, page=2)
    await ground.kept(tree, "Unjudged", "500")
    assert ("1", 304) in [
        (call.query.get("page", "1"), call.status) for call in github.calls_about(repo.name)
    ]


async def test_a_squash_merge_saves_its_commits_but_not_a_later_one(ground, github):
    repo = ground.repository()
    merged, continued = repo.worktree("merged"), repo.worktree("continued")
    for tree in merged, continued:
        github.merge(github.open(repo.name, tree.name, commit(tree)))
    repo.push("merged", "continued")
    repo.push("--delete", "merged", "continued")
    commit(continued)

    await ground.file(merged, continued)
    await ground.removed(merged)
    await ground.kept(continued, "UnsavedWork")
    assert repo.branches() == {"main", "continued"}


async def test_nothing_of_a_repository_goes_while_github_fails_for_it(ground, github):
    failures = {
        "check the token": {"status": 401},
        "the token cannot see it": {"status": 404},
        "500": {"status": 500},
        "cannot be understood": {"body": b'[{"number": '},
        "did not answer": {"status": HANG_UP},
    }
    trees = {}
    for number, (message, failure) in enumerate(failures.items()):
        repo = ground.repository(f"app{number}")
        github.rule(repo.name, **failure)
        trees[message] = repo.worktree(f"tree{number}")
    unaffected = ground.repository().worktree("unaffected")

    await ground.file(*trees.values(), unaffected)
    for message, tree in trees.items():
        await ground.kept(tree, "Unjudged", message)
    await ground.removed(unaffected)


@pytest.mark.parametrize("status", [403, 429])
async def test_a_rate_limit_is_waited_out(ground, github, status):
    repo = ground.repository()
    tree = repo.worktree("tree")
    github.rule(repo.name, status, headers={"Retry-After": 1})
    await ground.file(tree)
    await ground.kept(tree, "Unjudged", "rate limit")

    github.lift(repo.name)
    await ground.removed(tree)
    *_, refused, served = github.calls_about(repo.name)
    assert (refused.status, served.status) == (status, 200)
    assert served.at - refused.at >= 1


async def test_remotes_are_known_by_host_in_every_spelling(ground, github):
    spellings = [f"git@{HOST}:{{}}.git", f"ssh://git@{HOST}:2222/{{}}", f"https://me:pw@{HOST.upper()}/{{}}/"]
    for number, url in enumerate(spellings):
        repo = ground.repository(f"app{number}", url)
        github.open(repo.name, f"tree{number}")
        await ground.file(repo.worktree(f"tree{number}"))
    unknown = ground.repository("unknown", "https://forge.example/{}.git").worktree("unknown")
    exempt = ground.repository("exempt", f"git@{EXEMPT_HOST}:{{}}.git").worktree("exempt")
    await ground.file(unknown, exempt)

    for number in range(len(spellings)):
        await ground.kept(ground.home / f"tree{number}", "OpenPullRequest")
    await ground.kept(unknown, "Unjudged", "forge.example")
    await ground.removed(exempt)
    assert github.calls_about(f"{ground.name}/unknown") + github.calls_about(f"{ground.name}/exempt") == []


async def test_the_token_goes_only_to_the_configured_address(ground, github):
    linked, moved = ground.repository("linked"), ground.repository("moved")
    trees = linked.worktree("linked"), moved.worktree("moved")
    with GitHub("/api/v3") as other:
        elsewhere = f"{other.url}/repos/acme/app/pulls"
        github.rule(linked.name, headers={"Link": f'<{elsewhere}>; rel="next"'})
        github.rule(moved.name, 301, headers={"Location": elsewhere})
        await ground.file(*trees)
        for tree in trees:
            await ground.kept(tree, "Unjudged", "pointed away")
    assert other.calls == []
    assert {call.authorization for call in github.calls_about(moved.name)} == {f"Bearer {TOKEN}"}
    assert TOKEN not in ground.steward.log.read_text()
