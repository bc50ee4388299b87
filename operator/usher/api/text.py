"""Pieces of the sentences that statuses are made of."""

from collections.abc import Iterable


def listing(names: Iterable[str], most: int = 12) -> str:
    """`OP, TC and MK`, cut short so that a message stays readable."""
    words = list(names)
    if len(words) > most:
        words[most:] = [f"{len(words) - most} more"]
    if len(words) < 2:
        return words[0] if words else "none"
    return f"{', '.join(words[:-1])} and {words[-1]}"


def clip(text: str, most: int = 1024) -> str:
    """Bound words that come from elsewhere before they go into a status."""
    return text if len(text) <= most else text[: most - 1] + "…"


def printable(text: str, keep: str = "") -> str:
    """Spell out control codes, and bytes that were not UTF-8, so that they stay text."""
    return "".join(each if each.isprintable() or each in keep else ascii(each)[1:-1] for each in text)
