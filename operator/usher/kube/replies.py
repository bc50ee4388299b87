"""The API server keeps a template nested thousands deep. No parser here reads it, or a list that holds it."""

import re
from typing import Any

from pydantic_core import from_json

_DEEPEST = 100  # far past any valid Pod
_MARKS = re.compile(rb'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def parse(payload: bytes | bytearray) -> Any:
    try:
        return from_json(payload)
    except ValueError:
        return from_json(_shallow(payload))


def _shallow(payload: bytes | bytearray) -> bytes:
    """With null for whatever lies too deep."""
    kept, depth, start = [], 0, 0
    for mark in _MARKS.finditer(payload):
        if mark[1] and (depth := depth + 1) == _DEEPEST + 1:
            kept.append(payload[start : mark.start()])
        elif mark[2] and (depth := depth - 1) == _DEEPEST:
            start = mark.end()
    return b"null".join([*kept, payload[start:]])
