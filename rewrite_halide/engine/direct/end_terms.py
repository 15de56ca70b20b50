"""The ends of a `bounds` line, which are unbounded integers, as terms of the machine's types."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple, cast

from ...interpreter import ON_WHOLE_NUMBERS
from ...ir.nodes import FALSE, TRUE, Const, Expr, Op, Variable
from ...ir.types import I32, I64, U64, Type
from ...rules.language import WHOLE
from .ends import applied, extreme
from .intervals import end_type
from .rewriting import current_rewriter


class Sized(NamedTuple):
    """An int32 or int64 term whose size is at most 2 to the power of `bits`."""

    term: Expr
    bits: int


Value = int | Sized | Expr  # an integer is one of the first two


class Unwritable(Exception):
    """An end that needs a bound which is not known, or more than 64 bits."""


def sized(term: Expr, type_: Type) -> Value:
    """A term that bounds values of the type."""
    if not type_.is_integer:
        return term
    return int(term.value) if type(term) is Const else Sized(term, min(type_.bits - type_.is_signed, 63))


def _bits(value: Value) -> int:
    return abs(value).bit_length() if isinstance(value, int) else cast(Sized, value).bits


class EndTerms:
    """Writes the ends of one match. `leaves` has what is known of `lo(x)` and `hi(x)`.

    Arithmetic stays in the type `trusted`, if there is one: the host checks it there, as it does the term's own.
    """

    def __init__(self, leaves: Mapping[Expr, Value], trusted: Type | None) -> None:
        self._leaves, self._trusted = leaves, trusted
        self._rewriter = current_rewriter()
        self._values: dict[Expr, Value] = {}
        self.provided: Expr = TRUE  # what must hold for the terms so far to be exact

    def value(self, pattern: Expr) -> Value:
        if type(pattern) is Const:
            return int(pattern.value) if pattern.type == WHOLE else pattern
        if type(pattern) is Variable:
            if pattern not in self._leaves:
                raise Unwritable
            return self._leaves[pattern]
        if pattern not in self._values:
            self._values[pattern] = self._operate(cast(Op, pattern))
        return self._values[pattern]

    def end(self, pattern: Expr, type_: Type, is_high: bool) -> Expr:
        """As an end for values of the type, and within the type."""
        value = self.value(pattern)
        if isinstance(value, Expr):
            return value
        limit, wide = type_.highest if is_high else type_.lowest, end_type(type_)
        if isinstance(value, int):
            if not type_.lowest <= value <= min(type_.highest, wide.highest):
                raise Unwritable
            return Const(wide, value)
        term = value.term
        if term.type != self._trusted and abs(limit) + 1 < 1 << value.bits:
            term = extreme("min" if is_high else "max", self._rewriter.cast(I64, term), Const(I64, limit))
        return self._rewriter.cast(wide, term)

    def _operate(self, pattern: Op) -> Value:
        name, first = pattern.op, self.value(pattern.args[0])
        if name == "select" and isinstance(first, Const):
            return self.value(pattern.args[1 if first.value else 2])
        if (name, first) in (("and", FALSE), ("or", TRUE)):
            return first
        values = [first, *map(self.value, pattern.args[1:])]
        if name == "cast":
            return self._converted(first, pattern.type, pattern.args[0].type)
        if pattern.args[-1].type != WHOLE:
            return self._rewriter.op(name, *cast("list[Expr]", values))
        if all(isinstance(value, int) for value in values):
            exact = int(ON_WHOLE_NUMBERS[name](*values))
            return Const(pattern.type, exact) if pattern.type.is_bool else exact
        return self._on_integers(name, values)

    def _converted(self, value: Value, target: Type, source: Type) -> Value:
        if source == U64 and not isinstance(value, Const):
            raise Unwritable
        if target == WHOLE and isinstance(value, Expr):
            if source.is_float:
                return sized(self._rewriter.cast(I64, value), I64)
            return (
                int(value.value)
                if isinstance(value, Const)
                else sized(
                    self._rewriter.cast(I32 if source.bits < 32 else end_type(source), value),
                    source if source.is_integer else I32,
                )
            )
        return self._rewriter.cast(target, value if isinstance(value, Expr) else self._term(value, None))

    def _term(self, value: Value, type_: Type | None) -> Expr:
        if isinstance(value, int):
            if not I64.lowest <= value <= I64.highest:
                raise Unwritable
            return Const(type_ or I64, value)
        term = cast(Sized, value).term
        return self._rewriter.cast(type_, term) if type_ else term

    def _on_integers(self, name: str, values: list[Value]) -> Value:
        conditions = [cast(Expr, values.pop(0))] if name == "select" else []
        sizes = list(map(_bits, values))
        bits = sum(sizes) if name == "mul" else max(sizes) + (name in ("add", "sub", "bitwise_not"))
        if name.startswith("shift"):
            bits = self._after_shift(sizes[0], values[1], 1 if name == "shift_left" else -1)
        is_narrow = all(I32.wrap(v) == v if isinstance(v, int) else cast(Sized, v).term.type == I32 for v in values)
        grows = bits > max(sizes) or name.startswith("shift") or (name == "div" and not _is_positive(values[1]))
        type_ = I32 if is_narrow and (not grows or (self._trusted == I32 and not name.startswith("shift"))) else I64
        if grows and bits > 62 and type_ != self._trusted:
            raise Unwritable
        terms = [self._term(value, type_) for value in values]
        if name in ("min", "max"):
            term = extreme(name, *terms)
        else:
            term = (
                applied(name, *terms)
                if len(terms) == 2 and not conditions
                else self._rewriter.op(name, *conditions, *terms)
            )
        if term.type.is_bool or type(term) is Const:
            return sized(term, term.type)
        return Sized(term, min(bits, type_.bits - 1))

    def _after_shift(self, bits: int, places: Value, leftwards: int) -> int:
        if isinstance(places, int):
            return bits + max(leftwards * places, 0)
        room = max(62 - bits, 0)
        fits = self._on_integers("le" if leftwards > 0 else "ge", [places, leftwards * room])
        self.provided = self._rewriter.op("and", self.provided, cast(Expr, fits))
        return bits + room


def _is_positive(value: Value) -> bool:
    return isinstance(value, int) and value > 0
