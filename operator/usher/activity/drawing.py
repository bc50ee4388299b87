"""A dumped graph as Mermaid, or as one HTML page that needs nothing else. Names stay text in both."""

from html import escape
from importlib import resources
from itertools import accumulate
from string import Template
from unicodedata import east_asian_width

from usher.activity.layout import WIDTH, Box, Layout, Line
from usher.api import text
from usher.api.resources import Json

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
    layout = Layout(graph)
    boxes = (_box(node, layout.boxes[node["id"]]) for node in graph["nodes"])
    page = Template(resources.files("usher.activity").joinpath("page.html").read_text("utf-8"))
    return page.substitute(
        since=graph["since"],
        until=graph["until"],
        width=layout.width,
        height=round(layout.height),
        drawing="\n".join([*map(_arrow, graph["edges"], layout.lines), *boxes]),
        nodes=_rows(graph["nodes"], "kind", "name", "state", "count", "last"),
        edges=_rows(graph["edges"], "from", "kind", "to", "count", "last"),
    )


def _safe(value: object) -> str:
    return escape(text.printable("" if value is None else str(value)))


def _rows(records: list[Json], *keys: str) -> str:
    return "\n".join(
        f"<tr>{''.join(f'<td>{_safe(each[key])}</td>' for key in keys)}</tr>" for each in records
    )


def _box(node: Json, box: Box) -> str:
    # Only a Loop's name has a namespace, which would crowd out the part that differs.
    namespace, _, name = node["name"].partition("/") if node["kind"] == "loop" else ("", "", node["name"])
    events = f"{node['count']} event{'s' * (node['count'] != 1)}"
    detail = " · ".join(filter(None, (_fitted(namespace, 12) or node["kind"], node["state"], events)))
    return (
        f'<g class="node {_safe(node["state"])}" transform="translate({box.x + WIDTH / 2},{box.middle:.0f})">'
        f"<title>{_safe(node['name'])}</title>"
        f'<rect x="{-WIDTH / 2}" y="{-box.height / 2}" width="{WIDTH}" height="{box.height}"'
        f' rx="{12 if node["kind"] == "loop" else 2}"/>'
        f'<text y="-3">{_safe(_fitted(name, 26))}</text>'
        f'<text class="detail" y="14">{_safe(detail)}</text></g>'
    )


def _fitted(name: str, most: int) -> str:
    """Clipped to the room of `most` Latin letters. A wide character takes that of two."""
    name = text.printable(name)
    used = accumulate(1 + (east_asian_width(each) in "WF") for each in name)
    return text.clip(name, sum(each <= most for each in used))


def _arrow(edge: Json, line: Line) -> str:
    title = _safe(f"{edge['from']} → {edge['to']}, last at {edge['last']}")
    return (
        f'<g class="edge {edge["kind"]}"><title>{title}</title>'
        f'<path d="{line.path}" marker-end="url(#{edge["kind"]})"/>'
        f'<text x="{line.label[0]}" y="{line.label[1]}">{edge["kind"]} {edge["count"]}</text></g>'
    )
