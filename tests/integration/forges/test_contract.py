"""What every forge's client does alike."""

import pytest

from tests.rig.waiting import until
from usher.forges.clients import connect
from usher.forges.gitea import Gitea
from usher.forges.protocol import ForgeError, Project, Unavailable

BRANCH = "agent/fix+é#1&x"

only_gitea = pytest.mark.parametrize("shop", ["Gitea"], indirect=True)


@pytest.fixture
def propose(shop, client):
    async def propose(branch=BRANCH, base="trunk", title="Mend the login", body="Why.", draft=False):
        return await client.open_pull(
            shop.name, branch=branch, base=base, title=title, body=body, draft=draft
        )

    return propose


async def test_a_project_tells_its_default_branch_and_who_may_see_it(shop, client):
    assert await client.project(shop.name) == Project("trunk", public=False, can_push=True)


async def test_a_pull_request_is_opened_found_and_updated(shop, client, propose):
    commit = shop.commit(BRANCH, {"a": "1"})
    assert await client.pull_from(shop.name, BRANCH) is None
    pull = await propose()
    assert (pull.branch, pull.commit, pull.open, pull.draft) == (BRANCH, commit, True, False)
    assert pull.url.startswith(shop.url.removesuffix(".git"))
    assert await client.pull_from(shop.name, BRANCH) == pull
    assert await client.open_pulls(shop.name) == [pull]

    updated = await client.update_pull(shop.name, pull, title="Mend it better", body="Now.", draft=False)
    assert updated == pull._replace(title="Mend it better")
    assert shop.body(pull.number) == "Now."


@pytest.mark.parametrize("born_draft", [True, False])
async def test_a_draft_stays_a_draft_under_a_new_title(shop, client, propose, born_draft):
    shop.commit(BRANCH, {"a": "1"})
    pull = await propose(draft=born_draft)
    assert pull.draft is born_draft
    pull = await client.update_pull(shop.name, pull, title=pull.title, body=None, draft=True)
    assert (pull.draft, pull.title.count(":") <= 1, shop.body(pull.number)) == (True, True, "Why.")
    await client.update_pull(shop.name, pull, title="Another title", body="", draft=False)
    pull = await client.pull_from(shop.name, BRANCH)
    assert (pull.draft, pull.title.endswith("Another title")) == (True, True)
    assert not await client.conflicts(shop.name, pull.number)


async def test_any_text_will_do_as_a_title_and_a_body(shop, propose):
    shop.commit(BRANCH, {"a": "1"})
    pull = await propose(
        title=" Two\nlines\0 \udcff" + "語" * 999, body="\0\udcff" + "🙂" * 300_000, draft=True
    )
    assert pull.draft
    assert "Two lines ?語" in pull.title
    assert shop.body(pull.number).endswith("🙂…")


async def test_a_branch_is_known_by_its_open_pull_request_or_else_its_latest(shop, client, propose):
    shop.commit(BRANCH, {"a": "1"})
    shop.commit("release", {"b": "1"})
    first, second = await propose(), await propose(base="release")
    shop.close(second.number)
    assert await client.pull_from(shop.name, BRANCH) == first

    shop.close(first.number)
    assert await client.pull_from(shop.name, BRANCH) == second._replace(open=False)

    shop.merge((third := await propose()).number)
    merged = await client.pull_from(shop.name, BRANCH)
    assert (merged.number, merged.open, bool(merged.merged_at)) == (third.number, False, True)
    assert await client.merged_pulls(shop.name) == [merged]
    assert await client.open_pulls(shop.name) == []


async def test_a_forks_branch_of_the_same_name_is_not_ours(shop, client):
    shop.commit("agent/x", {"a": "1"})
    shop.open_from_fork("agent/x")
    assert [pull.branch for pull in await client.open_pulls(shop.name)] == ["agent/x"]
    assert await client.pull_from(shop.name, "agent/x") is None


async def test_old_pull_requests_are_found_behind_many_newer_ones(shop, client, propose, monkeypatch):
    # A real Gitea takes a second or more to open each, so its pages are made small.
    monkeypatch.setattr(Gitea, "PAGE_SIZE", 3)
    for query in Gitea.OPEN, Gitea.MERGED:
        monkeypatch.setitem(query, "limit", 3)
    for branch in BRANCH, "agent/merged", "agent/none", "release":
        shop.commit(branch, {branch: "1"})
    for branch in BRANCH, "agent/merged":
        shop.close((await propose(branch)).number)
    still_open, merged = await propose(base="release"), await propose("agent/merged")
    shop.merge(merged.number)
    shop.commit("agent/merged", {"later": "1"})
    others = shop.crowd(4 if shop.forge.type == "Gitea" else 110)

    assert await client.pull_from(shop.name, BRANCH) == still_open
    assert (await client.pull_from(shop.name, "agent/merged")).number == merged.number
    for branch in "agent/none", "agent/never-pushed":
        assert await client.pull_from(shop.name, branch) is None
    assert [pull.number for pull in await client.open_pulls(shop.name)] == [still_open.number, *others]
    # At once after a push, when the forge may not have caught up with it.
    shop.commit(BRANCH, {"more": "1"})
    assert (await client.pull_from(shop.name, BRANCH)).number == still_open.number


@pytest.mark.parametrize("shop", ["GitHub", "GitLab"], indirect=True)
async def test_finding_one_among_thousands_takes_two_requests_at_most(shop, client):
    shop.crowd(5000)
    assert (await client.pull_from(shop.name, "topic-7")).number == 7
    assert len(shop.server.calls) <= 2


async def test_a_second_pull_request_is_refused_in_the_forges_words(shop, propose):
    shop.commit(BRANCH, {"a": "1"})
    await propose()
    with pytest.raises(ForgeError, match="already exists") as caught:
        await propose()
    assert caught.type is ForgeError


@pytest.mark.parametrize("shop", ["GitHub", "GitLab"], indirect=True)
async def test_a_branch_that_the_api_has_yet_to_see_is_worth_another_try_but_a_missing_base_is_not(
    shop, propose
):
    with pytest.raises(Unavailable, match="does not show branch"):
        await propose()
    shop.commit(BRANCH, {"a": "1"})
    with pytest.raises(ForgeError) as caught:
        await propose(base="gone")
    assert caught.type is ForgeError


async def test_a_wrong_or_weak_token_is_refused_and_not_repeated(shop):
    shop.commit(BRANCH, {"a": "1"})
    for token, advice in ("f" * 40, "401: check the token"), (shop.server.read_only_token, "permissions"):
        async with connect(shop.forge, lambda token=token: token) as client:
            with pytest.raises(ForgeError, match=advice) as caught:
                await client.open_pull(
                    shop.name, branch=BRANCH, base="trunk", title="X", body="", draft=False
                )
        assert caught.type is ForgeError
        assert token not in str(caught.value)


async def test_a_private_repository_is_missing_to_a_stranger(shop):
    async with connect(shop.forge, lambda: None) as client:
        with pytest.raises(ForgeError, match="missing, or the token cannot see it"):
            await client.pull_from(shop.name, BRANCH)


@only_gitea
async def test_a_conflict_shows_once_it_has_been_worked_out(shop, client, propose):
    for branch in "agent/fine", BRANCH, "trunk":
        shop.commit(branch, {"other" if branch == "agent/fine" else "same": branch})
    numbers = [(await propose(branch)).number for branch in ("agent/fine", BRANCH)]

    async def conflicts():
        return [await client.conflicts(shop.name, number) for number in numbers]

    assert await until(conflicts, lambda seen: seen == [False, True], what="one conflict")


@only_gitea
async def test_a_deleted_branch_keeps_its_name(shop, client, propose):
    shop.commit("agent/x", {"a": "1"})
    shop.merge((await propose("agent/x")).number)
    shop.api("DELETE", "/branches/agent/x")
    assert [pull.branch for pull in await client.merged_pulls(shop.name)] == ["agent/x"]


@only_gitea
async def test_a_renamed_repository_is_followed(shop, client, propose):
    shop.commit(BRANCH, {"a": "1"})
    shop.api("PATCH", "", {"name": f"{shop.repository.name}-new"})
    pull = await propose()
    assert "-new/" in pull.url
    assert await client.pull_from(shop.name, BRANCH) == pull
