"""The soak's check of the agents' files can fail."""

import subprocess
from types import SimpleNamespace

import pytest

from tests.e2e.shop import Shop
from tests.soak.pods import files

WRITTEN = {"fix.1.1": 100.0, "fix.1.2": 110.0, "fix.2.1": 130.0}


@pytest.mark.parametrize(
    ("missing", "killed", "holds"),
    [
        pytest.param(None, {}, True, id="every file is somewhere"),
        pytest.param("fix.1.2", {}, False, id="one is lost and no node was killed"),
        pytest.param("fix.1.2", {("fix", 1): 114}, True, id="one was written just before its node died"),
        pytest.param("fix.1.1", {("fix", 1): 114}, False, id="one was written long before"),
        pytest.param("fix.2.1", {("fix", 1): 131}, False, id="it was another attempt's node"),
    ],
)
def test_only_the_last_moments_on_a_killed_node_may_be_lost(missing, killed, holds):
    places = {"pull requests": {"fix.2.1"} - {missing}, "checkpoints": {"fix.1.1", "fix.1.2"} - {missing}}

    verdict = files.judge(WRITTEN, places, killed, may_lose=5)

    assert verdict.places.total() == 3
    assert [missing in each for each in verdict.violations] == ([] if holds else [True])


def test_a_file_counts_only_if_it_is_whole(tmp_path):
    (tmp_path / "fix.1.1").write_text("fix.1.1\n")
    (tmp_path / "fix.1.2").write_text("")
    shop = Shop(None, SimpleNamespace(bare=tmp_path), "shop")
    subprocess.run("git init -q && git add .", shell=True, cwd=tmp_path, check=True)

    assert files.in_commits(shop, [shop.git("write-tree").strip()]) == {"fix.1.1"}
