"""How near a term comes to a pattern, with types left aside."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from ..engine.direct import MIRRORED
from ..engine.direct.matching import head_of
from ..ir import build
from ..ir.nodes import Call, Const, Expr, Load, Node, Op, Reduce, Variable
from ..ir.operators import OPERATORS
from ..ir.printer import to_infix, to_text
from ..ir.traversal import children, free_variables, walk
from ..rules.language import is_constant_wildcard, vector_form

_MOST_PATTERNS, _MOST_LETTERS = 24, 160
_STATED_TYPE = re.compile(r"\((?:u?int|float)[0-9x]+\)(?:intrinsic::)?")


class Likeness(NamedTuple):
    term: Expr
    agreeing: int = 0  # two for each operator of the pattern, and one for each constant or repeat
    differences: tuple[str, ...] = ()
    bound: tuple[tuple[Variable, Expr], ...] = ()

    @property
    def rank(self) -> tuple[bool, int, int]:
        return not self.differences, self.agreeing, -len(self.differences)


def nearest(patterns: Sequence[Expr], terms: Iterable[Expr]) -> Likeness | None:
    """The first of the terms that come nearest to one of the patterns."""
    shapes = list({_outline(pattern): pattern for pattern in patterns if children(pattern)}.values())[:_MOST_PATTERNS]
    found = (_compared(pattern, term, Likeness(term)) for term in terms if children(term) for pattern in shapes)
    return max(found, key=lambda likeness: likeness.rank, default=None)


def shown(node: Node) -> str:
    """On one line, and without its middle if it is long."""
    text = to_infix(node) if isinstance(node, Expr) else to_text(node).strip().partition("\n")[0]
    return text if len(text) <= _MOST_LETTERS else f"{text[: _MOST_LETTERS // 2]} ... {text[-_MOST_LETTERS // 2 :]}"


def as_written(pattern: Expr) -> str:
    """A part of a rule, without the types of one instance."""

    return _STATED_TYPE.sub("", to_infix(pattern)).replace("`", "")


def _outline(pattern: Expr) -> tuple[str, ...]:
    return tuple(node.name if isinstance(node, Variable) else _head(cast(Expr, node)) for node in walk(pattern))


def _head(term: Expr) -> str:
    if isinstance(term, Reduce):
        return f"reduce {term.op}"
    return "shuffle" if vector_form(term) in ("slice", "interleave") else head_of(term)


def _compared(pattern: Expr, term: Expr, so_far: Likeness) -> Likeness:
    def differing(words: str) -> Likeness:
        return so_far._replace(differences=(*so_far.differences, words))

    agreeing = so_far._replace(agreeing=so_far.agreeing + 1 + bool(children(pattern)))
    if isinstance(pattern, Variable):
        if is_constant_wildcard(pattern) and build.constant_of(term) is None:
            return differing(f"{pattern.name} stands for a constant, but finds {shown(term)}")
        earlier = next((value for wildcard, value in so_far.bound if wildcard is pattern), None)
        if earlier is None:
            return so_far._replace(bound=(*so_far.bound, (pattern, term)))
        both = f"{pattern.name} would have to be both {shown(earlier)} and {shown(term)}"
        return agreeing if earlier is term else differing(both)
    if isinstance(pattern, Call) and not vector_form(pattern):  # a law's f(r)
        return so_far
    if isinstance(pattern, Const) and pattern.value == build.constant_of(term):
        return agreeing
    is_alike = bool(children(pattern)) and _head(term) in (_head(pattern), MIRRORED.get(_head(pattern)))
    start = agreeing if is_alike else differing(f"it has {shown(term)} where the rule has {as_written(pattern)}")
    wanted, operands = _operands(pattern), _operands(term)
    if not is_alike and (term is not so_far.term or len(wanted) != len(operands)):
        return start
    orders = [operands[::-1] if is_alike and _head(term) != _head(pattern) else operands]
    if isinstance(term, Op) and term.args[-1].type.element in OPERATORS[term.op].commutes_on:
        orders.append(operands[::-1])
    found = []
    for order in orders:
        found.append(start)
        for part, operand in zip(wanted, order, strict=False):
            found[-1] = _compared(part, operand, found[-1])
    best = max(found, key=lambda likeness: likeness.rank)
    if not (isinstance(pattern, Reduce) and isinstance(term, Reduce)):
        return best
    inside = set(walk(pattern.body)) - {build.variable(pattern.name)}
    caught = (
        f"{wildcard.name} may not use {pattern.name}, but finds {shown(value)}"
        for wildcard, value in best.bound
        if wildcard in inside and build.variable(term.name) in free_variables(value)
    )
    return best._replace(differences=(*best.differences, *caught))


def _operands(term: Expr) -> tuple[Expr, ...]:
    return (term.index,) if isinstance(term, Load) else cast(tuple[Expr, ...], children(term))
