"""From the agent's end to a pull request."""

import pytest

from tests.integration.workspace.conftest import on_github, unforked
from tests.rig.workspace import BRANCH, git, until

every_forge = pytest.mark.parametrize("shop", ["Gitea", "GitHub", "GitLab"], indirect=True)

COMMIT = "echo a >a.txt; git add a.txt; git commit -qm 'Add a'"
EDIT = "echo b >b.txt; echo four >>app.py; rm README.md"


@pytest.mark.parametrize(
    ("script", "changed"),
    [
        (COMMIT, ["a.txt"]),
        (EDIT, ["README.md", "app.py", "b.txt"]),
        (f"{COMMIT}; {EDIT}", ["README.md", "a.txt", "app.py", "b.txt"]),
    ],
    ids=["commits", "edits", "both"],
)
def test_d1_one_pull_request_has_all_of_the_work(shop, attempt, script, changed):
    receipt = attempt(shop).run(script)

    (pull,) = shop.pulls()
    assert (receipt.reason, receipt.pull_request.url) == ("Completed", pull["html_url"])
    assert shop.changed(BRANCH) == changed
    assert (receipt.checkpoint, shop.refs("refs/usher/")) == (None, [])


@on_github
def test_a_pull_request_names_the_issue_that_it_closes(shop, attempt):
    attempt(shop, use={"closes": 7}).run(COMMIT)

    assert [each["body"] for each in shop.pulls()] == ["Closes #7"]


@on_github
@pytest.mark.parametrize(
    ("script", "changed"),
    [
        (f"git switch -qc mine; {COMMIT}", ["a.txt"]),
        (f"{COMMIT}; git switch -q main", ["a.txt"]),
        (
            "echo a >a.txt; rm -rf .git; git init -q; git add -A; "
            "git -c user.name=a -c user.email=a@b commit -qm All",
            ["a.txt"],
        ),
        (f"{COMMIT}; echo r >repro.py; git switch -q main", ["a.txt", "repro.py"]),
        (
            f"{COMMIT}; git commit -qm More --allow-empty; git checkout -q HEAD~2; echo r >repro.py",
            ["a.txt", "repro.py"],
        ),
        ("git sparse-checkout set docs; echo a >a.txt", ["a.txt"]),
        ("rm app.py; mkdir app.py; echo a >app.py/a; git gc -q --prune=now", ["app.py", "app.py/a"]),
    ],
    ids=[
        "own branch",
        "back on main",
        "new .git",
        "a file on main",
        "after a bisect",
        "sparse",
        "file to folder",
    ],
)
def test_the_work_is_delivered_whatever_the_agent_does_to_its_clone(shop, attempt, script, changed):
    assert attempt(shop).run(script).reason == "Completed"
    assert shop.changed(BRANCH) == changed


@on_github
def test_the_agents_own_commits_arrive_unchanged(shop, attempt):
    run = attempt(shop, {"author": {"name": "Shop bot", "email": "bot@example.com"}})
    run.run(COMMIT)
    assert git(shop.bare, "rev-parse", BRANCH) == run.agent("git rev-parse HEAD")
    assert git(shop.bare, "log", "-1", "--format=%an %ae", BRANCH) == "Shop bot bot@example.com"


@pytest.mark.parametrize(
    "script", ["true", "echo noise >debug.log", f"{COMMIT}; git revert -n HEAD; git commit -qm Undo"]
)
@on_github
def test_d1_no_change_means_no_branch_and_no_pull_request(shop, attempt, script):
    assert attempt(shop).run(script).reason == "NoChanges"
    assert shop.refs() == ["refs/heads/main"]


def test_the_title_and_the_body_come_from_the_summary_or_else_the_input(shop, attempt):
    attempt(shop, prompt="Fix the login.\n\nIt is $(flaky).").run(COMMIT)
    quoted = "The agent wrote no summary. From its task:\n\n    It is $(flaky)."
    assert [(each["title"], each["body"]) for each in shop.pulls()] == [("Fix the login.", quoted)]

    attempt(shop).run(EDIT + r"; printf '\xef\xbb\xbf# 로그인\r\n\r\nDone.\r\n' >$USHER_SUMMARY_FILE")
    assert [(each["title"], each["body"]) for each in shop.pulls()] == [("로그인", "Done.")]


@on_github
@pytest.mark.parametrize("draft", [False, True], ids=["ready", "made a draft"])
def test_a_run_without_a_summary_leaves_the_text_of_an_open_pull_request(shop, attempt, draft):
    shop.commit(BRANCH, {"a.txt": "a"})
    pull = shop.server.open("acme/shop", BRANCH, title="Add a", body="It was missing.")

    receipt = attempt(shop, draft=draft).run(EDIT + "; echo >$USHER_SUMMARY_FILE")

    assert (receipt.pull_request.number, shop.show(BRANCH, "b.txt")) == (1, "b")
    assert (pull["title"], pull["body"], pull["draft"]) == ("Add a", "It was missing.", draft)


@on_github
def test_a_host_that_is_no_forge_takes_a_branch(shop, attempt):
    receipt = attempt(shop, forge=None, use={"deliver": "Branch"}).run(COMMIT)
    assert (receipt.reason, shop.changed(BRANCH), shop.pulls()) == ("Completed", ["a.txt"], [])


@on_github
def test_a_failed_agent_leaves_a_checkpoint_and_no_branch(shop, attempt):
    receipt = attempt(shop).run(EDIT, "Failed")
    assert shop.show(receipt.checkpoint.ref, "b.txt") == "b"
    assert (shop.branches(), receipt.checkpoint.finished) == (["main"], False)


@on_github
@pytest.mark.parametrize("checkpoints", ["none yet", "unheard of", "recorded"])
def test_d3_a_delivery_killed_after_the_push_ends_with_one_pull_request(shop, attempt, checkpoints):
    first = attempt(shop, {"checkpointEvery": "5m" if checkpoints == "none yet" else "1s"}).start()
    first.agent("echo half >>app.py")
    first.hears(lambda receipt: receipt.checkpoint or checkpoints == "none yet")
    heard = first.next()
    first.agent("sed -i s/half/four/ app.py")
    shop.server.rule("acme/shop", 500, method="POST", before=first.kill, times=1)
    first.agent_ends()
    until(lambda: 500 in [call.status for call in shop.server.calls], "the kill")
    assert (shop.branches(), shop.pulls()) == ([BRANCH, "main"], [])

    second = attempt(shop, **first.next() if checkpoints == "recorded" else heard)
    assert second.task.resume.deliver_only == (checkpoints == "recorded")
    receipt = second.run("true" if checkpoints == "recorded" else "echo five >>app.py")

    assert (receipt.reason, shop.branches(), len(shop.pulls())) == ("Completed", [BRANCH, "main"], 1)
    assert shop.show(BRANCH, "app.py").endswith("three\nfour" + "\nfive" * (checkpoints != "recorded"))
    assert shop.refs("refs/usher/") == []


@pytest.mark.parametrize("shop", ["GitHub", "GitLab"], indirect=True)
def test_d3_a_pull_request_whose_reply_was_lost_is_not_opened_twice(shop, attempt):
    shop.server.lose_reply("acme/shop")
    receipt = attempt(shop).run(EDIT)
    assert (receipt.pull_request.number, len(shop.pulls()), shop.branches()) == (1, 1, [BRANCH, "main"])


def test_d6_someone_elses_commit_on_the_branch_is_merged(shop, attempt):
    run = attempt(shop).start()
    run.agent(EDIT)
    theirs = shop.commit(BRANCH, {"theirs.txt": "t"})
    run.agent_ends()

    assert run.outcome().reason == "Completed"
    assert shop.changed(BRANCH) == ["README.md", "app.py", "b.txt", "theirs.txt"]
    assert theirs in git(shop.bare, "rev-list", BRANCH)


def test_d6_a_conflict_fails_the_delivery_and_a_retry_takes_another_branch(shop, attempt):
    run = attempt(shop).start()
    run.agent(EDIT + "; echo 'Add four' >$USHER_SUMMARY_FILE")
    theirs = shop.commit(BRANCH, {"app.py": "one\ntwo\nthree\nvier\n"})
    run.agent_ends()

    receipt = run.outcome()
    assert (receipt.reason, receipt.checkpoint.finished) == ("DeliveryFailed", True)
    assert "app.py" in receipt.message
    assert git(shop.bare, "rev-parse", BRANCH) == theirs

    retry = attempt(
        shop, use={"branch": "agent/other"}, resume=receipt.checkpoint.resume, refs="refs/usher/a/b"
    )
    assert retry.run("true").pull_request.branch == "agent/other"
    assert shop.show("agent/other", "app.py").endswith("four")
    assert ([each["title"] for each in shop.pulls()], shop.refs("refs/usher/")) == (["Add four"], [])


@on_github
def test_an_agent_that_amends_a_pushed_commit_rewrites_nothing(shop, attempt):
    attempt(shop).run(COMMIT)
    pushed = git(shop.bare, "rev-parse", BRANCH)
    attempt(shop).run("echo better >a.txt; git commit -qa --amend --no-edit")
    assert shop.show(BRANCH, "a.txt") == "better"
    assert pushed in git(shop.bare, "rev-list", BRANCH)


@on_github
def test_what_someone_took_off_the_branch_by_force_does_not_come_back(shop, attempt):
    attempt(shop).run(COMMIT)
    run = attempt(shop).start()
    run.agent("echo b >b.txt")
    git(shop.bare, "update-ref", f"refs/heads/{BRANCH}", shop.commit("clean", {"c.txt": "c"}))
    run.agent_ends()
    assert (run.outcome().reason, shop.changed(BRANCH)) == ("Completed", ["b.txt", "c.txt"])


def test_d7_a_protected_branch_fails_the_delivery_and_keeps_the_checkpoint(shop, attempt):
    shop.repository.protect("agent/*")
    receipt = attempt(shop).run(EDIT)
    assert receipt.reason == "DeliveryFailed"
    assert "protected branch" in receipt.message
    assert shop.show(receipt.checkpoint.commit, "b.txt") == "b"


def behind(gate, shop):
    url = shop.url.replace(shop.server.host, gate.host)
    return {"spec": {"url": url}, "forge": shop.forge | {"apiUrl": f"{gate.url}/api/v1"}}


def test_d7_work_is_held_while_the_forge_is_down(shop, attempt):
    with shop.server.gate() as gate:
        run = attempt(shop, **behind(gate, shop)).start()
        run.agent(EDIT)
        gate.shut()
        run.agent_ends()
        run.hears(lambda receipt: "held" in receipt.message)
        until(lambda: gate.turned_away > 3, "more tries")
        gate.open()
        assert (run.outcome().reason, len(shop.pulls())) == ("Completed", 1)


def test_d7_a_forge_that_stays_down_fails_the_delivery_in_the_end(shop, attempt):
    with shop.server.gate() as gate:
        run = attempt(shop, patience=1, **behind(gate, shop)).start()
        run.agent(EDIT)
        gate.shut()
        run.agent_ends()
        assert run.outcome().reason == "DeliveryFailed"


def test_d7_a_forge_that_is_down_at_the_checkout_is_no_refusal(shop, attempt):
    with shop.server.gate() as gate:
        gate.shut()
        assert attempt(shop, **behind(gate, shop)).check_out().reason == "ForgeUnavailable"


@on_github
@unforked
def test_d9_an_apps_token_is_renewed_during_the_run_and_outlasts_being_refused_as_new(shop, attempt):
    github = shop.server
    github.lagging = True
    app = {
        "appId": f"{github.app_id}\n",
        "installationId": github.installation_id,
        "privateKey": github.private_key,
    }
    run = attempt(shop, secret=app).start()
    run.agent(EDIT)
    github.expire_tokens()
    run.agent_ends()

    assert run.outcome().reason == "Completed"
    assert {tuple(names) for names, _ in github.issued.values()} == {("shop",)}
    assert {door for _, door in github.refused_as_new} == {"git", "api"}


@every_forge
def test_d15_runs_share_a_pull_request_until_it_is_merged(shop, attempt):
    attempt(shop).run("echo four >>app.py")
    attempt(shop).run("echo five >>app.py")
    assert len(shop.pulls()) == 1
    shop.merge(1)

    third = attempt(shop)
    receipt = third.run("echo six >>app.py")

    assert (third.facts.branch, receipt.pull_request.number) == (f"{BRANCH}-2", 2)
    assert git(shop.bare, "diff", "--numstat", f"main...{BRANCH}-2") == "1\t0\tapp.py"
    assert attempt(shop).run("echo seven >>app.py").pull_request.number == 2
    shop.merge(2)
    assert shop.show("main", "app.py").endswith("three\nfour\nfive\nsix\nseven")


@on_github
def test_a_pull_request_that_is_merged_during_the_run_is_followed_by_one_with_only_the_new_work(
    shop, attempt
):
    attempt(shop).run("echo four >>app.py")
    run = attempt(shop).start()
    run.agent("echo five >>app.py")
    shop.merge(1)
    run.agent_ends()

    assert run.outcome().pull_request.branch == f"{BRANCH}-2"
    assert git(shop.bare, "diff", "--numstat", f"main...{BRANCH}-2") == "1\t0\tapp.py"


@every_forge
def test_d16_a_draft_stays_a_draft_under_a_new_title(shop, attempt):
    attempt(shop, draft=True).run(COMMIT)
    assert [each["draft"] for each in shop.pulls()] == [True]

    attempt(shop, draft=True).run(EDIT + "; echo 'Another title' >$USHER_SUMMARY_FILE")

    (pull,) = shop.pulls()
    assert pull["draft"]
    assert pull["title"].endswith("Another title")


@on_github
def test_an_agent_that_starts_its_own_branch_from_the_base_loses_nothing_of_the_one_it_continues(
    shop, attempt
):
    attempt(shop).run(COMMIT)
    shop.commit(BRANCH, {"theirs.txt": "t"})
    attempt(shop).run(
        "git switch -qc mine origin/main; echo b >b.txt; git add -A; git commit -qm B; echo c >c.txt"
    )
    assert shop.changed(BRANCH) == ["a.txt", "b.txt", "c.txt", "theirs.txt"]


@on_github
@pytest.mark.parametrize(
    ("script", "named"),
    [
        (f"git switch -qc side; {COMMIT}; git switch -q {BRANCH}", "heads/side"),
        ("echo four >>app.py; git stash -q", "stash"),
        ("git init -q web; echo a >web/a.txt", "web/"),
    ],
)
def test_work_that_is_only_where_usher_does_not_deliver_from_is_no_success(shop, attempt, script, named):
    receipt = attempt(shop).run(script)
    assert receipt.reason == "DeliveryFailed"
    assert f"only work is in {named}," in receipt.message


@on_github
def test_work_that_was_delivered_unheard_and_then_merged_gets_no_second_pull_request(shop, attempt):
    shop.server.rule("acme/shop", 422, method="POST", times=1)
    first = attempt(shop)
    assert first.run(EDIT).reason == "DeliveryFailed"
    shop.server.merge(shop.server.open("acme/shop", BRANCH))

    receipt = attempt(shop, **first.next()).run("true")

    assert (receipt.message, len(shop.pulls())) == ("The base has this work already.", 1)


@on_github
def test_without_checkpoints_the_next_attempt_still_opens_the_pull_request_of_a_pushed_branch(shop, attempt):
    shop.server.rule("acme/shop", 422, method="POST", times=1)
    first = attempt(shop, {"checkpointEvery": "0s"})
    assert first.run(EDIT).reason == "DeliveryFailed"
    assert attempt(shop, {"checkpointEvery": "0s"}, **first.next()).run("true").pull_request.number == 1
