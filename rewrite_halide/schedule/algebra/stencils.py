"""Sums, minima and maxima that are written out, put in rows. Rows that are shifts of each other are then one Func.

An e-graph can't hold all the orders of 25 terms. So, like the linear form, this picks one order: by offset, with each
row's common factor taken out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache, partial, reduce
from math import gcd, isclose, isfinite
from typing import NamedTuple, cast

from ...engine.binders import linear, tidied, use_of
from ...engine.direct.constants import value_of
from ...engine.saturation import Rulebook
from ...ir import build
from ...ir.nodes import TRUE, Call, Const, Expr, Node, Op, Variable
from ...ir.traversal import children, replace, walk, with_children
from ...ir.types import Type
from ...rules.language import is_constant_wildcard
from .knowledge import Knowledge

LEAST_TAPS = 6
_EQUAL_ROWS = "(equal rows)"
_LEAST_RUN = 5  # taps of one weight in a line, which become a reduction
_ROUNDINGS = 4  # by which the weights of two rows of floats may differ: each was rounded, and is then divided


class _Tap(NamedTuple):
    offsets: tuple[int, ...]
    weight: float
    term: Expr
    kind: object = None  # taps of one kind are shifts of each other


def _operands(node: Node) -> Sequence[Node]:
    return () if type(node) is Call else children(node)


def _kind_of(node: Node) -> str | None:
    return {"add": "add", "sub": "add", "min": "min", "max": "max"}.get(node.op) if type(node) is Op else None


class Stencils:
    def __init__(self, scope: Knowledge, book: Rulebook) -> None:
        self._scope, self._book = scope, book
        self.rows: list[list[Expr]] = []  # of each stencil
        self.laws: dict[Expr, frozenset[str]] = {}  # for each stencil as it now is
        self.parts: set[Expr] = set()  # the other terms that the program did not have

    def arranged(self, term: Expr) -> Expr:
        nodes = list(walk(term, below=_operands))
        if sum(type(node) is Call for node in nodes) < LEAST_TAPS:
            return term
        tops = {term, *(part for node in nodes for part in _operands(node) if _kind_of(part) != _kind_of(node))}
        done: dict[Node, Node] = {}
        for node in nodes:
            new = with_children(node, [done[part] for part in children(node)]) if _operands(node) else node
            if (
                node in tops
                and _kind_of(node)
                and self._scope.regroups(cast(Op, node).type)
                and self._scope.reads(node)
            ):
                new = self._stencil(cast(Op, new))
            done[node] = new
        return cast(Expr, done[term])

    def _stencil(self, whole: Op) -> Expr:
        operator, weights = cast(str, _kind_of(whole)), _weights(whole)
        if len(weights) < LEAST_TAPS or not all(map(isfinite, weights.values())):
            return whole
        is_weighted = any(abs(weight) != 1 for weight in weights.values())
        if not (law := _factoring_law(self._book, whole.type) if is_weighted else _EQUAL_ROWS):
            return whole
        families: dict[tuple[object, ...], list[_Tap]] = defaultdict(list)
        for term, weight in weights.items():
            use = use_of(term, self._scope)
            forms = list(map(linear, use.args))
            key = use.pivots, use.shape, *(frozenset(form.multiples.items()) for form in forms)
            families[key].append(_Tap(tuple(form.constant for form in forms), weight, term))
        found, parts = self._changes(), []
        for (pivots, *_), taps in families.items():
            is_grid = len({tap.offsets for tap in taps}) == len(taps) >= LEAST_TAPS
            parts += [self._grid(taps, operator, cast("tuple[Variable, ...]", pivots))] if is_grid else taps
        if self._changes() == found:
            return whole
        result = _joined(parts, operator)
        self.parts.update(
            cast(Expr, node) for node in walk(result, below=lambda n: () if n in weights else _operands(n))
        )
        self.parts -= {result, *weights}
        self.laws[result] = frozenset([law])
        return result

    def _changes(self) -> tuple[int, int]:
        return len(self.rows), len(self._scope.ranges)

    def _grid(self, taps: list[_Tap], operator: str, pivots: tuple[Variable, ...]) -> _Tap:
        """As one tap, whose kind is the same for every shift and multiple of it."""
        taps, type_ = sorted(taps, key=lambda tap: tap.offsets), taps[0].term.type
        origin = taps[0].offsets
        if type_.is_float:
            scale = max(
                (tap.weight for tap in taps), key=lambda weight: build.constant_of(build.const(type_, abs(weight))) or 0
            )
            taps = [tap._replace(weight=tap.weight / scale) for tap in taps]
        else:
            scale = gcd(*(int(tap.weight) for tap in taps)) * (1 if taps[0].weight > 0 else -1)
            taps = [tap._replace(weight=tap.weight // scale) for tap in taps]
        layout = tuple(tuple(a - b for a, b in zip(tap.offsets, origin, strict=True)) for tap in taps)
        kind = layout, [tap.weight for tap in taps]
        axes = [d for d in range(len(origin)) if any(offsets[d] for offsets in layout)]
        if not axes:
            return _Tap(origin, scale, taps[0].term, kind)
        # The rows run across the vectors, so that one line of them is all that need be stored.
        axis = max(axes, key=lambda d: pivots[d] is self._scope.dense)
        if axes[1:]:
            taps = self._rows(taps, axis, operator, pivots)
        return _Tap(origin, scale, self._line(taps, axis, operator, pivots[axis]), kind)

    def _rows(self, taps: list[_Tap], axis: int, operator: str, pivots: tuple[Variable, ...]) -> list[_Tap]:
        by_offset: dict[int, list[_Tap]] = defaultdict(list)
        for tap in sorted(taps, key=lambda tap: tap.offsets[axis]):
            by_offset[tap.offsets[axis]].append(tap)
        rows: list[_Tap] = []
        for own in by_offset.values():
            row = self._grid(own, operator, pivots)
            if twin := next((each for each in rows if _are_alike(each, row)), None):
                gaps = zip(pivots, row.offsets, twin.offsets, strict=True)
                moved = tidied(twin.term, {pivot: build.add(pivot, new - old) for pivot, new, old in gaps})
                row = row._replace(term=moved, kind=twin.kind)
            rows.append(row)
        if len({id(row.kind) for row in rows}) < len(rows):
            self.rows.append([row.term for row in rows])
        return rows

    def _line(self, taps: list[_Tap], axis: int, operator: str, pivot: Variable) -> Expr:
        first, stride = taps[0], taps[1].offsets[axis] - taps[0].offsets[axis]
        is_run = len(taps) >= _LEAST_RUN and all(
            tap.offsets == tuple(n + place * stride * (d == axis) for d, n in enumerate(first.offsets))
            and (tap.weight, id(tap.kind)) == (first.weight, id(first.kind))
            for place, tap in enumerate(taps)
        )
        if not is_run:
            return _joined(taps, operator)
        ends = build.i32(0), build.i32(len(taps))
        variable = self._scope.binder(*ends)
        body = tidied(first.term, {pivot: build.add(pivot, build.mul(variable, stride))})
        return _joined([first._replace(term=build.reduction(operator, variable.name, *ends, body))], operator)


@lru_cache(maxsize=64)
def _factoring_law(book: Rulebook, type_: Type) -> str | None:
    """The name of one that takes a constant factor out of a sum of two terms."""
    x, y, c = (build.variable(name, type_) for name in ("x", "y", "c0"))
    wanted = build.add(build.mul(x, c), build.mul(y, c)), build.mul(build.add(x, y), c), TRUE
    for rule in book.running:
        for law in book.instances(rule, type_) if "add" in rule.roots and type_ in rule.types else ():
            wildcards = sorted((node for node in walk(law.lhs) if type(node) is Variable), key=is_constant_wildcard)
            names = dict(zip(wildcards, (x, y, c), strict=False))
            if (replace(law.lhs, names), replace(law.rhs, names), law.guard) == wanted:
                return rule.name
    return None


def _are_alike(first: _Tap, second: _Tap) -> bool:
    (layout, weights), (other_layout, others) = cast("list[tuple[object, list[float]]]", [first.kind, second.kind])
    type_ = first.term.type
    if layout != other_layout or not type_.is_float:
        return (layout, weights) == (other_layout, others)
    return all(map(partial(isclose, rel_tol=_ROUNDINGS * 2.0 ** (-24 if type_.bits == 32 else -53)), weights, others))


def _weights(whole: Op) -> dict[Expr, float]:
    """Of the terms of a sum. A difference of floats, or a multiple of their sum, stays whole, or it might cancel."""
    operator, type_ = _kind_of(whole), whole.type
    spine = set(walk(whole, below=lambda node: children(node)[:1] if _kind_of(node) == operator else ()))

    def shares(node: Node) -> list[tuple[Expr, float]]:
        if type(node) is not Op or (type_.is_float and node.op == "sub" and node not in spine):
            return []
        if _kind_of(node) == operator:
            return [(node.args[0], 1), (node.args[1], -1 if node.op == "sub" else 1)]
        for term, other in (node.args, node.args[::-1]) if operator == "add" and node.op in ("mul", "div") else ():
            factor = value_of(other, {})
            if factor is None or (type_.is_float and _kind_of(term) == "add"):
                continue
            if node.op == "mul":
                return [(term, factor.value)]
            if type_.is_float and other is node.args[1] and factor.value:
                return [(term, 1 / factor.value)]
        return []

    nodes = list(walk(whole, below=lambda node: [term for term, _ in shares(node)]))
    weights: dict[Node, float] = defaultdict(int, {whole: 1})
    for node in reversed(nodes):
        for term, share in shares(node):
            weights[term] += weights[node] * share
    half = 1 << type_.bits - 1
    found = {cast(Expr, node): weights[node] if operator == "add" else 1 for node in nodes if not shares(node)}
    found = found if type_.is_float else {term: (weight + half) % (2 * half) - half for term, weight in found.items()}
    nothing = build.identity(cast(str, operator), type_)
    return {term: weight for term, weight in found.items() if weight and term is not nothing}


def _joined(taps: Sequence[_Tap], operator: str) -> Expr:
    """With one product for each size of weight."""
    type_ = taps[0].term.type
    if operator != "add":
        return reduce(partial(build.op, operator), [tap.term for tap in taps])

    def total(signed: Sequence[tuple[bool, Expr]]) -> tuple[bool, Expr]:
        (sign, result), *rest = sorted(signed, key=lambda each: not each[0])
        for other, term in rest:
            result = build.op("add" if other == sign else "sub", result, term)
        return sign, result

    by_size: dict[Expr, list[tuple[bool, Expr]]] = defaultdict(list)
    for tap in taps:
        size = build.const(type_, abs(tap.weight)) if type_.is_float else Const(type_, type_.wrap(abs(int(tap.weight))))
        by_size[size].append((tap.weight > 0, tap.term))
    sums = ((size, *total(signed)) for size, signed in by_size.items())
    is_positive, result = total([(s, t if build.constant_of(size) == 1 else build.mul(t, size)) for size, s, t in sums])
    return result if is_positive else build.sub(0, result)
