"""Where a graph's boxes and lines go: Loops, seats and cards in three columns. Pure.

Each end of an edge has a row of its own on its box, and runs straight for the length of a label. So no label
meets another, or a line.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from usher.api.resources import Json

WIDTH = 240
_COLUMNS = ("loop", "seat", "card")
_HEIGHT, _ROW, _GAP, _LABEL, _BULGE, _ACROSS = 48, 20, 18, 105, 70, 480
_LEFT, _RIGHT = -1, 1


@dataclass(eq=False)
class Box:
    column: int
    height: float = 0  # a lane, which takes an edge past the seats, has none
    y: float = 0
    ends: defaultdict[int, list["End"]] = field(default_factory=lambda: defaultdict(list))

    @property
    def x(self) -> float:
        return _LABEL + _BULGE + self.column * _ACROSS

    @property
    def middle(self) -> float:
        return self.y + self.height / 2


class End(NamedTuple):
    edge: int
    towards: Box


class Line(NamedTuple):
    path: str
    label: tuple[float, float]


class Layout:
    def __init__(self, graph: Json) -> None:
        self.boxes = {node["id"]: Box(_COLUMNS.index(node["kind"]), _HEIGHT) for node in graph["nodes"]}
        routes = [_route(self.boxes[edge["from"]], self.boxes[edge["to"]]) for edge in graph["edges"]]
        for number, route in enumerate(routes):
            for one, other in pairwise(route):
                one.ends[_side(one, other)].append(End(number, other))
                other.ends[_side(other, one)].append(End(number, one))
        everything = [*self.boxes.values(), *(lane for route in routes for lane in route[1:-1])]
        for column in range(len(_COLUMNS)):
            _stack([box for box in everything if box.column == column])
        for ends in (ends for box in everything for ends in box.ends.values()):
            ends.sort(key=lambda end: end.towards.middle)  # so that the edges of one box do not cross
        self.lines = [_line(number, route) for number, route in enumerate(routes)]
        self.width = Box(len(_COLUMNS) - 1).x + WIDTH + _GAP
        self.height = max((box.y + box.height for box in everything), default=0) + _GAP


def _route(source: Box, target: Box) -> list[Box]:
    return [source, Box(1), target] if abs(source.column - target.column) > 1 else [source, target]


def _side(box: Box, other: Box) -> int:
    if box.column == other.column:
        return _RIGHT if box.column else _LEFT
    return _RIGHT if other.column > box.column else _LEFT


def _stack(boxes: list[Box]) -> None:
    """Each box as level as it can be with those that it meets in the column before."""

    def level(box: Box) -> float:
        before = [end.towards.middle for end in box.ends[_LEFT] if end.towards.column < box.column]
        return fmean(before) if before else 0

    bottom = 0.0
    for box in sorted(boxes, key=level):
        if box.height:
            box.height = max(box.height, _ROW * max(map(len, box.ends.values()), default=0) + 8)
        box.y = max(bottom + _GAP, level(box) - box.height / 2)
        bottom = box.y + box.height


def _port(edge: int, box: Box, other: Box) -> tuple[float, float, float]:
    """Where the edge meets the box: x, y, and the x at which its straight part ends."""
    side = _side(box, other)
    rows = [end.edge for end in box.ends[side]]
    x, y = box.x + WIDTH * (side == _RIGHT), box.middle + _ROW * (rows.index(edge) - (len(rows) - 1) / 2)
    # Labels are to the right of a box, and to the left of the first column.
    return x, round(y), x + side * (_LABEL if side == _RIGHT or not box.column else 14)


def _line(edge: int, route: list[Box]) -> Line:
    path, labels = [], []
    for one, other in pairwise(route):
        (x1, y1, turn1), (x2, y2, turn2) = _port(edge, one, other), _port(edge, other, one)
        bend = (turn1 + turn2) / 2
        if one.column == other.column:
            bend += _side(one, other) * min(_BULGE, 20 + abs(y2 - y1) / 5)
        path.append(f"{x1},{y1} H{turn1} C{bend:.0f},{y1} {bend:.0f},{y2} {turn2},{y2} H{x2}")
        labels += [(one.column, (x1 + turn1) / 2, y1), (other.column, (x2 + turn2) / 2, y2)]
    _, x, y = min(labels, key=lambda label: label[0])
    return Line("M" + " L".join(path), (x, y - 4))
