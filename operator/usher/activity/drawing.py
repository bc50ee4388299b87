"""A dumped graph as Mermaid, or as one HTML page that needs nothing else. Names stay text in both."""

import math
from collections import Counter
from html import escape
from importlib import resources
from string import Template

from usher.api import text
from usher.api.resources import Json

_COLUMNS = ("loop", "seat", "card")
_WIDTH, _HEIGHT, _ACROSS, _DOWN, _MARGIN = 220, 48, 400, 84, 110
_SHAPES = {"loop": ("([", "])"), "seat": ("[", "]"), "card": ("[/", "/]")}


def mermaid(graph: Json) -> str:
    ids = {node["id"]: f"n{number}" for number, node in enumerate(graph["nodes"])}
    lines = ["flowchart LR"]
    for node in graph["nodes"]:
        label = node["name"] + (f" ({node['state']})" if node["state"] else "")
        # Anything else could be Mermaid, Markdown or HTML, so it goes as a character code.
        safe = "".join(
            each if each.isalnum() or each in " -./" else f"#{ord(each)};" for each in text.printable(label)
        )
        opening, closing = _SHAPES[node["kind"]]
        lines.append(f'  {ids[node["id"]]}{opening}"{safe}"{closing}')
    lines += (
        f'  {ids[edge["from"]]} -->|"{edge["kind"]} {edge["count"]}"| {ids[edge["to"]]}'
        for edge in graph["edges"]
    )
    return "\n".join(lines)


def html(graph: Json) -> str:
    rows, places = Counter[str](), dict[str, tuple[float, float]]()
    for node in graph["nodes"]:
        places[node["id"]] = (
            _MARGIN + _COLUMNS.index(node["kind"]) * _ACROSS,
            30 + rows[node["kind"]] * _DOWN,
        )
        rows[node["kind"]] += 1
    twins = Counter[frozenset[str]]()
    arrows = []
    for edge in graph["edges"]:
        pair = frozenset((edge["from"], edge["to"]))
        arrows.append(_arrow(edge, places[edge["from"]], places[edge["to"]], twins[pair]))
        twins[pair] += 1
    page = Template(resources.files("usher.activity").joinpath("page.html").read_text("utf-8"))
    return page.substitute(
        since=graph["since"],
        until=graph["until"],
        width=_MARGIN * 2 + 2 * _ACROSS + _WIDTH,
        height=40 + max(rows.values(), default=0) * _DOWN,
        drawing="\n".join([*arrows, *(_box(node, *places[node["id"]]) for node in graph["nodes"])]),
        nodes=_rows(graph["nodes"], "kind", "name", "state", "count", "last"),
        edges=_rows(graph["edges"], "from", "kind", "to", "count", "last"),
    )


def _safe(value: object) -> str:
    return escape(text.printable("" if value is None else str(value)))


def _rows(records: list[Json], *keys: str) -> str:
    return "\n".join(
        f"<tr>{''.join(f'<td>{_safe(each[key])}</td>' for key in keys)}</tr>" for each in records
    )


def _box(node: Json, x: float, y: float) -> str:
    detail = " · ".join(
        filter(None, (node["kind"], node["state"], f"{node['count']} event{'s' * (node['count'] != 1)}"))
    )
    return (
        f'<g class="node {_safe(node["state"])}" transform="translate({x},{y})">'
        f"<title>{_safe(node['name'])}</title>"
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="{24 if node["kind"] == "loop" else 6}"/>'
        f'<text x="{_WIDTH / 2}" y="21">{_safe(text.clip(node["name"], 27))}</text>'
        f'<text class="detail" x="{_WIDTH / 2}" y="38">{_safe(detail)}</text></g>'
    )


def _arrow(edge: Json, source: tuple[float, float], target: tuple[float, float], twin: int) -> str:
    """A curve between facing sides. Edges that share both ends are fanned apart."""
    fan = math.ceil(twin / 2) * (-1) ** twin
    (x1, y1), (x2, y2) = ((x, y + _HEIGHT / 2 + 13 * max(-1.5, min(1.5, fan))) for x, y in (source, target))
    if x1 == x2:
        bend1 = bend2 = x1 - 60 - 20 * twin
    else:
        x1, x2 = (x1 + _WIDTH, x2) if x1 < x2 else (x1, x2 + _WIDTH)
        bend1 = bend2 = (x1 + x2) / 2
    # One that skips a column sags, so that it passes between the seats rather than behind one.
    sag = 0.7 * _DOWN if abs(x2 - x1) > _ACROSS and (y1 + y2) / 2 % _DOWN > _DOWN / 3 else 0
    middle = ((x1 + 3 * bend1 + 3 * bend2 + x2) / 8, (y1 + y2) / 2 + 0.75 * sag - 3)
    return (
        f'<g class="edge {edge["kind"]}">'
        f'<path d="M{x1},{y1} C{bend1},{y1 + sag} {bend2},{y2 + sag} {x2},{y2}"/>'
        f'<text x="{middle[0]}" y="{middle[1]}">{edge["kind"]} {edge["count"]}</text></g>'
    )
