"""The Funcs whose storage would widen what is read, because of the coordinates that they give or use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import prod

from ...engine.direct import Bounds, Interval
from ...ir import build
from ...ir.definitions import Function, Pipeline
from ...ir.nodes import Call, Expr, Node, Op, Variable
from ...ir.traversal import count_nodes, walk
from ..accesses import Access, calls_in
from ..fixed_loads import read_in_coordinates

Values = dict[tuple[str, int], Interval]  # of the elements of stored Funcs, by name and index
_LARGEST_ADDRESS = 2000  # nodes, once inlined


def _leaves(exprs: Iterable[Expr]) -> list[Node]:
    """The calls and variables that values are made of, but for those that say where to read or what to select."""

    def operands(node: Node) -> Sequence[Node]:
        return node.args[node.op == "select" :] if isinstance(node, Op) else ()

    return [node for node in walk(*exprs, below=operands) if isinstance(node, Call | Variable)]


def _anywhere(function: Function, values: Values) -> Bounds:
    return Bounds({build.variable(var): (None, None) for var in function.vars}, values=values)


def _is_bounded(interval: Interval) -> bool:
    return interval.min is not None and interval.max is not None


def value_bounds(pipeline: Pipeline) -> Values:
    """As lowering finds them: each holds for all the points of its Func."""
    wanted, values = read_in_coordinates(pipeline), Values()
    for function in pipeline.functions:
        if function.name in wanted and not function.stages[1:]:
            bounds = _anywhere(function, values)
            values |= {(function.name, i): bounds.of(value) for i, value in enumerate(function.stages[0].values)}
    return values


def addresses(pipeline: Pipeline, values: Values) -> set[str]:
    """The Funcs that give coordinates, such as `x + flow[x, y]`, whose bounds are lost once they are stored."""
    functions = {function.name: function for function in pipeline.functions if (function.name, 0) in values}
    if_inlined, sizes, of_vars_alone = dict(values), dict[str, int](), set[str]()
    for name, function in functions.items():
        exprs, bounds = function.stages[0].values, Bounds({}, values=if_inlined)
        calls = [leaf.name for leaf in _leaves(exprs) if isinstance(leaf, Call)]
        gains = [i for i, e in enumerate(exprs) if not _is_bounded(values[name, i]) and _is_bounded(bounds.of(e))]
        size = count_nodes(*exprs) + sum(sizes.get(call, 0) for call in calls)
        is_alone = of_vars_alone.issuperset(calls)
        if (gains or is_alone) and size <= _LARGEST_ADDRESS and not function.schedule.compute_at:
            sizes[name] = size
            of_vars_alone.update([name] * is_alone)
            if_inlined |= {(name, i): bounds.of(Variable(exprs[i].type, f"{name}.{i}")) for i in gains}
    found, stored = set[str](), Bounds({}, values=values)
    for function in reversed(pipeline.functions) if sizes else ():
        for expr in (*_coordinates(function), *(function.stages[0].values if function.name in found else ())):
            called = {leaf.name for leaf in _leaves([expr]) if isinstance(leaf, Call) and leaf.name in sizes}
            found |= called if called and not _is_bounded(stored.of(expr)) else called & of_vars_alone
    return found


def _coordinates(function: Function) -> Iterator[Expr]:
    for stage in function.stages:
        yield from stage.args
        yield from (arg for call in calls_in(stage.expressions) for arg in call.args)


def skewed(functions: Iterable[Function], reads: Mapping[str, Sequence[Access]], values: Values) -> set[str]:
    """The Funcs that read an image, with no clamp on the way, at a coordinate that mixes their Vars.

    The corners of a box of their points then reach further into the image than its other points do.
    """
    # For each Func, the sets of its dimensions that go into one coordinate of an image.
    mixed: dict[str, set[frozenset[int]]] = {}
    for function in functions:
        name, bounds, own = function.name, _anywhere(function, values), set[frozenset[int]]()
        for read in (read for read in reads[name] if read.target != name):
            for together in mixed.get(read.target, ([d] for d in range(len(read.args)))):
                loose = (read.args[d] for d in together if not _is_bounded(bounds.of(read.args[d])))
                used = {leaf.name for leaf in _leaves(loose) if isinstance(leaf, Variable)}.intersection(function.vars)
                own.add(frozenset(map(function.vars.index, used)))
        mixed[name] = own - {frozenset()}
    return {name for name, own in mixed.items() if any(len(together) > 1 for together in own)}


def fills_a_box(reads: Sequence[Access]) -> bool:
    """Whether the reads of one definition, over a box of its variables, reach every corner of their hull."""
    axes = [set(column) for column in zip(*(read.args for read in reads), strict=True)]
    used = [{node for node in walk(*axis) if isinstance(node, Variable)} for axis in axes]
    are_apart = sum(map(len, used)) == len(set[Variable]().union(*used))
    is_whole = len({read.args for read in reads}) == prod(map(len, axes))
    return are_apart and is_whole and not any(read.limits for read in reads)
