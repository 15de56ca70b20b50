"""What follows from the meaning of a reduction alone, and reductions as the scalar engine sees them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import count
from typing import cast

from ...interpreter import evaluate_each
from ...ir import build
from ...ir.errors import HalideError
from ...ir.nodes import Call, Const, Expr, Load, Node, Reduce, Variable
from ...ir.traversal import children, fold, free_variables, replace, substitute, transform, walk, with_children


def has_reductions(*exprs: Expr) -> bool:
    return any(type(node) is Reduce for node in walk(*exprs))


def outermost(*exprs: Expr) -> list[Reduce]:
    nodes = walk(*exprs, below=lambda node: () if type(node) is Reduce else children(node))
    return [node for node in nodes if type(node) is Reduce]


def names_in(*exprs: Expr) -> set[str]:
    """Those of the free variables."""
    return {variable.name for expr in exprs for variable in free_variables(expr)}


def unused(name: str, taken: Collection[str]) -> str:
    candidates = (f"{name}{number or ''}" for number in count())
    return next(each for each in candidates if each not in taken)


def renamed(reduction: Reduce, name: str) -> Reduce:
    """The name is not free in the body, unless it is the variable's own."""
    body = substitute(reduction.body, {reduction.name: build.variable(name)})
    return build.reduction(reduction.op, name, reduction.min, reduction.extent, body)


def in_range(reduction: Reduce) -> Expr:
    variable = build.variable(reduction.name)
    return build.and_(build.le(reduction.min, variable), build.lt(variable, build.add(reduction.min, reduction.extent)))


def body_at(reduction: Reduce, step: Expr | int) -> Expr:
    place = reduction.min if isinstance(step, int) and not step else build.add(reduction.min, step)
    return substitute(reduction.body, {reduction.name: place})


def written_out(reduction: Reduce, steps: int) -> Expr:
    values = (body_at(reduction, step) for step in range(steps))
    start = build.identity(reduction.op, reduction.type)
    return reduce(lambda total, value: build.op(reduction.op, total, value), values, start)


def unrolled(expr: Expr, most: int) -> Expr:
    """With each reduction of a constant extent written out, where that takes at most so many innermost bodies."""

    def combine(node: Node, below: list[tuple[Node, int]]) -> tuple[Node, int]:
        node, bodies = with_children(node, [part for part, _ in below]), max((n for _, n in below), default=1)
        if type(node) is Reduce and type(node.extent) is Const and (total := int(node.extent.value) * bodies) <= most:
            return written_out(node, int(node.extent.value)), max(total, 1)
        return node, bodies

    return cast(Expr, fold(expr, combine)[0])


def value_of(reduction: Reduce) -> Expr | None:
    """None unless it is a constant that the interpreter finds, with no overflow."""
    if free_variables(reduction) or any(type(node) in (Load, Call) for node in walk(reduction)):
        return None
    try:
        value, overflowed = evaluate_each(reduction)
    except HalideError:  # it has too many steps
        return None
    return None if overflowed else build.const(reduction.type, value.item())


class Atoms:
    """A variable for each outermost reduction. Those that differ only in the names that they bind share one."""

    def __init__(self, exprs: Iterable[Expr]) -> None:
        self._exprs = list(exprs)
        taken = {node.name for node in walk(*self._exprs) if isinstance(node, Variable | Reduce)}
        self._stem = next(stem for stem in _stems() if not any(name.startswith(stem) for name in taken))
        by_form: dict[Expr, Variable] = {}
        self._variables: dict[Reduce, Variable] = {}
        self._reductions: dict[Variable, Reduce] = {}
        for reduction in outermost(*self._exprs):
            new = Variable(reduction.type, f"{self._stem}{len(by_form)}")
            self._variables[reduction] = variable = by_form.setdefault(self._nameless(reduction), new)
            self._reductions.setdefault(variable, reduction)

    @property
    def distinct(self) -> list[Reduce]:
        return list(self._reductions.values())

    def hidden(self) -> list[Expr]:
        return [replace(expr, self._variables) for expr in self._exprs]

    def shown(self, expr: Expr) -> Expr:
        return replace(expr, self._reductions)

    def _nameless(self, reduction: Reduce) -> Expr:
        def by_height(node: Node) -> Node:
            if type(node) is not Reduce:
                return node
            height = fold(node, lambda each, below: max(below, default=0) + (type(each) is Reduce), dict[Node, int]())
            return renamed(node, f"{self._stem}bound{height}")

        return cast(Expr, transform(reduction, by_height))


def _stems() -> Iterator[str]:
    return (f"reduction{'_' * length}" for length in count(1))
