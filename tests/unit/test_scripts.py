"""hack/ on machines other than this one, played by stand-ins for the programs that fetch things."""

import os
import re
import shutil
import subprocess

import pytest

from tests.rig.process import REPO, require_namespaces

# It is called as `uv run --quiet --python PYTHON conda.py PREFIX SPEC`.
UV = """echo "${7%=*}" >>"$HOME/fetched"
case $7 in ${LACKING:-none}=*) exit 1 ;; esac; mkdir -p "$6/bin"; cd "$6/bin"
for each in kubectl helm kind kube-apiserver kube-controller-manager kube-scheduler \\
  gitea git-lfs minio actionlint
do
  install /dev/null $each
done"""
APT = 'for each; do case $each in etcd-server | prometheus | promtool) touch "${each}_1.deb" ;; esac; done'
# As on Debian 13, each package has only the program of its own name.
DPKG = 'name=${2##*/}; name=${name%%[-_]*}; mkdir -p "$3/usr/bin"; install /dev/null "$3/usr/bin/$name"'

ON_A_MAC = [
    *(f"hack/{name}.sh" for name in ("lib", "tools", "cluster", "cluster/kind", "deploy", "agent-image")),
    *(f"hack/{name}.sh" for name in ("demo", "demo-agent", "model-pod", "practice", "push-shop")),
]
# What macOS lacks: GNU's programs and flags, anything newer than bash 3.2, and users in /etc/passwd.
NOT_ON_A_MAC = re.compile(
    r"\b(realpath|readlink -f|sha\d+sum|nproc|setsid|flock|sudo|sed -i|grep -P|date -d|stat -c"
    r"|base64 -w|install -D|xargs -r|mapfile|readarray|declare -[Agn]|local -[An]|wait -n)"
    r"|dirname \S*\*|(?<!-)\btimeout \d|--volume /etc/passwd|\|&|&>>|\$\{\w+(,,|\^\^|@Q)\}"
)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Takes a machine's programs as shell scripts, and gives a function that runs tools.sh there."""
    for folder in "hack", "charts":
        shutil.copytree(REPO / folder, tmp_path / folder)
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")

    def tools(*args, **env):
        env |= {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        subprocess.run(["bash", tmp_path / "hack/tools.sh", *args], env=env, check=True)
        return set((tmp_path / "fetched").read_text().split())

    def having(**programs):
        for name, script in programs.items():
            (program := tmp_path / "bin" / name.replace("_", "-")).write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        return tools

    return having


def test_with_docker_the_demo_fetches_only_clients(machine):
    planned = subprocess.run(
        ["make", "--dry-run", "demo"], cwd=REPO, capture_output=True, text=True, check=True
    )
    tools = machine(uv=UV, docker="true", uname="echo Darwin", apt_get="exit 1")
    (step,) = re.findall(r"hack/tools.sh (\S+)", planned.stdout)
    assert tools(step) == {"kubernetes-client", "kubernetes-helm", "kubernetes-kind"}


def test_a_client_that_conda_forge_lacks_for_this_machine_is_taken_from_the_path(machine, tmp_path):
    machine(uv=UV, docker="true", kind="true")("nodes", LACKING="kubernetes-kind")
    assert sorted(each.name for each in (tmp_path / ".local/bin").iterdir()) == ["helm", "kubectl"]


@pytest.mark.parametrize("script", ON_A_MAC)
def test_the_demos_scripts_need_neither_gnu_nor_root(script):
    assert [line for line in (REPO / script).read_text().splitlines() if NOT_ON_A_MAC.search(line)] == []


def test_promtool_is_found_where_it_is_a_package_of_its_own(machine, tmp_path):
    machine(uv=UV, apt_get=APT, dpkg_deb=DPKG, ssh_keygen="true", uname="echo Linux")("control-plane")
    assert (tmp_path / ".local/bin/promtool").exists()


def test_a_machine_that_refuses_user_namespaces_is_told_the_setting(machine):
    machine(unshare="echo 'unshare: write failed /proc/self/uid_map: Operation not permitted' >&2; exit 1")
    with pytest.raises(AssertionError, match=r"uid_map.*apparmor_restrict_unprivileged_userns=0"):
        require_namespaces()
