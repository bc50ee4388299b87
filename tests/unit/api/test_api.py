from datetime import timedelta

import pytest

from usher.api import crds, times
from usher.api.pool import Selector


@pytest.mark.parametrize(("text", "seconds"), [("0s", 0), ("1h30m", 5400), ("7d", 604800), ("1s500ms", 1.5)])
def test_a_duration_reads_and_writes_the_same(text, seconds):
    assert times.parse_duration(text) == timedelta(seconds=seconds)
    assert times.format_duration(timedelta(seconds=seconds)) == text


@pytest.mark.parametrize("text", ["", "30", "-1s", "1.5h", "1 h", "1w", "30s\n", "٣s"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        times.parse_duration(text)


def undescribed(schema, path):
    for name, field in schema.get("properties", {}).items():
        if "description" not in field:
            yield f"{path}.{name}"
        yield from undescribed(field.get("items", field), f"{path}.{name}")


@pytest.mark.parametrize("kind", crds.KINDS, ids=lambda kind: kind.resource.kind)
def test_every_field_has_a_description(kind):
    schema = crds.definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    # The API server allows none on metadata.
    assert list(undescribed(schema, "")) == [".metadata", ".metadata.name"]


@pytest.mark.parametrize(
    ("operator", "values", "matching"),
    [
        ("In", ["a"], ["a"]),
        ("NotIn", ["a"], ["b", None]),
        ("Exists", [], ["a", "b"]),
        ("DoesNotExist", [], [None]),
    ],
)
def test_a_selector_matches_as_kubernetes_does(operator, values, matching):
    selector = Selector(match_expressions=[{"key": "k", "operator": operator, "values": values}])
    assert [each for each in ("a", "b", None) if selector.matches({"k": each} if each else {})] == matching
