import json

import pytest

from usher.kube import replies


@pytest.mark.parametrize(("opens", "closes"), [("[", "]"), ('{"a":', "}")])
def test_what_is_too_deep_is_cut_and_its_neighbours_stay_whole(opens, closes):
    text = json.dumps('brackets [[{ and a quote " in text \\')
    deep = opens * 10_000 + text + closes * 10_000
    cut = json.loads(opens * 99 + "null" + closes * 99)

    assert replies.parse(f"[{text}, {deep}, {deep}, 1]".encode()) == [json.loads(text), cut, cut, 1]


@pytest.mark.parametrize("payload", [b"", b"<html>", b"[" * 500, b'{"a": "b'])
def test_what_is_not_json_is_still_refused(payload):
    with pytest.raises(ValueError, match="line 1"):
        replies.parse(payload)
