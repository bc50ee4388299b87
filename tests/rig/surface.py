"""All that users can rely on in one version of Usher, and what a later version has lost of it.

A surface maps each place, such as a field or a flag, to its facts, in the words of JSON Schema where
those fit. As a program, this prints the surface of whichever `usher` it can import, for the checkout named.
"""

import ast
import enum
import importlib
import inspect
import json
import math
import os
import subprocess
import sys
import typing
from pathlib import Path
from unittest.mock import MagicMock

import yaml

_PROSE = {"description", "title", "$schema", "definitions"}
_CHOICES = {"type", "enum"}  # without one, anything goes
_OFFERS = {"names", "labels", "buckets", "subresources", "selectableFields"}
_DEMANDS = {"required", "rules"}
_CEILINGS = {"maximum", "maxLength", "maxItems", "maxProperties"}
_FLOORS = {"minimum", "minLength", "minItems", "minProperties"}
_RESTRICTIONS = {"pattern", "format", "not", "anyOf", "propertyNames", "closed"}


def losses(old, new):
    """A line for each thing that has gone, or may have narrowed."""
    found = []
    for place, facts in old.items():
        if place not in new:
            found.append(f"{place}: has gone")
            continue
        for fact in sorted(facts.keys() | new[place].keys()):
            found += (f"{place}: {each}" for each in _narrowings(fact, facts.get(fact), new[place].get(fact)))
    return found


def _narrowings(fact, old, new):
    if old == new or (new is None and fact in _CHOICES | _CEILINGS | _FLOORS | _RESTRICTIONS):
        return []
    if fact in _OFFERS or (fact in _CHOICES and old is not None):
        return [f"{fact} lost {each}" for each in old or () if each not in (new or ())]
    if fact in _DEMANDS:
        return [f"{fact} gained {each}" for each in new or () if each not in (old or ())]
    if fact in _CEILINGS and new > (math.inf if old is None else old):
        return []
    if fact in _FLOORS and new < (-math.inf if old is None else old):
        return []
    # Whether another pattern or default is harmless is for a person to say.
    return [f"{fact} was {old}, and is {new}"]


def read(checkout):
    """In a process of its own, because each version has the same module names."""
    env = os.environ | {"PYTHONPATH": str(checkout / "operator")}
    done = subprocess.run([sys.executable, "-P", __file__, checkout], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def of_schema(place, schema, definitions=None):
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]]
    facts = {key: value for key, value in schema.items() if key not in _PROSE}
    parts = {f"{place}.{name}": part for name, part in facts.pop("properties", {}).items()}
    if "items" in facts:
        parts[f"{place}[]"] = facts.pop("items")
    others = facts.pop("additionalProperties", True)
    if others is not True:
        facts["closed"] = True
    if isinstance(others, dict):
        parts[f"{place}.*"] = others
    if isinstance(facts.get("type"), str):
        facts["type"] = [facts["type"]]
    facts["rules"] = [each["rule"] for each in facts.pop("x-kubernetes-validations", ())]
    yield place, facts
    for name, part in parts.items():
        yield from of_schema(name, part, definitions)


def of_crd(crd):
    spec, names = crd["spec"], crd["spec"]["names"]
    aliases = [names["plural"], names["singular"], *names.get("shortNames", ()), *names.get("categories", ())]
    yield names["kind"], {"group": spec["group"], "scope": spec["scope"], "names": aliases}
    for version in (each for each in spec["versions"] if each["served"]):
        place = f"{names['kind']}/{version['name']}"
        yield f"{place} serves", {key: list(version.get(key, ())) for key in _OFFERS & version.keys()}
        yield from of_schema(place, version["schema"]["openAPIV3Schema"])
        for column in version.get("additionalPrinterColumns", ()):
            # Its priority is the least width at which it shows.
            shown = {"shows": column["jsonPath"], "as": column["type"], "minimum": column.get("priority")}
            yield f"{place} column {column['name']}", shown


def of_values(place, value):
    yield place, {} if isinstance(value, dict) else {"default": value}
    for key, part in value.items() if isinstance(value, dict) else ():
        yield from of_values(f"{place}.{key}", part)


def of_command(place, command):
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    options = [each for each in command.params if each.param_type_name == "option"]
    takes = {f"argument {number}": each for number, each in enumerate(arguments, 1)}
    takes |= {flag: each for each in options for flag in (*each.opts, *each.secondary_opts)}
    yield place, {"required": [name for name, each in takes.items() if each.required]}
    # Versions of typer differ in how they keep a parameter's type, so that is taken from the function.
    declared = inspect.signature(command.callback, eval_str=True).parameters if command.callback else {}
    for name, each in takes.items():
        kind = declared[each.name].annotation if each.name in declared else bool
        while typing.get_args(kind):
            kind = typing.get_args(kind)[0]
        choices = [choice.value for choice in kind] if issubclass(kind, enum.Enum) else None
        bounds = getattr(each, "type", each)
        facts = {
            "type": None if choices or kind is str else [kind.__name__],
            "enum": choices,
            "minimum": getattr(bounds, "min", None),
            "maximum": getattr(bounds, "max", None),
            "maxItems": None if each.multiple or each.nargs == -1 else each.nargs,
            "default": each.default,
        }
        yield f"{place} {name}", facts
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        yield from of_command(f"{place} {name}", command.get_command(None, name))


def of_metrics(module):
    for each in vars(module).values():
        if isinstance(each, module.Gauge):
            yield f"metric {each.name}", {"type": ["gauge"], "labels": list(each.labels)}
    for each in vars(module.Metrics()).values():
        if hasattr(each, "_labelnames"):  # prometheus_client tells of labels only once they have values
            buckets = getattr(each, "_upper_bounds", ())
            facts = {"type": [each._type], "labels": list(each._labelnames), "buckets": list(buckets)}
            yield f"metric {each._name}", facts


def of_module(module):
    """What it defines, or passes on with `import NAME as NAME`."""
    for node in ast.parse(Path(module.__file__).read_text()).body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names = [node.name]
            case ast.ImportFrom():
                names = [each.name for each in node.names if each.asname == each.name]
            case _:
                stored = (each for each in ast.walk(node) if isinstance(getattr(each, "ctx", 0), ast.Store))
                names = [each.id for each in stored if getattr(each, "id", None) in vars(module)]
        for name in (each for each in names if not each.startswith("_")):
            yield from _of_object(f"{module.__name__}.{name}", getattr(module, name))


def _of_object(place, value):
    if isinstance(value, str | enum.Enum):  # labels and reasons, which are also stored
        yield place, {"value": getattr(value, "value", value)}
    elif inspect.isfunction(value):
        takes = inspect.signature(value).parameters.values()
        fixed = [each for each in takes if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        required = [each.name for each in fixed if each.default is each.empty]
        yield place, {"names": [each.name for each in takes], "required": required}
    elif inspect.isclass(value):
        ours = [each for each in value.__mro__ if each.__module__ == value.__module__]
        yield place, {"names": [name for each in ours for name in inspect.get_annotations(each)]}
        members = {name: member for each in ours for name, member in vars(each).items()}
        for name, member in (members | dict(getattr(value, "__members__", {}))).items():
            if not name.startswith(("_", "model_")):
                yield from _of_object(f"{place}.{name}", member)
    else:
        yield place, {}


def _of_checkout(checkout):
    import typer

    # Earlier releases import this, though only to reach a cluster. It is no longer installed.
    sys.modules["kubernetes"] = sys.modules["kubernetes.client"] = MagicMock()
    from usher import cli, metrics

    assert Path(cli.__file__).is_relative_to(checkout), f"{cli.__file__} is not from {checkout}."
    for file in sorted(checkout.glob("crds/*.yaml")):
        yield from of_crd(yaml.load(file.read_text(), yaml.CSafeLoader))
    yield from of_values("values", yaml.safe_load((checkout / "charts/usher/values.yaml").read_text()))
    schema = json.loads((checkout / "charts/usher/values.schema.json").read_text())
    yield from of_schema("schema", schema, schema["definitions"])
    yield from of_command("usher", typer.main.get_command(cli.app))
    yield from of_metrics(metrics)
    for file in sorted(checkout.glob("operator/usher/api/[!_]*.py")):
        yield from of_module(importlib.import_module(f"usher.api.{file.stem}"))


if __name__ == "__main__":
    json.dump(dict(_of_checkout(Path(sys.argv[1]))), sys.stdout, default=str)
