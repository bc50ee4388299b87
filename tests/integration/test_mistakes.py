"""Mistakes that the API server cannot see. Items wait, say why, and start once the cause is mended."""

import json

import pytest

from tests.rig import build


async def test_an_unknown_pool_waits_and_lists_the_known_ones(queue, api):
    await queue.pool()
    await queue.pool_status()
    missing = f"{queue.name}-late"
    await queue.add("a", pool=missing)

    status = await queue.waits("a", "PoolNotFound", missing)
    assert queue.name in status["message"].replace(missing, "")

    pool = await api.create(build.pool(missing, queue.name))
    await queue.runs("a")
    await api.delete(pool)


async def test_an_unknown_seat_waits_and_lists_the_known_ones(queue):
    await queue.pool(seats=build.seats(OP=1, TC=1))
    await queue.add("a", seat="TX")
    await queue.waits("a", "SeatNotFound", "OP and TC")

    await queue.edit_pool(seats=build.seats(OP=1, TC=1, TX=1))

    await queue.runs("a")


async def test_an_unknown_profile_waits_and_lists_the_known_ones(queue):
    await queue.pool(profiles=[build.profile("large"), build.profile("small")])
    await queue.add("a", profile="lrage")
    await queue.add("b", profile="small")
    await queue.waits("a", "ProfileNotFound", "large and small")
    assert await queue.launched(1) == ["b"]

    await queue.edit("a", profile="large")

    await queue.runs("a")


async def test_a_misspelt_profile_fails_no_item_and_mending_it_runs_them_all(queue, kubelet):
    kubelet.exits_with = 0
    names = [f"item-{n:02}" for n in range(50)]
    await queue.pool(profiles=[build.profile(comand=["true"])])
    await queue.add(*names)
    for name in names:
        await queue.waits(name, "ProfileInvalid", "comand")
    assert await queue.launched() == []

    await queue.edit_pool(profiles=[build.profile(command=["true"])])

    for name in names:
        await queue.status(name, phase="Succeeded", attempt=1)


async def test_a_seat_can_be_kept_for_some_namespaces(queue):
    other = await queue.namespace("-other")
    await queue.pool(namespaces=[queue.name, other], seats=[{"name": "TC", "cap": 2, "namespaces": [other]}])
    await queue.add("a")
    await queue.add("b", namespace=other)
    await queue.waits("a", "SeatNotAllowed")
    assert await queue.launched(1) == ["b"]

    await queue.edit_pool(seats=build.seats(TC=2))

    await queue.runs("a")


async def test_an_item_outside_the_pool_waits_until_its_namespace_is_selected(queue, api):
    labels = {"usher.dev/parent": queue.name}
    outside = await queue.namespace("-outside")
    await queue.pool(childUniverses={"namespaceSelector": {"matchLabels": labels}})
    await queue.add("a", namespace=outside)
    await queue.waits("a", "NamespaceNotInPool", outside)

    await api.patch(build.manifest("Namespace", outside), metadata={"labels": labels})

    await queue.runs("a")


async def test_a_pool_can_forbid_templates(queue):
    await queue.pool(allowTemplates=False)
    await queue.add("a", template=build.template())
    await queue.add("b")
    await queue.waits("a", "TemplateNotAllowed")
    assert await queue.launched(1) == ["b"]

    await queue.edit_pool(allowTemplates=True)

    await queue.runs("a")


async def test_a_refused_template_fails_its_item_in_the_words_of_the_api_server(queue):
    await queue.pool()
    await queue.add("a", template=build.template(comand=["true"]))

    status = await queue.status("a", phase="Failed", reason="InvalidTemplate")

    assert "unknown field" in status["message"]
    assert "comand" in status["message"]
    assert await queue.launched() == []


async def test_broken_objects_do_not_stop_the_others(queue):
    nonsense = [
        {"spec": {"containers": []}},
        {"spec": {"containers": "agent"}},
        {"spec": {"containers": [7]}},
        {"spec": "agent"},
        build.template(env="A=1"),
        build.template() | {"metadata": {"labels": ["a"]}},
    ]
    await queue.pool(limit=1, profiles=[build.profile(), {"name": "broken", "template": {"spec": 7}}])
    for n, template in enumerate(nonsense):
        await queue.add(f"broken-{n}", template=template, priority=9)
    await queue.add("broken-profile", profile="broken", priority=9)
    await queue.add("sound")

    await queue.runs("sound")
    await queue.waits("broken-profile", "ProfileInvalid")
    for n in range(len(nonsense)):
        await queue.status(f"broken-{n}", phase="Failed", reason="InvalidTemplate")


@pytest.mark.parametrize("depth", [150, 600])
async def test_a_template_nested_without_end_fails_its_own_item_and_no_other(queue, controller, depth):
    nested = json.loads("[" * depth + '"]"' + "]" * depth)
    await queue.pool()
    await queue.add("a", template=build.template(args=nested))
    await queue.add("b")

    await queue.status("a", phase="Failed", reason="InvalidTemplate")
    await queue.runs("b")

    await controller.restart()  # which lists it
    await queue.add("c")

    await queue.runs("c")
