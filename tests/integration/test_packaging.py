"""Usher as it is installed outside the checkout, against a cluster that has never heard of it."""

import asyncio
import os
import subprocess
import sys

import aiohttp
import pytest

from tests.rig.console import Console
from tests.rig.control_plane import ControlPlane
from tests.rig.kubelet import Kubelet
from tests.rig.observer import Observer
from tests.rig.process import REPO, Process, binary
from tests.rig.sandbox import Sandbox

# Nothing may lead back to the checkout or, inside a Pod, to that Pod's cluster.
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("KUBERNETES_", "PYTHON"))}


def run(name, *args):
    subprocess.run([binary(name), *args], env=ENV, check=True)


def wheel(place):
    run("uv", "build", "--quiet", "--wheel", "--out-dir", place, REPO)
    return next(place.glob("*.whl"))


def git_url(place):
    """A repository of its own, so that it has the checkout's uncommitted changes too."""
    run("git", "init", "--quiet", place)
    git = ("git", "-C", REPO, f"--git-dir={place}/.git", f"--work-tree={REPO}")
    run(*git, "add", ".")
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    run(*git, *author, "commit", "--quiet", "--message=Usher")
    return f"git+{place.as_uri()}"


@pytest.fixture(params=[wheel, git_url])
def installed(request, tmp_path):
    source, venv = request.param(tmp_path / "source"), tmp_path / "venv"
    run("uv", "venv", "--quiet", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--quiet", "--python", venv, "-c", REPO / "requirements.txt", source)
    return str(venv / "bin/usher")


async def shows_in_the_console(plane, program, env, path):
    async with (
        Console(plane, program=program, env=env, forked=False) as console,
        aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True), raise_for_status=True) as http,
    ):
        assert "Succeeded" in await (await http.get(console.at(path))).text()
        for file in (REPO / "operator/usher/console/static").iterdir():
            assert await (await http.get(f"{console.root}/static/{file.name}")).read() == file.read_bytes()


async def test_an_installed_usher_sets_up_a_cluster_and_runs_an_item(installed, tmp_path, monkeypatch):
    async def usher(*args):
        return await asyncio.to_thread(
            subprocess.run, [installed, *args], env=env, capture_output=True, text=True
        )

    monkeypatch.chdir(tmp_path)
    async with ControlPlane(crds=None) as plane, plane.api() as api:
        env = ENV | {"KUBECONFIG": str(plane.kubeconfig())}
        early = await usher("submit", "TC", "Say hello.")
        assert (early.returncode, early.stderr.count("\n")) == (1, 1)
        assert "does not know the usher.dev kinds" in early.stderr

        (crds := tmp_path / "crds.yaml").write_text((await usher("crds")).stdout)
        plane.kubectl("apply", "-f", crds)
        await plane.crds_established()
        controller = Process(installed, "controller", log=tmp_path / "usher.log", env=env)
        try:
            async with (
                Kubelet(api, exits_with=0) as kubelet,
                Observer(api) as observer,
                Sandbox(api, kubelet, observer) as sandbox,
            ):
                await sandbox.pool()
                where = ("--namespace", sandbox.name)
                done = await usher("submit", "TC", "Say hello.", "--name=hi", "--pool", sandbox.name, *where)
                assert done.stdout == "hi queued\n", done.stderr
                done = await usher("wait", "hi", "--timeout=2m", *where)
                assert (done.returncode, done.stdout) == (0, "hi Succeeded\n"), controller.log.read_text()
                done = await usher("doctor")
                assert done.returncode == 0, done.stdout
                await shows_in_the_console(plane, installed, env, f"/work/{sandbox.name}/hi")
        finally:
            controller.kill()
