"""Keep the indices of vector loads and stores as ramps, which the backend turns into dense accesses."""

from __future__ import annotations

from collections.abc import Sequence
from math import lcm
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Load, Node, Op
from ...ir.traversal import children, walk

_MOST_PHASES = 8
_MOST_STEPS = 8


def is_ramp(expr: Expr) -> bool:
    return isinstance(expr, Op) and expr.op == "ramp"


class ClampedRamp(NamedTuple):
    """Lane i is `clamp(start + i, first, last) + offset`: the index of a row that is read past its ends."""

    start: Expr
    first: Expr
    last: Expr
    offset: Expr


def steps_from_ramp(index: Expr) -> tuple[Op, list[tuple[str, Expr]]] | None:
    """A ramp of stride 1, and the few scalars that are then added to it or that bound it, if that is the index."""
    steps: list[tuple[str, Expr]] = []
    while isinstance(index, Op) and index.type.is_index and len(steps) <= _MOST_STEPS:
        if index.op == "ramp":
            return (index, steps[::-1]) if build.constant_of(index.args[1]) == 1 else None
        if index.op not in ("add", "sub", "min", "max"):
            break
        vector, uniform = index.args[::-1] if index.op != "sub" and _is_broadcast(index.args[0]) else index.args
        if not _is_broadcast(uniform):
            break
        steps.append((index.op, cast(Op, uniform).args[0]))
        index = vector
    return None


def _is_broadcast(expr: Expr) -> bool:
    return isinstance(expr, Op) and expr.op == "broadcast"


def clamped_ramp(index: Expr, lanes: range) -> ClampedRamp | None:
    """Some lanes of an index, in scalars."""
    if not (found := steps_from_ramp(index)):
        return None
    ramp, steps = found
    zero = offset = build.const(index.type.element, 0)
    start, last = (_scalar("add", ramp.args[0], build.const(zero.type, lane)) for lane in (lanes[0], lanes[-1]))
    first = start
    for name, scalar in steps:
        if name in ("add", "sub"):
            offset = _scalar(name, offset, scalar)
        else:
            first, last = (build.op(name, _scalar("add", end, offset), scalar) for end in (first, last))
            start, offset = _scalar("add", start, offset), zero
    return ClampedRamp(start, first, last, offset)


def apply_to_lanes(name: str, *args: Expr) -> Expr:
    """An operator on scalars and vectors. The result is a ramp, or a scalar, if it is linear in the lane."""
    vectors = [arg for arg in args if arg.type.is_vector]
    if name not in ("add", "sub", "mul", "div", "mod") or not all(map(is_ramp, vectors)):
        return build.op(name, *args)
    if not vectors:
        return _scalar(name, *args)
    zero = build.const(args[0].type.element, 0)
    (a, da), (b, db) = (cast(list[Expr], children(arg)) if is_ramp(arg) else (arg, zero) for arg in args)
    if name in ("add", "sub"):
        stride = _scalar(name, da, db)
    elif name == "mul" and len(vectors) == 1:
        stride = _scalar("mul", da, b) if args[0].type.is_vector else _scalar("mul", db, a)
    elif name != "mul" and db is zero and (steps := _whole_multiple(da, b)) is not None:
        stride = build.const(zero.type, steps) if name == "div" else zero
    else:
        return build.op(name, *args)
    base = _scalar(name, a, b)
    return base if stride is zero else build.ramp(base, stride, vectors[0].type.lanes)


def _whole_multiple(stride: Expr, divisor: Expr) -> int | None:
    if isinstance(stride, Const) and isinstance(divisor, Const) and divisor.value > 0:
        return None if stride.value % divisor.value else int(stride.value // divisor.value)
    return None


def _scalar(name: str, a: Expr, b: Expr) -> Expr:
    """The backend knows a dense or strided access by its constant stride, so constants are folded."""
    if not a.type.is_integer or name in ("div", "mod"):
        return build.op(name, a, b)
    x, y = build.constant_of(a), build.constant_of(b)
    if x is not None and y is not None:
        return Const(a.type, a.type.wrap(int({"add": x + y, "sub": x - y, "mul": x * y}[name])))
    neutral = int(name == "mul")
    return a if y == neutral else b if x == neutral and name != "sub" else build.op(name, a, b)


def interleaved(vectors: Sequence[Expr]) -> Expr:
    lanes = vectors[0].type.lanes
    return build.shuffle(vectors, [which * lanes + lane for lane in range(lanes) for which in range(len(vectors))])


def load_lanes(load: Load, index: Expr, predicate: Expr) -> Expr:
    """An index such as `x/2` is linear in the even lanes and in the odd ones, so two dense loads serve."""
    nodes = [cast(Expr, node) for node in walk(index, below=_vector_operands)]
    divisors = [build.constant_of(n.args[1]) for n in nodes if isinstance(n, Op) and n.op in ("div", "mod")]
    period, lanes = lcm(*(int(divisor or 0) for divisor in divisors)), index.type.lanes
    if predicate is TRUE and 1 < period <= min(_MOST_PHASES, lanes // 2) and lanes % period == 0:
        indices = [_every_nth_lane(nodes, phase, period) for phase in range(period)]
        if all(part is not None and (is_ramp(part) or not part.type.is_vector) for part in indices):
            loads = (build.load(load.type, load.name, cast(Expr, part)) for part in indices)
            return interleaved([build.broadcast(part, lanes // period) for part in loads])
    return build.load(load.type, load.name, index, predicate)


def _vector_operands(node: Node) -> tuple[Expr, ...]:
    return node.args if isinstance(node, Op) and node.op not in ("ramp", "broadcast") else ()


def _every_nth_lane(nodes: Sequence[Expr], phase: int, period: int) -> Expr | None:
    """Of the last of the nodes, each of which follows its operands."""
    picked: dict[Expr, Expr] = {}
    for node in nodes:
        if not isinstance(node, Op) or node.op in ("cast", "reinterpret"):
            return None
        if node.op == "broadcast":
            picked[node] = node.args[0]
        elif node.op == "ramp":
            base, stride = node.args
            skipped, step = (_scalar("mul", stride, build.const(stride.type, n)) for n in (phase, period))
            picked[node] = build.ramp(_scalar("add", base, skipped), step, node.type.lanes // period)
        else:
            picked[node] = apply_to_lanes(node.op, *(picked[arg] for arg in node.args))
    return picked[nodes[-1]]
