"""The checks of tests/e2e/test_upgrade.py notice what they are there for."""

import pytest

from tests.e2e.old_work import over_cap, run_twice, without_additions


def event(pod, item, phase):
    labels = {"usher.dev/item": item, "usher.dev/seat": "op"}
    pod = {"metadata": {"uid": pod, "labels": labels}, "status": {"phase": phase}}
    return {"type": "MODIFIED", "object": pod}


def test_a_second_pod_is_a_second_run_even_after_the_first_has_ended():
    once = [event("a1", "a", "Running"), event("a1", "a", "Succeeded"), event("b1", "b", "Running")]

    assert run_twice(once) == []
    assert run_twice([*once, event("a2", "a", "Pending")]) == ["a"]


def test_one_moment_over_a_cap_is_enough():
    began, ended, second = event("a", "a", "Running"), event("a", "a", "Failed"), event("b", "b", "Pending")

    assert over_cap([began, ended, second]) == []
    assert over_cap([began, second, ended]) == [{"OP": 2}]


@pytest.mark.parametrize(
    ("after", "same"),
    [
        ({"history": [{"code": 3, "cost": "1"}], "locks": []}, True),
        ({"history": [{"code": 0}]}, False),
        ({"history": [{}]}, False),
        ({"history": [{"code": 3}, {"code": 3}]}, False),
        ({}, False),
    ],
)
def test_an_object_may_only_gain_fields(after, same):
    before = {"history": [{"code": 3}]}

    assert (without_additions(after, before) == before) == same
