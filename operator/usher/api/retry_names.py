"""The name of an item that `usher retry` or `usher followup` makes."""

import re
import secrets


def new(name: str, mark: str | None = None) -> str:
    return f"{original(name)[:52].rstrip('-.')}-retry-{(mark or secrets.token_hex(2))[:4]}"


def followup(name: str, mark: str | None = None) -> str:
    first = re.sub(r"(-retry-[0-9a-f]{4}|-followup-[0-9a-f]{8})+$", "", name)
    return f"{first[:45].rstrip('-.')}-followup-{(mark or secrets.token_hex(4))[:8]}"


def original(name: str) -> str:
    return re.sub(r"-retry-[0-9a-f]{4}$", "", name)
