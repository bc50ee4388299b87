"""Nothing that a release offered has gone or narrowed. tests/e2e/test_upgrade.py upgrades one for real."""

import copy
import importlib.util
import subprocess
import types
from enum import StrEnum
from typing import Annotated

import pytest
import typer
import yaml
from prometheus_client import Counter

from tests.rig import surface
from tests.rig.process import REPO
from tests.rig.releases import RELEASES, unpack
from usher.metrics import Gauge

# What the comparison cannot judge, each with the reason why it takes nothing from a user.
HARMLESS = {
    # `after` came with this rule.
    "HarnessQueueItem/v1alpha1: rules gained"
    " !has(self.spec.after) || !(self.metadata.name in self.spec.after)",
    # The pattern has widened for GitLab's nested groups. Without the new `host`, the rule asks what it did.
    "SeatPool/v1alpha1.spec.finishGate.repository: pattern was ^[-A-Za-z0-9_.]+/[-A-Za-z0-9_.]+$,"
    " and is ^[-A-Za-z0-9_.]+(/[-A-Za-z0-9_.]+)+$",
    "SeatPool/v1alpha1.spec.finishGate: rules gained"
    " has(self.host) || !has(self.repository) || self.repository.matches('^[^/]+/[^/]+$')",
    # Both can still be set. Their defaults have moved into the template, unchanged.
    "values.pool.launch.burst.max: has gone",
    "values.pool.launch.burst.window: has gone",
}
ONE_OF_EACH = {
    "SeatPool/v1alpha1.spec.seats[].cap",
    "HarnessQueueItem/v1alpha1 column Phase",
    "usher loop stop --yes",
    "metric usher_seat_runs",
    "metric usher_launches",
    "values.steward.apply",
    "schema.controller.jobTTL",
    "usher.api.reasons.Reason.SEAT_CAP",
}


def test_all_that_each_release_offered_is_still_there(tmp_path_factory):
    today, found = surface.read(REPO), {}
    for release in RELEASES:
        offered = surface.read(unpack(release, tmp_path_factory.mktemp(release)))
        assert offered.keys() >= ONE_OF_EACH
        found |= dict.fromkeys(surface.losses(offered, today), release)

    assert [f"Since {release}, {loss}" for loss, release in found.items() if loss not in HARMLESS] == []
    assert found.keys() >= HARMLESS, "HARMLESS excuses something that is no longer so."


def test_a_shallow_clone_is_told_how_to_get_the_history(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)

    with pytest.raises(AssertionError, match=f"need commit {RELEASES[0]} .* `git fetch --unshallow`"):
        unpack(RELEASES[0], tmp_path, repo=tmp_path)


def losses(old, new):
    return surface.losses(dict(old), dict(new))


@pytest.mark.parametrize(
    ("wide", "narrow", "loss"),
    [
        ({"properties": {"a": {}}}, {}, "x.a: has gone"),
        ({"type": ["string", "integer"]}, {"type": "string"}, "x: type lost integer"),
        ({"enum": ["A", "B"]}, {"enum": ["A"]}, "x: enum lost B"),
        ({}, {"enum": ["A"]}, "x: enum was None, and is ['A']"),
        ({"maximum": 2}, {"maximum": 1}, "x: maximum was 2, and is 1"),
        ({}, {"maxLength": 9}, "x: maxLength was None, and is 9"),
        ({"minItems": 0}, {"minItems": 1}, "x: minItems was 0, and is 1"),
        ({}, {"minimum": 0}, "x: minimum was None, and is 0"),
        ({}, {"pattern": "^a"}, "x: pattern was None, and is ^a"),
        ({"required": ["a"]}, {"required": ["a", "b"]}, "x: required gained b"),
        ({}, {"x-kubernetes-validations": [{"rule": "self > 0"}]}, "x: rules gained self > 0"),
        ({}, {"additionalProperties": False}, "x: closed was None, and is True"),
        ({"items": {}}, {"items": {"format": "date"}}, "x[]: format was None, and is date"),
        ({"$ref": "#/definitions/two"}, {"$ref": "#/definitions/one"}, "x: maxItems was 2, and is 1"),
    ],
)
def test_a_schema_may_widen_but_not_narrow(wide, narrow, loss):
    definitions = {"one": {"maxItems": 1}, "two": {"maxItems": 2}}
    wide, narrow = (dict(surface.of_schema("x", each, definitions)) for each in (wide, narrow))

    assert losses(wide, narrow) == [loss]
    assert losses(narrow, wide) == []


def test_a_crd_may_lose_no_name_column_subresource_or_default():
    old = yaml.load((REPO / "crds/harnessqueueitems.usher.dev.yaml").read_text(), yaml.CSafeLoader)
    new = copy.deepcopy(old)
    version = new["spec"]["versions"][0]
    columns = {each["name"]: each for each in version["additionalPrinterColumns"]}
    spec = version["schema"]["openAPIV3Schema"]["properties"]["spec"]

    new["spec"]["names"]["shortNames"].remove("hqi")
    del version["subresources"]
    version["additionalPrinterColumns"].remove(columns["Seat"])
    columns["Phase"]["priority"] = 1
    spec["properties"]["retries"] |= {"default": 1, "description": "Other words are no loss."}

    assert sorted(losses(surface.of_crd(old), surface.of_crd(new))) == [
        "HarnessQueueItem/v1alpha1 column Phase: minimum was None, and is 1",
        "HarnessQueueItem/v1alpha1 column Seat: has gone",
        "HarnessQueueItem/v1alpha1 serves: subresources lost status",
        "HarnessQueueItem/v1alpha1.spec.retries: default was 0, and is 1",
        "HarnessQueueItem: names lost hqi",
    ]


def test_a_value_may_neither_go_nor_change_its_default():
    old, new = {"a": {"b": 1, "c": False}}, {"a": {"c": True, "d": 1}}

    assert losses(surface.of_values("values", old), surface.of_values("values", new)) == [
        "values.a.b: has gone",
        "values.a.c: default was False, and is True",
    ]


def test_a_command_may_lose_no_flag_or_choice_and_demand_no_more():
    old, new = typer.Typer(), typer.Typer()
    both, one = StrEnum("Format", ["json", "yaml"]), StrEnum("Format", ["json"])

    @old.command("show")
    def _(
        name: Annotated[str | None, typer.Argument()] = None,
        output: Annotated[both | None, typer.Option("--output", "-o")] = None,
        limit: Annotated[int, typer.Option(min=0)] = 5,
        label: list[str] | None = None,
        wait: str = "1",
    ): ...

    @new.command("show")
    def _(
        item: Annotated[str, typer.Argument()],
        output: Annotated[one | None, typer.Option("--output")] = None,
        limit: Annotated[int, typer.Option(min=1)] = 5,
        label: str | None = None,
        wait: int = "1",
        extra: bool = False,
    ): ...

    old.command("hide")(lambda: None)
    new.command("other")(lambda: None)

    assert losses(*(surface.of_command("usher", typer.main.get_command(each)) for each in (old, new))) == [
        "usher show: required gained argument 1",
        "usher show --output: enum lost yaml",
        "usher show -o: has gone",
        "usher show --limit: minimum was 0, and is 1",
        "usher show --label: maxItems was None, and is 1",
        "usher show --wait: type was None, and is ['int']",
        "usher hide: has gone",
    ]


def test_a_metric_may_neither_go_nor_lose_a_label():
    def metrics(*labels, **gauges):
        counters = types.SimpleNamespace(runs=Counter("runs", "", labels, registry=None))
        return surface.of_metrics(types.SimpleNamespace(Gauge=Gauge, Metrics=lambda: counters, **gauges))

    old = metrics("pool", "seat", UP=Gauge("up", "", ["node"]), FREE=Gauge("free", ""))

    assert losses(old, metrics("pool", UP=Gauge("up", ""))) == [
        "metric up: labels lost node",
        "metric free: has gone",
        "metric runs: labels lost seat",
    ]


OLD_MODULE = """
import enum, os
from json import loads
LABEL, LIMIT, _PRIVATE = "a/b", 1, 2
def dumps(obj): ...
def clip(text, most=3): ...
class Phase(enum.StrEnum):
    OPEN = "Open"
    DONE = "Done"
class Spec:
    seat: str
    def dump(self): ...
"""
NEW_MODULE = """
import enum
from json import dumps as dumps
LABEL = "a/c"
def clip(text, width): ...
class Phase(enum.StrEnum):
    OPEN = "Open"
class Spec: ...
"""


def test_a_module_may_lose_only_what_was_private_or_imported(tmp_path):
    def module(source):
        (file := tmp_path / f"{len(source)}.py").write_text(source)
        spec = importlib.util.spec_from_file_location("api", file)
        spec.loader.exec_module(made := importlib.util.module_from_spec(spec))
        return surface.of_module(made)

    assert losses(module(OLD_MODULE), module(NEW_MODULE)) == [
        "api.LABEL: value was a/b, and is a/c",
        "api.LIMIT: has gone",
        "api.clip: names lost most",
        "api.clip: required gained width",
        "api.Phase.DONE: has gone",
        "api.Spec: names lost seat",
        "api.Spec.dump: has gone",
    ]
