"""What the docs show is what the API server takes."""

import re
import textwrap

import pytest
import yaml

from hack import api_reference
from tests.rig import build
from tests.rig.process import REPO

BLOCK = re.compile(r"^ *```ya?ml\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def manifests(page):
    """Blocks without an apiVersion, such as Helm values, are not manifests."""
    blocks = (textwrap.dedent(each) for each in BLOCK.findall(page.read_text("utf-8")))
    found = (each for block in blocks for each in yaml.safe_load_all(block))
    return [each for each in found if isinstance(each, dict) and "apiVersion" in each]


PAGES = [page for page in (REPO / "README.md", *sorted(REPO.glob("docs/**/*.md"))) if manifests(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
async def test_every_manifest_passes_a_server_side_dry_run(page, plane, api, tmp_path):
    found = manifests(page)
    for namespace in {each["metadata"].get("namespace", "default") for each in found}:
        await api.apply(build.manifest("Namespace", namespace))
    (file := tmp_path / "manifests.yaml").write_text(yaml.safe_dump_all(found))

    accepted = plane.kubectl("create", "--dry-run=server", "--validate=strict", "-o", "name", "-f", file)

    assert len(accepted.splitlines()) == len(found)


def test_the_api_reference_is_current():
    assert (REPO / "docs/api.md").read_text("utf-8") == api_reference.page(), "Run `make crds`."
