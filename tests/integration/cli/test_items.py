"""Submitting items, and acting on them."""

import codecs
import json
import os
import subprocess

import yaml

from tests.rig import build
from tests.rig.process import REPO, binary, reserve_port
from tests.rig.waiting import until

PROMPT = "로그인을 고쳐 주세요.\nThen say so.\n"


async def test_items_are_submitted_awaited_cancelled_and_retried(usher, queue, api):
    await queue.pool(seats=build.seats(TC=1))
    await queue.add("a")
    await queue.runs("a")
    flags = ("--pool", queue.name, "--label", "batch=7", "--retries", "0", "-e", "WHO=$(me)")
    name = (await usher("submit", "tc", "Fix the login.", *flags)).split()[0]
    assert name.startswith("fix-the-login-")
    item = await api.get(build.item(name, queue.name))
    assert {"seat": "TC", "input": "Fix the login.", "retries": 0}.items() <= item["spec"].items()
    assert item["spec"]["env"] == [{"name": "WHO", "value": "$$(me)"}]

    assert "has not run" in await usher.fails("logs", name)
    assert "still Running" in await usher.fails("retry", "a")
    assert (await usher.run("wait", "a", "--timeout", "1s")).code == 124
    assert await usher("cancel", "-l", "batch=7") == f"{name} cancelled\n"
    await until(lambda: api.get(item), lambda seen: "finishedAt" in seen.get("status", {}), what="its end")

    await queue.finish("a", 3)
    done = await usher.run("wait", "a", name)
    assert done.code == 1
    assert [line.split(":")[0] for line in done.out.splitlines()] == ["a Failed", f"{name} Cancelled"]

    again = (await usher("retry", "-l", "!batch")).split()[0]
    assert again.startswith("a-retry-")
    assert await queue.launched(2) == ["a", again]
    assert await usher.run("retry", "-l", "!batch") == (0, "", "None of them needs a retry.\n")

    await api.delete(await queue.pod("a"))
    await until(lambda: queue.owned("Pod", "a"), lambda pods: not pods, what="its Pod's deletion")
    assert "has been deleted" in await usher.fails("logs", "a")
    lost, end = (await usher.run("logs", "--follow", "a")).err.splitlines()
    assert "has been deleted" in lost
    assert end.startswith("a Failed")


async def test_a_prompt_is_the_same_however_it_was_saved(usher, sandbox, api, tmp_path):
    await sandbox.pool()
    submit = ("submit", "TC", "--pool", sandbox.name, "--dry-run", "-o", "json")
    windows = PROMPT.replace("\n", "\r\n")
    (file := tmp_path / "프롬프트.txt").write_bytes(windows.encode("utf-16"))

    for printed in (
        await usher(*submit, "-f", file),
        await usher(*submit, stdin=codecs.BOM_UTF8 + windows.encode()),
    ):
        assert json.loads(printed)["spec"]["input"] == PROMPT
    assert await api.list("HarnessQueueItem", sandbox.name) == []

    file.write_bytes(PROMPT.encode("cp949"))
    assert "not UTF-8" in await usher.fails(*submit, "-f", file)


async def test_an_item_with_an_unknown_profile_is_queued_with_a_warning(usher, sandbox, api):
    await sandbox.pool()
    submit = ("submit", "TC", "Go.", "--pool", sandbox.name)

    done = await usher.run(*submit, "--name=a", "--profile=cluade")

    assert (done.code, done.out) == (0, "a queued\n")
    assert done.err.startswith(f'warning: Pool "{sandbox.name}" has no profile "cluade". It has default.')
    assert (await api.get(build.item("a", sandbox.name)))["spec"]["profile"] == "cluade"
    assert await usher.run(*submit, "--name=b") == (0, "b queued\n", "")


async def test_a_reclaim_is_filed_for_a_node_that_exists(usher, sandbox, api):
    path = f"/var/lib/usher/{sandbox.name}/old"
    assert await usher.fails("reclaim", sandbox.name, path) == f'There is no Node "{sandbox.name}".'
    node = await api.create(build.manifest("Node", sandbox.name))

    name = (await usher("reclaim", sandbox.name, path, "--kind", "tmp")).split()[0]

    filed = await api.get(build.manifest("ReclaimRequest", name, sandbox.name))
    await api.delete(filed)
    await api.delete(node)
    assert {"node": sandbox.name, "path": path, "kind": "Tmp"}.items() <= filed["spec"].items()


async def test_each_mistake_gets_one_clear_line(usher, sandbox, plane):
    gone = f"https://127.0.0.1:{reserve_port()}"

    assert f"Cannot reach {gone}" in await usher.fails("queue", "--kubeconfig", plane.kubeconfig(gone))
    assert "forbidden" in await usher.fails("queue", "--context", "nobody")
    assert 'no pool "nope"' in await usher.fails("queue", "--pool", "nope")
    assert await usher.fails("why", "nope") == (
        f'There is no HarnessQueueItem "nope" in namespace {sandbox.name}.'
    )


def test_kubectl_finds_the_plugin_and_a_shell_completes_its_commands():
    env = {"PATH": os.path.dirname(binary("kubectl-usher"))}
    helped = subprocess.check_output([binary("kubectl"), "usher", "--help"], env=env, text=True)
    assert "Explain why an item waits" in helped
    chart = yaml.safe_load((REPO / "charts/usher/Chart.yaml").read_text())
    assert subprocess.check_output([binary("usher"), "--version"], text=True).strip() == chart["appVersion"]

    env |= {"_USHER_COMPLETE": "complete_bash", "COMP_WORDS": "usher wh", "COMP_CWORD": "1"}
    assert subprocess.check_output([binary("usher")], env=env, text=True) == "why\n"
