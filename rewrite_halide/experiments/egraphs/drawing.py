"""An e-graph as SVG: classes in rows, with roots at the top."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from html import escape
from statistics import fmean

from ...extract import ENode
from ...extract.graph import chosen_classes
from .serialized import Named

_MOST_NODES, _MOST_IN_CLASS, _MOST_LETTERS = 120, 8, 18
_LETTER, _NODE_HEIGHT, _PADDING, _GAP, _ROW, _MARGIN = 8.5, 26, 7, 26, 104, 24
_MARK, _LINE = "#c2410c", "#94a3b8"


@dataclass
class _Box:
    nodes: list[ENode]
    left: float = 0
    top: float = 0

    @property
    def width(self) -> float:
        return sum(_width(node) + _PADDING for node in self.nodes) + _PADDING

    @property
    def middle(self) -> float:
        return self.left + self.width / 2

    def places(self) -> Iterator[tuple[ENode, float]]:
        left = self.left + _PADDING
        for node in self.nodes:
            yield node, left
            left += _width(node) + _PADDING


def draw(named: Named, marked: Collection[str]) -> str:
    """Of a large graph, the marked nodes and those nearest to them."""
    boxes = {eclass: _Box(nodes) for eclass, nodes in _shown(named, marked).items()}
    rows = _rows(boxes, named.roots, marked)
    width = max(460, _arrange(rows, boxes)) + 2 * _MARGIN
    height = len(rows) * _ROW + _MARGIN
    shown, total = sum(len(box.nodes) for box in boxes.values()), sum(map(len, named.graph.values()))
    caption = f"{shown} of {total} nodes. Dashed boxes are classes; the extracted term is orange."
    edges = sorted((node.data in marked, path) for box in boxes.values() for node, path in _edges(box, boxes))
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" '
        f'viewBox="0 0 {width:.0f} {height}" role="img" font-family="monospace" font-size="14">',
        f'<title>E-graph</title><rect width="{width:.0f}" height="{height}" fill="white"/>',
        *(f'<path d="{path}" fill="none" {_stroke(is_marked)}/>' for is_marked, path in edges),
        *(part for eclass, box in boxes.items() for part in _box(box, named, eclass, marked)),
        f'<text x="{_MARGIN}" y="{height - 14}" font-family="sans-serif" font-size="12" fill="#475569">'
        f"{caption}</text></svg>",
    ])  # fmt: skip


def _shown(named: Named, marked: Collection[str]) -> dict[int, list[ENode]]:
    """Breadth first from the marked term. A node brings its children's classes, but not its commuted twin."""
    graph = named.graph
    shown = {node.eclass: [node] for nodes in graph.values() for node in nodes if node.data in marked}
    queue, room = list(shown), _MOST_NODES - len(shown)
    for eclass in queue:
        for node in graph[eclass]:
            is_twin = any(node.op == n.op and sorted(node.children) == sorted(n.children) for n in shown[eclass])
            fresh = [child for child in dict.fromkeys(node.children) if child not in shown]
            promised = not shown[eclass]  # a class that is pointed at is never empty
            if not is_twin and (promised or (room > len(fresh) and len(shown[eclass]) < _MOST_IN_CLASS)):
                if room <= len(fresh):
                    fresh = []
                room -= len(fresh) + (not promised)
                shown[eclass].append(node)
                shown |= {child: [] for child in fresh}
                queue += fresh
    return shown


def _rows(boxes: dict[int, _Box], roots: Collection[int], marked: Collection[str]) -> list[list[int]]:
    """Each class goes below all its users, but for those that close a cycle."""
    below = {
        eclass: tuple(c for n in sorted(box.nodes, key=lambda n: n.data in marked) for c in n.children if c in boxes)
        for eclass, box in boxes.items()
    }
    order = list(chosen_classes({c: ENode(c, "", children, 0) for c, children in below.items()}, roots))[::-1]
    position = {eclass: index for index, eclass in enumerate(order)}
    depth = dict.fromkeys(order, 0)
    rows: dict[int, list[int]] = defaultdict(list)
    for eclass in order:
        rows[depth[eclass]].append(eclass)
        for child in below[eclass]:
            if position[child] > position[eclass]:
                depth[child] = max(depth[child], depth[eclass] + 1)
    return [rows[level] for level in sorted(rows)]


def _arrange(rows: list[list[int]], boxes: dict[int, _Box]) -> float:
    """Centre each row, with its classes in the order of what points at them. Gives the width."""
    widths = [sum(boxes[eclass].width + _GAP for eclass in row) - _GAP for row in rows]
    sources: dict[int, list[float]] = defaultdict(list)
    for level, (row, width) in enumerate(zip(rows, widths, strict=True)):
        left = _MARGIN + (max(widths) - width) / 2
        for eclass in sorted(row, key=lambda eclass: fmean(sources[eclass] or [0])):
            box = boxes[eclass]
            box.left, box.top = left, _MARGIN + level * _ROW
            left += box.width + _GAP
            for _, child, x in _ports(box):
                sources[child].append(x)
    return max(widths)


def _ports(box: _Box) -> Iterator[tuple[ENode, int, float]]:
    """Operands leave a node's lower side, from left to right."""
    for node, left in box.places():
        for index, child in enumerate(node.children, 1):
            yield node, child, left + _width(node) * index / (len(node.children) + 1)


def _edges(box: _Box, boxes: dict[int, _Box]) -> Iterator[tuple[ENode, str]]:
    y = box.top + _PADDING + _NODE_HEIGHT
    for node, child, x in _ports(box):
        if target := boxes.get(child):
            end, top = target.middle, target.top
            bend = max(40, (top - y) / 2)
            # An edge that goes back up swings wide, so that it is not hidden by the boxes.
            swing = 0 if top > y else target.width / 2 + 70
            curve = f"C{x + swing:.0f} {y + bend:.0f} {end + swing:.0f} {top - bend:.0f} {end:.0f} {top:.0f}"
            yield node, f"M{x:.0f} {y:.0f}{curve}m-4 -6l4 6l4 -6"


def _box(box: _Box, named: Named, eclass: int, marked: Collection[str]) -> Iterator[str]:
    title = f"class {named.class_ids[eclass]} {named.types.get(eclass, '')}"
    yield (
        f'<rect x="{box.left:.0f}" y="{box.top:.0f}" width="{box.width:.0f}" '
        f'height="{_NODE_HEIGHT + 2 * _PADDING}" rx="9" fill="#f1f5f9" fill-opacity=".8" stroke="#64748b" '
        f'stroke-dasharray="4 3"><title>{_text(title)}</title></rect>'
    )
    for node, left in box.places():
        is_marked, top = node.data in marked, box.top + _PADDING
        yield (
            f'<g class="{"extracted" if is_marked else "node"}"><title>{_text(node.op)}, cost {node.cost:g}</title>'
            f'<rect x="{left:.0f}" y="{top:.0f}" width="{_width(node):.0f}" height="{_NODE_HEIGHT}" rx="5" '
            f'fill="{"#fed7aa" if is_marked else "white"}" {_stroke(is_marked)}/>'
            f'<text x="{left + _width(node) / 2:.0f}" y="{top + 18:.0f}" text-anchor="middle" fill="#0f172a">'
            f"{_text(_label(node))}</text></g>"
        )


def _stroke(is_marked: bool) -> str:
    return f'stroke="{_MARK}" stroke-width="2.2"' if is_marked else f'stroke="{_LINE}"'


def _label(node: ENode) -> str:
    return node.op if len(node.op) <= _MOST_LETTERS else node.op[: _MOST_LETTERS - 1] + "\u2026"


def _width(node: ENode) -> float:
    return max(32, len(_label(node)) * _LETTER + 14)


def _text(text: str) -> str:
    return escape("".join(char if char.isprintable() else "?" for char in text))
