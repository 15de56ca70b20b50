"""Coordinates as sums of multiples, so that a shift of one is seen however it is spelled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import Call, Const, Expr, Load, Node, Op, Reduce, Variable
from ...ir.operators import TAGS
from ...ir.traversal import children, fold, walk, with_children
from ...ir.types import I32
from ..direct.constants import computed

# A device may round the other operators of floats otherwise than the interpreter does.
_EXACT = ("add", "sub", "mul", "div", "cast")


class Linear(NamedTuple):
    multiples: Mapping[Expr, int]
    constant: int = 0

    def plus(self, other: Linear, times: int = 1) -> Linear:
        multiples = dict(self.multiples)
        for atom, count in other.multiples.items():
            multiples[atom] = multiples.get(atom, 0) + times * count
        return Linear({atom: n for atom, n in multiples.items() if n}, self.constant + times * other.constant)


ZERO = Linear({})


def _addends(node: Node) -> Sequence[Expr]:
    if type(node) is not Op or node.type is not I32:
        return ()
    is_scaled = node.op == "mul" and any(type(arg) is Const for arg in node.args)
    return node.args if is_scaled or node.op in ("add", "sub") else ()


@lru_cache(maxsize=4096)
def linear(expr: Expr) -> Linear:
    """Of an int32 term."""
    forms: dict[Node, Linear] = {}
    for node in walk(expr, below=_addends):
        if type(node) is Const:
            forms[node] = Linear({}, int(node.value))
        elif parts := _addends(node):
            first, second = forms[parts[0]], forms[parts[1]]
            if (name := cast(Op, node).op) == "mul":
                forms[node] = (
                    ZERO.plus(second, first.constant) if second.multiples else ZERO.plus(first, second.constant)
                )
            else:
                forms[node] = first.plus(second, 1 if name == "add" else -1)
        else:
            forms[node] = Linear({cast(Expr, node): 1})
    return forms[expr]


def written(form: Linear) -> Expr:
    """With what is added before what is subtracted, and variables by name. Numbers wrap, as the sum may on its way."""

    def number(value: int) -> Expr:
        return Const(I32, I32.wrap(value))

    def order(atom: Expr) -> tuple[bool, bool, str]:
        return form.multiples[atom] < 0, type(atom) is not Variable, getattr(atom, "name", "")

    total, constant = None, form.constant
    for atom in sorted(form.multiples, key=order):
        count = form.multiples[atom]
        part = atom if abs(count) == 1 else build.mul(atom, number(abs(count)))
        if total is None and count < 0:
            total, constant = number(constant), 0
        total = part if total is None else build.op("add" if count > 0 else "sub", total, part)
    if total is None:
        return number(constant)
    return build.op("add" if constant > 0 else "sub", total, number(abs(constant))) if constant else total


@lru_cache(maxsize=4096)
def _respelled(coordinate: Expr) -> Expr:
    return written(linear(coordinate))


def reads(term: Node, memo: dict[Node, bool]) -> bool:
    """Whether it holds data. An int32 term that does not is a coordinate."""
    if term in memo:
        return memo[term]
    return fold(term, lambda node, below: any(below) or type(node) in (Call, Load, Reduce), memo)


def tidied(term: Expr, values: Mapping[Expr, Expr] = {}) -> Expr:
    """With values for some free variables, constants folded, and each coordinate in its one spelling."""
    holds_data: dict[Node, bool] = {}

    def combine(node: Node, new: list[Node]) -> Node:
        if type(node) is Reduce and (hidden := build.variable(node.name)) in values:
            new[-1] = tidied(
                node.body, {variable: value for variable, value in values.items() if variable is not hidden}
            )
        node = with_children(node, new)
        if type(node) is not Op:
            return node
        if (node.op in _EXACT or not (node.type.is_float or node.op in TAGS)) and all(
            type(arg) is Const for arg in new
        ):
            return computed(node.op, node.type, cast("list[Const]", new)) or node
        return _respelled(node) if _addends(node) and not reads(node, holds_data) else node

    return cast(Expr, fold(term, combine, cast("dict[Node, Node]", dict(values))))


def with_binders_named(term: Expr, stem: str) -> Expr:
    """Tidied, with each reduction's variable named for how many lie inside it. So names make no difference."""
    heights: dict[Node, int] = {}

    def height(node: Node) -> int:
        return fold(node, lambda each, below: max(below, default=0) + (type(each) is Reduce), heights)

    def combine(node: Node, new: list[Node]) -> Node:
        node = with_children(node, new)
        if type(node) is not Reduce or node.name == (name := f"{stem}{height(node.body)}"):
            return node
        start, extent, body = cast("tuple[Expr, ...]", children(node))
        renamed = tidied(body, {build.variable(node.name): build.variable(name)})
        return Reduce(node.type, node.op, name, start, extent, renamed)

    return cast(Expr, fold(tidied(term), combine))
