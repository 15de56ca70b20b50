"""Builds the ends and the guard of a `bounds` line, in which integers are unbounded."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from ...interpreter import ON_WHOLE_NUMBERS
from ...ir import build
from ...ir.errors import HalideError
from ...ir.nodes import Const, Expr, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.text.inference import misfit
from ...ir.text.terms import NUMBER, VARIABLE, Term
from ...ir.text.tokens import ParseError, Tokens
from ...ir.traversal import replace, walk
from ...ir.types import BOOL, Type
from .model import CONSTANT_WILDCARD, WHOLE, end_of
from .wildcard_types import Overloads
from .words import END_OF, MENTION, QUERY, TO_VARIABLE, TRUTHS_OF_TYPES, NoSuchLimit, answer, parts

_WORST = {"lt": ("hi", "lo"), "le": ("hi", "lo"), "gt": ("lo", "hi"), "ge": ("lo", "hi")}
_LOGICAL = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_not": "not"}


def spell_out_operands(condition: Term) -> None:
    """In a guard, `0 <= x` says that it is known to hold: `0 <= lo(x)`."""
    for operand, side in zip(condition.args, _WORST.get(condition.head, ()), strict=False):
        if operand.head == VARIABLE:
            operand.head, operand.value = END_OF, (side, operand.value)


def said_to_be_number(condition: Term) -> str | None:
    """The `x` of `!is_nan(x)`."""
    found = list(parts(condition))
    return found[0].value if [term.head for term in found] == [VARIABLE, "is_nan", "not"] else None


class Ends:
    """`types` has those of the wildcards and the type variables."""

    def __init__(self, tokens: Tokens, types: Mapping[str, Type], operators: Mapping[str, Overloads]) -> None:
        self._tokens, self._types, self._operators = tokens, types, operators

    def end(self, term: Term, bounded: Type, infinity: float) -> Expr | None:
        """One end for a pattern of the type `bounded`. `infinity` is how it says that there is none."""
        if term.head == NUMBER and term.value == infinity and not bounded.is_float:
            return None
        return self.typed(term, WHOLE if bounded.is_integer else bounded)

    def typed(self, term: Term, type_: Type) -> Expr:
        found = self._built(term, type_)
        if found.type != type_:
            raise self._tokens.error(f"{_kind(type_)} is needed here, but this is {_kind(found.type)}", term.at)
        return found

    def _built(self, term: Term, beside: Type) -> Expr:
        try:
            return self._node(term, beside)
        except HalideError as error:
            raise (error if isinstance(error, ParseError) else self._tokens.error(str(error), term.at)) from None

    def _node(self, term: Term, beside: Type) -> Expr:
        head = term.head
        if head in (NUMBER, QUERY):
            return self._number(term, beside)
        if head in (VARIABLE, END_OF):
            side, name = term.value if head == END_OF else (None, term.value)
            if CONSTANT_WILDCARD.fullmatch(name):
                side = "lo"
            elif side is None:
                raise HalideError(f"{name} has many values; write lo({name}) or hi({name})")
            return end_of(Variable(self._types[name], name), side)
        if head in ("cast", TO_VARIABLE):
            target, value = self._types.get(term.value, term.value), self._built(term.args[0], WHOLE)
            if target.is_integer:
                return build.cast(WHOLE, build.cast(target, value) if value.type.is_float else value)
            return build.cast(target, value)
        if head == MENTION:
            return self._mention(term, self._alike(term.args, beside))
        if head not in (*OPERATORS, "clamp", "fold") or head == "reinterpret":
            raise HalideError(f"{self._tokens.words[term.at]} cannot stand in the ends of bounds")
        conditions = [self.typed(term.args[0], BOOL)] if head == "select" and term.args else []
        return _applied(head, [*conditions, *self._alike(term.args[len(conditions) :], beside)])

    def _alike(self, terms: Sequence[Term], beside: Type) -> list[Expr]:
        """Numbers take the type of what stands beside them."""
        named = {t: self._built(t, beside) for t in terms if any(p.head in (VARIABLE, END_OF) for p in parts(t))}
        beside = next((expr.type for expr in named.values()), beside)
        return [named.get(term) or self._built(term, beside) for term in terms]

    def _mention(self, term: Term, args: list[Expr]) -> Expr:
        """An operator's meaning for int64 serves for unbounded integers."""
        for meaning in self._operators[term.value].values():
            if [each.type for each in meaning.parameters] == [arg.type for arg in args]:
                integers = (n for n in walk(meaning.value) if isinstance(n, Op) and n.args[-1].type.is_integer)
                if all(node.op in ON_WHOLE_NUMBERS and node.args[-1].type == WHOLE for node in integers):
                    return replace(meaning.value, dict(zip(meaning.parameters, args, strict=True)))
        raise HalideError(f"{term.value} has no meaning on these ends; for integers, define it for i64")

    def _number(self, term: Term, beside: Type) -> Expr:
        try:
            value = answer(term, self._types) if term.head == QUERY else term.value
        except NoSuchLimit as error:
            raise HalideError(error.args[0]) from None
        if term.stated == BOOL or (term.head == QUERY and term.value[0] in TRUTHS_OF_TYPES):
            return Const(BOOL, value)
        if (term.stated or beside).is_float:
            return build.const(term.stated or beside, value)
        if not (math.isfinite(value) and value == int(value)):
            raise HalideError(misfit(term, WHOLE))
        return Const(WHOLE, int(value))


def _applied(head: str, args: list[Expr]) -> Expr:
    if head in ("min", "max") and args[2:]:
        return build.op(head, args[0], _applied(head, args[1:]))
    if head == "clamp" and len(args) == 3:
        return build.clamp(*args)
    if head == "fold" and len(args) == 1:
        return args[0]
    if head not in OPERATORS:
        raise HalideError(f"{head} has the wrong number of operands")
    if OPERATORS[head].operand_type([arg.type for arg in args]) == WHOLE:
        if head in ("abs", "absd"):
            first, second = args if head == "absd" else (args[0], Const(WHOLE, 0))
            return build.maximum(build.sub(first, second), build.sub(second, first))
        if head not in ON_WHOLE_NUMBERS:
            raise HalideError(f"{head} has no meaning on unbounded integers")
    return build.op(_LOGICAL.get(head, head) if args[0].type.is_bool else head, *args)


def _kind(type_: Type) -> str:
    return "an integer" if type_.is_integer else f"a {type_.short_name}"
