"""Prints docs/api.md, from the CRDs in crds/."""

import json
from pathlib import Path

import yaml

CRDS = Path(__file__).resolve().parents[1] / "crds"
INTRO = """# API reference

Generated from `crds/` by `make crds`. `kubectl explain KIND.spec` gives the same descriptions.
A required field inside an optional object is required only when that object is given.
"""


def fields(schema, path):
    """Each field's path and schema, and whether it is required, depth first."""
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", field, name in schema.get("required", ())
        yield from fields(field.get("items", field), f"{path}.{name}" + "[]" * ("items" in field))


def type_of(field):
    if "enum" in field:
        return ", ".join(f"`{each}`" for each in field["enum"])
    if "items" in field:
        return f"list of {type_of(field['items'])}"
    if "additionalProperties" in field:
        return f"map of {type_of(field['additionalProperties'])}"
    return "time" if field.get("format") == "date-time" else field.get("type", "any")


def row(path, field, required):
    default = f"`{json.dumps(field['default'])}`" if field.get("default", {}) != {} else ""
    cells = (f"`{path}`", type_of(field), "required" if required else default, field.get("description", ""))
    return "| " + " | ".join(each.replace("|", r"\|").replace("<", "&lt;") for each in cells) + " |"


def section(crd):
    names, (version,) = crd["names"], crd["versions"]
    schema = version["schema"]["openAPIV3Schema"]
    yield f"## {names['kind']}\n\n{schema['description']}\n"
    spellings = " or ".join(f"`{each}`" for each in (names["plural"], *names.get("shortNames", ())))
    scope = "namespaced" if crd["scope"] == "Namespaced" else "cluster-wide"
    yield f"`{crd['group']}/{version['name']}`, {scope}. kubectl knows it as {spellings}.\n"
    yield "| Field | Type | Default | Meaning |\n|---|---|---|---|"
    for part in "spec", "status":
        yield from (row(*each) for each in fields(schema["properties"][part], part))


def page():
    crds = (yaml.safe_load(file.read_text("utf-8"))["spec"] for file in sorted(CRDS.glob("*.yaml")))
    return "\n".join([INTRO, *("\n".join(section(crd)) + "\n" for crd in crds)])


if __name__ == "__main__":
    print(page(), end="")
