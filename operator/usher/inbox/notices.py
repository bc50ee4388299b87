"""A request that Usher wants to file. Pure."""

import hashlib
import re
from typing import NamedTuple

from usher.api import text
from usher.api.request import MAX_TEXT, RequestSpec, Source
from usher.api.resources import Ref


class Notice(NamedTuple):
    ref: Ref
    spec: RequestSpec


def notice(
    source: Source, about: Ref, period: str, *, pool: str, to: str, saying: str, sender: str | None = None
) -> Notice:
    """Named for what it is about and the period, so that filing it twice is harmless."""
    stem = re.sub(r"[^a-z0-9]+", "-", f"{source}-{about.name}".lower())[:52].strip("-")
    digest = hashlib.sha256(f"{source}/{pool}/{about.name}/{period}".encode()).hexdigest()[:10]
    spec = RequestSpec.model_validate(
        {"to": to, "from": sender, "text": text.clip(saying, MAX_TEXT), "pool": pool, "source": source}
    )
    return Notice(Ref(about.namespace, f"{stem}-{digest}"), spec)
