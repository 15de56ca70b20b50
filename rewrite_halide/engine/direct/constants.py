"""Operators on constants, by the interpreter."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import cast

from ...interpreter import ON_WHOLE_NUMBERS, evaluate_each
from ...ir.nodes import Const, Expr, Node, Op, Variable
from ...ir.traversal import fold, walk
from ...ir.types import Type
from ...rules.language import is_fold
from .matching import Binding

_EXACT = frozenset(name for name in ON_WHOLE_NUMBERS if name != "bitwise_not" and not name.startswith("shift"))


def computed(name: str, type_: Type, operands: Sequence[Const]) -> Const | None:
    """None if it overflows."""
    if name not in _EXACT or operands[-1].type.is_float:
        return _interpreted(Op(type_, name, tuple(operands)))
    value = int(ON_WHOLE_NUMBERS[name](*[operand.value for operand in operands]))
    return None if type_.is_index and type_.wrap(value) != value else Const(type_, type_.wrap(value))


@lru_cache(maxsize=4096)
def _interpreted(node: Op) -> Const | None:
    value, overflows = evaluate_each(node)
    return None if overflows else Const(node.type, value.item() if node.type.is_float else int(value.item()))


def value_of(pattern: Expr, binding: Binding) -> Const | None:
    """The constant that a fold or a guard computes. None if it overflows, or is not of constants alone."""
    if isinstance(pattern, Const | Variable):
        term = pattern if isinstance(pattern, Const) else binding.get(pattern)
        return term if isinstance(term, Const) else None
    terms = tuple([binding.get(wildcard) for wildcard in _wildcards(pattern)])
    return _value_at(pattern, terms) if all(type(term) is Const for term in terms) else None


@lru_cache(maxsize=4096)
def _wildcards(pattern: Expr) -> tuple[Variable, ...]:
    return tuple(node for node in walk(pattern) if isinstance(node, Variable))


@lru_cache(maxsize=16384)
def _value_at(pattern: Expr, constants: tuple[Const, ...]) -> Const | None:
    def combine(node: Node, operands: list[Const | None]) -> Const | None:
        if isinstance(node, Const) or None in operands:
            return node if isinstance(node, Const) else None
        if isinstance(node, Op):
            return computed(node.op, node.type, cast("list[Const]", operands))
        return operands[0] if is_fold(node) else None

    known: dict[Node, Const | None] = dict(zip(_wildcards(pattern), constants, strict=True))
    return fold(pattern, combine, known)
