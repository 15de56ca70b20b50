"""Varying attributes: what is linear in a shader's pixel coordinates leaves its kernel."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from ...engine import Engine
from ...engine.direct import constant, plus
from ...engine.queries import FOR_REWRITING, Layers, Orders, Plane, find_orders
from ...ir import build
from ...ir import nodes as ir
from ...ir.contents import statements
from ...ir.names import as_typed
from ...ir.nodes import Call, Const, Expr, Node, Op, Stmt, Variable
from ...ir.printer import to_infix
from ...ir.traversal import (
    children,
    fold,
    free_variables,
    inline_lets,
    replace,
    substitute,
    transform,
    walk,
    with_children,
)
from ...ir.types import F32, I32, I64, Type
from ...schedule.accesses import calls_in
from .pixels import Shader, shaders_in
from .vertices import FIRST_SLOT, LARGEST_SNAPPED, Method, Rasteriser, Varying, value_at

MOST_ATTRIBUTES = 62
_MOST_NODES = 2000  # that are expanded as polynomials


@dataclasses.dataclass(frozen=True)
class Attribute:
    """An expression that a shader's kernel no longer computes. `slot` is its column in the vertex buffer."""

    func: str
    slot: int
    expression: str
    type: str
    method: Method

    def __str__(self) -> str:
        return f"{self.func}[{self.slot}] = {self.expression}  ({self.type}, {self.method})"


class Shaded(NamedTuple):
    body: Stmt
    attributes: tuple[Attribute, ...]
    lets: frozenset[str]  # that must not be inlined


class _Candidate(NamedTuple):
    variable: Variable
    plane: Plane
    spellings: list[Expr]


def build_shaders(root: Stmt, engine: Engine) -> Shaded:
    """Before storage is flattened, while coordinates can still be told apart."""
    built: dict[Stmt, Stmt] = {}
    attributes: list[Attribute] = []
    lets: set[str] = set()
    for loop, shader in shaders_in(root).items():
        body, chosen = _with_attributes(shader, engine)
        methods = _methods(shader, chosen, engine)
        rasteriser = Rasteriser(shader, [Varying(each.variable, each.plane, methods[each.variable]) for each in chosen])
        built[loop] = rasteriser.statement(body)
        lets |= rasteriser.names
        attributes += [
            _described(shader, slot, each, methods[each.variable]) for slot, each in enumerate(chosen, FIRST_SLOT)
        ]
    return Shaded(replace(root, built) if built else root, tuple(attributes), frozenset(lets))


def _with_attributes(shader: Shader, engine: Engine) -> tuple[Stmt, list[_Candidate]]:
    """The body with variables for its attributes, and those attributes, the most costly first."""
    body, pixel = inline_lets(shader.body), (shader.x.coordinate, shader.y.coordinate)
    roots = _roots(body)
    orders = find_orders(engine, _short_parts(roots), pixel, _unsteady(body))
    spellings: dict[tuple[Type, Plane], list[Expr]] = {}
    for expr in _maximal_linear(roots, orders):
        if expr not in pixel:  # a work-item knows those
            spellings.setdefault((expr.type, orders.planes[expr]), []).append(expr)
    if not spellings:
        return body, []
    candidates = [
        _Candidate(build.variable(f"{shader.stage}.candidate{number}", type_), plane, exprs)
        for number, ((type_, plane), exprs) in enumerate(spellings.items())
    ]
    # Every use changes, or floor(u) and u - floor(u) could be rounded to opposite sides of a whole number.
    standing_in: dict[Node, Node] = {expr: each.variable for each in candidates for expr in each.spellings}
    body = engine.simplify(_replaced(body, standing_in))
    used = free_variables(body)
    ranked = sorted((each for each in candidates if each.variable in used), key=lambda each: -_cost(each, engine))
    chosen = [
        each._replace(variable=build.variable(f"{shader.stage}.varying{slot}", each.variable.type))
        for slot, each in enumerate(ranked[:MOST_ATTRIBUTES], FIRST_SLOT)
    ]
    values: list[Expr] = [each.variable for each in chosen]
    values += [each.spellings[0] for each in ranked[MOST_ATTRIBUTES:]]
    return substitute(body, {each.variable.name: value for each, value in zip(ranked, values, strict=True)}), chosen


def _replaced(body: Stmt, standing_in: dict[Node, Node]) -> Stmt:
    """But for extents, whose ends would no longer cancel."""
    done = standing_in | {node: node for node in walk(body) if _is_strict(node)}
    for stmt in statements(body):
        new = with_children(stmt, [fold(child, with_children, done) for child in children(stmt)])
        if isinstance(new, ir.For):
            new = dataclasses.replace(new, extent=cast(ir.For, stmt).extent)
        elif isinstance(new, ir.Realize):
            new = dataclasses.replace(new, extents=cast(ir.Realize, stmt).extents)
        done[stmt] = new
    return cast(Stmt, done[body])


def _is_strict(node: Node) -> bool:
    return isinstance(node, Op) and node.op == "strict_float"


def _roots(body: Stmt) -> list[Expr]:
    """The stored values, and the coordinates of the other loads."""
    roots: list[Expr] = []
    for stmt in statements(body):
        if isinstance(stmt, ir.Provide):
            roots += stmt.values
            roots += [arg for call in calls_in(stmt.args) for arg in call.args]
        elif isinstance(stmt, ir.IfThenElse):
            roots += [arg for call in calls_in([stmt.condition]) for arg in call.args]
    return roots


def _short_parts(roots: Sequence[Expr]) -> list[Expr]:
    """The roots, unless they are very long. Then their largest parts that are not, as far as the budget goes."""
    layers = Layers(roots, FOR_REWRITING, as_variables=False)
    parts = walk(*roots, below=lambda node: () if layers.top(node) is node else children(node))
    short = {cast(Expr, part): set(walk(part)) for part in parts if layers.top(part) is part}
    if short.keys() >= set(roots):
        return list(roots)
    taken, nodes = [], set[Node]()
    for part in sorted(short, key=lambda part: -len(short[part])):
        if len(nodes) < _MOST_NODES:
            taken.append(part)
            nodes |= short[part]
    return taken


def _unsteady(body: Stmt) -> set[Node]:
    """The inner loops' counters, and the loads but those that each pixel does, of memory that none changes."""

    def unconditional(node: Node) -> Sequence[Node]:
        may_skip = isinstance(node, ir.IfThenElse) or (isinstance(node, ir.For) and (constant(node.extent) or 0) < 1)
        return [child for child in children(node) if not (may_skip and isinstance(child, Stmt))]

    inside = list(statements(body))
    written = {stmt.name for stmt in inside if isinstance(stmt, ir.Provide | ir.Realize)}
    steady = {node for node in walk(body, below=unconditional) if isinstance(node, Call) and node.name not in written}
    bound = {stmt.name for stmt in inside if isinstance(stmt, ir.For | ir.LetStmt)}
    return {
        node
        for node in walk(body)
        if (isinstance(node, Variable) and node.name in bound) or (isinstance(node, Call) and node not in steady)
    }


def _maximal_linear(roots: Sequence[Expr], orders: Orders) -> Iterator[Expr]:
    def is_candidate(node: Node) -> bool:
        """The buffer is too coarse for a float64."""
        return node in orders.planes and cast(Expr, node).type in (I32, I64, F32)

    def below(node: Node) -> Sequence[Node]:
        return () if is_candidate(node) or node in orders.constant or _is_strict(node) else children(node)

    return cast(Iterator[Expr], filter(is_candidate, walk(*roots, below=below)))


def _cost(candidate: _Candidate, engine: Engine) -> float:
    operations = (node for node in walk(*candidate.spellings) if isinstance(node, Op))
    return sum(engine.costs.cost(node.op, isinstance(node.args[-1], Const)) for node in operations)


def _methods(shader: Shader, chosen: Sequence[_Candidate], engine: Engine) -> dict[Variable, Method]:
    """The corners lie outside the pixels, so the bounds are taken over one more pixel on each side."""
    integers = [each for each in chosen if not each.variable.type.is_float]
    x, y = axes = shader.x, shader.y
    around = build.all_of(
        side
        for axis in axes
        for side in (
            build.le(plus(axis.min, -1), axis.coordinate),
            build.le(axis.coordinate, plus(axis.min, axis.extent)),
        )
    )
    values = [value_at(each.plane, x.coordinate, y.coordinate) for each in integers]
    methods = dict.fromkeys((each.variable for each in chosen), Method.INTERPOLATED)
    for each, ends in zip(integers, engine.constant_bounds(values, around) if values else (), strict=True):
        is_small = all(end is not None and abs(end) <= LARGEST_SNAPPED for end in ends)
        methods[each.variable] = Method.SNAPPED if is_small else Method.STEPPED
    return methods


def _described(shader: Shader, slot: int, candidate: _Candidate, method: Method) -> Attribute:
    def as_written(node: Node) -> Node:
        """`f.s0.x` was `x`."""
        return Variable(node.type, re.sub(r".*\.s\d+\.", "", node.name)) if isinstance(node, Variable) else node

    text = as_typed(to_infix(transform(candidate.spellings[0], as_written)))
    return Attribute(as_typed(shader.stage.partition(".")[0]), slot, text, str(candidate.variable.type), method)
