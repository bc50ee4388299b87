"""How the templates write figures and names. Pure."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import ROUND_CEILING, Decimal
from typing import Any

from markupsafe import Markup, escape

from usher.api import text, times
from usher.api.item import Health, Phase
from usher.api.reasons import Reason
from usher.api.resources import Json
from usher.views import outcomes

_PLAIN = None, Reason.COMPLETED, Reason.CANCELLED, Reason.STARTED, Reason.LAUNCHED  # the phase says as much
_TONES = {Phase.SUCCEEDED: "good", Phase.FAILED: "bad", Phase.RUNNING: "busy", Phase.STARTING: "busy"}


def when(moment: datetime | str | None, form: str = "relative") -> Markup:
    """The script rewrites it in the browser's zone, as `relative`, `local` or `both`."""
    if not moment:
        return Markup()
    stamp = moment if isinstance(moment, str) else times.format_time(moment)
    return Markup('<time datetime="{0}" data-form="{1}">{0}</time>').format(stamp, form)


def took(seconds: int | None) -> str:
    if seconds is None:
        return ""
    hours, minutes = divmod(seconds // 60, 60)
    return f"{hours:,}h {minutes:02}m" if hours else f"{minutes}m" if minutes else f"{seconds}s"


def cost(amount: Decimal | str | None) -> str:
    """Rounded up, as in the CLI."""
    return "" if amount is None else f"{Decimal(amount).quantize(Decimal('0.01'), ROUND_CEILING):,}"


def size(count: int | None) -> str:
    if count is None:
        return ""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{count} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spaced(reason: str | None) -> str:
    """`SeatCap` as `Seat cap`."""
    first, *rest = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", reason or "").split(" ")
    return " ".join([first, *map(str.lower, rest)]).replace("Non zero", "Non-zero")


def prose(sentence: str | None) -> Markup:
    """Usher's messages put commands in backticks."""
    parts = re.split(r"`([^`\n]+)`", text.printable(sentence or "", keep="\n\t"))
    return Markup().join(
        Markup("<code>{}</code>").format(each) if place % 2 else escape(each)
        for place, each in enumerate(parts)
    )


def command(line: str) -> Markup:
    """In pieces between which a line may break: a word, or a flag with its value."""
    pieces = re.findall(r"-\S+ [^-\s]\S*|\S+", text.printable(line))
    return Markup("<code>{}</code>").format(Markup(" ").join(map(Markup("<span>{}</span>").format, pieces)))


def is_web(address: str | None) -> bool:
    """A run writes its own result, so nothing else becomes a link."""
    return bool(address and re.fullmatch(r"https?://[!-~]+", address))


def pull(address: str) -> str:
    found = re.search(r"/([0-9]{1,9})/?$", address)
    return f"#{found[1]}" if found else "Pull request"


def tone(row: Json) -> str:
    if row["needsPerson"]:
        return "bad" if row["phase"] == Phase.FAILED else "warn"
    return "warn" if _unwell(row) else _TONES.get(row["phase"], "idle")


def cause(row: Json) -> str:
    """What there is to say beside the phase."""
    reason = row["health"] if _unwell(row) else row["reason"]
    return "" if reason in _PLAIN else spaced(reason)


def _unwell(row: Json) -> bool:
    return row["health"] not in (None, Health.HEALTHY, Health.UNMEASURED)


FILTERS: dict[str, Callable[..., Any]] = {
    **{
        each.__name__: each
        for each in (when, took, cost, size, counted, spaced, prose, command, is_web, pull, tone, cause)
    },
    "figure": "{:,}".format,
    "listing": text.listing,
    "clip": text.clip,
    "last_change": outcomes.last_change,
    "said": outcomes.said,
}
