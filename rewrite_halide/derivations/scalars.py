"""Terms with vectors, loads and instructions, as the scalar terms that the checker takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import cast

from ..engine.saturation import Equality
from ..ir import build
from ..ir.instructions import without_instructions
from ..ir.nodes import Call, Const, Expr, Load, Node, Op, Shuffle, Variable
from ..ir.traversal import children, fold, inline_lets, walk, with_children


def lane_by_lane(equality: Equality) -> Iterator[Equality]:
    memo: dict[Node, list[Expr]] = {}

    def lanes(expr: Expr) -> list[Expr]:
        return fold(without_instructions(inline_lets(expr)), _lanes, memo)

    before, after, assumed = lanes(equality.before), lanes(equality.after), lanes(equality.assumption)
    given = tuple(lane for expr in equality.given for lane in lanes(expr))
    for lane, pair in enumerate(zip(before, after, strict=True)):
        assumption = assumed[lane] if len(assumed) == len(before) else build.all_of(assumed)
        yield Equality(*pair, assumption, given, equality.fast_math)


def _lanes(node: Node, parts: list[list[Expr]]) -> list[Expr]:
    type_, count = cast(Expr, node).type.element, cast(Expr, node).type.lanes
    across = [[part[lane % len(part)] for part in parts] for lane in range(count)]
    match node:
        case Variable() if count > 1:
            return [Variable(type_, f"{node.name}.lane{lane}") for lane in range(count)]
        case Op(op="broadcast"):
            return parts[0] * count
        case Op(op="ramp"):
            steps = (Const(type_, float(lane) if type_.is_float else type_.wrap(lane)) for lane in range(count))
            return [build.add(parts[0][0], build.mul(step, parts[1][0])) for step in steps]
        case Op():
            return [Op(type_, node.op, tuple(operands)) for operands in across]
        case Shuffle():
            joined = [lane for part in parts for lane in part]
            return [joined[index] for index in node.indices]
        case Load():
            loads = [(build.load(type_, node.name, index), predicate) for index, predicate in across]
            return [load if build.constant_of(is_on) else build.select(is_on, load, 0) for load, is_on in loads]
        case Call():
            return [Call(type_, node.name, tuple(args), node.kind, node.value_index) for args in across]
    return [with_children(cast(Expr, node), across[0])]


class Unknowns:
    """Numbered variables for all in some scalar terms that is no operator, so that like claims become one.

    The terms in `hidden` become variables too. With `is_exact`, two reads of one place have one value.
    """

    def __init__(self, exprs: Sequence[Expr], *, hidden: Collection[Node] = (), is_exact: bool = False) -> None:
        self.leaves: dict[Expr, Expr] = {}  # what each became
        self._reads: dict[object, list[tuple[Sequence[Expr], Expr]]] = defaultdict(list)

        def below(node: Node) -> tuple[Node, ...]:
            is_open = isinstance(node, Op) or (is_exact and isinstance(node, Load | Call))
            return children(node) if is_open and node not in hidden else ()

        done: dict[Node, Expr] = {}
        self.is_exact = is_exact
        for node in cast(Iterator[Expr], walk(*exprs, below=below)):
            parts = [done[part] for part in below(node)]
            if isinstance(node, Const) or (isinstance(node, Op) and parts):
                done[node] = with_children(node, parts)
                continue
            done[node] = Variable(node.type, f"v{len(self.leaves)}")
            if is_exact and isinstance(node, Load | Call):
                done[node] = self._read(node, parts, done[node])
            self.is_exact &= isinstance(node, Variable | Load | Call)
            self.leaves[node] = done[node]
        self.exprs = [done[expr] for expr in exprs]

    def _read(self, node: Load | Call, place: Sequence[Expr], value: Expr) -> Expr:
        earlier = self._reads[node.name, node.type, getattr(node, "value_index", 0), *(part.type for part in place)]
        found = value
        for other_place, other in reversed(earlier):
            found = build.select(build.all_of(map(build.eq, place, other_place)), other, found)
        earlier.append((place, value))
        return found
