"""A pattern without its types, as a list of symbols with each operator before its operands."""

from __future__ import annotations

from typing import cast

from ...ir.nodes import Const, Expr, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.text.terms import NUMBER, VARIABLE, Term
from .model import CONSTANT_WILDCARD, Skeleton, Symbol, Wildcard
from .words import BROADCAST, RAMP, SLICE, counts_in

# What matches the start of a skeleton may match all of it, so a long one is cut.
_MOST_SYMBOLS = 48
MIRROR_IMAGES = {"gt": "lt", "ge": "le"}
# These are the same operator at every type.
_PLAIN = (
    "add",
    "sub",
    "mul",
    "div",
    "mod",
    "min",
    "max",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
    "and",
    "or",
    "not",
    "select",
    "shift_left",
    "shift_right",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_not",
)
_ON_TRUTHS = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_not": "not"}
_FORMS = {RAMP: "ramp", BROADCAST: "broadcast", SLICE: "shuffle"}
_EXACT = 1 << 24  # a whole number below it is the same in every type


def symbol_of_operator(name: str) -> str:
    return MIRROR_IMAGES.get(name) or _ON_TRUTHS.get(name, name)


def symbol_of_number(value: int | float) -> int | None:
    """None if it stands for any constant."""
    return int(value) if abs(value) < _EXACT and value == int(value) else None


def skeleton_of_text(pattern: Term) -> Skeleton | None:
    """None if it depends on the types, as it does where a cast may vanish."""
    symbols: list[Symbol] = []
    pending, wildcards = [pattern], dict[object, Wildcard]()
    while pending:
        term = pending.pop()
        if term.head in _PLAIN and len(term.args) == OPERATORS[term.head].arity:
            symbols.append(symbol_of_operator(term.head))
            pending += term.args if term.head in MIRROR_IMAGES else term.args[::-1]
        elif term.head in _FORMS and symbols:
            symbols.append(_FORMS[term.head])
            pending += term.args[: -len(counts_in(term))][::-1]
        elif term.head in (NUMBER, VARIABLE):
            symbols.append(_leaf(term.value, wildcards))
        else:
            return None
    return tuple(symbols[:_MOST_SYMBOLS])


def skeleton_of(pattern: Expr) -> Skeleton:
    """Of one that has no vectors or loads."""
    symbols: list[Symbol] = []
    pending, wildcards = [pattern], dict[object, Wildcard]()
    while pending and len(symbols) < _MOST_SYMBOLS:
        node = pending.pop()
        if isinstance(node, Op):
            symbols.append(symbol_of_operator(node.op))
            pending += node.args if node.op in MIRROR_IMAGES else node.args[::-1]
        else:
            symbols.append(_leaf(node.value if isinstance(node, Const) else cast(Variable, node).name, wildcards))
    return tuple(symbols)


def _leaf(value: str | int | float, wildcards: dict[object, Wildcard]) -> Symbol:
    if not isinstance(value, str) and (number := symbol_of_number(value)) is not None:
        return number
    key = value if isinstance(value, str) else object()
    if key in wildcards:
        return wildcards[key]
    is_constant = not isinstance(value, str) or bool(CONSTANT_WILDCARD.fullmatch(value))
    return wildcards.setdefault(key, Wildcard(len(wildcards), is_constant))
