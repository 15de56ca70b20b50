"""Numbers as mathematics has them: unbounded integers, and reals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ...ir.nodes import Op
from ...ir.types import Type
from .encoding import Script, Theory

_ORDERED = {
    "add": "(+ {0} {1})",
    "sub": "(- {0} {1})",
    "mul": "(* {0} {1})",
    "eq": "(= {0} {1})",
    "ne": "(distinct {0} {1})",
    "lt": "(< {0} {1})",
    "le": "(<= {0} {1})",
    "gt": "(> {0} {1})",
    "ge": "(>= {0} {1})",
    "min": "(ite (< {0} {1}) {0} {1})",
    "max": "(ite (> {0} {1}) {0} {1})",
    "abs": "(abs {0})",
    "absd": "(abs (- {0} {1}))",
}
ON_REALS = _ORDERED | {
    "div": "(/ {0} {1})",
    "mod": "(- {0} (* {1} (to_real (to_int (/ {0} {1})))))",
    "fma": "(+ (* {0} {1}) {2})",
    "floor": "(to_real (to_int {0}))",
    "ceil": "(- (to_real (to_int (- {0}))))",
    "trunc": "(to_real (ite (< {0} 0) (- (to_int (- {0}))) (to_int {0})))",
    "round": "(let ((up (to_int (+ {0} 0.5)))) (to_real (- up (ite (is_int (+ {0} 0.5)) (mod up 2) 0))))",
    "is_nan": "false",
    "is_inf": "false",
    "is_finite": "true",
}
# Where an operator has no real value.
PARTIAL = {
    "div": "(= {1} 0)",
    "mod": "(= {1} 0)",
    "sqrt": "(< {0} 0)",
    "log": "(<= {0} 0)",
    "pow": "(or (and (= {0} 0) (< {1} 0)) (and (< {0} 0) (not (is_int {1}))))",
    "asin": "(> (abs {0}) 1)",
    "acos": "(> (abs {0}) 1)",
    "acosh": "(< {0} 1)",
    "atanh": "(>= (abs {0}) 1)",
}
# A little of what is true of the functions that z3 lacks. {y} is the result.
_KNOWN = {
    "sqrt": "(=> (>= {0} 0) (and (>= {y} 0) (= (* {y} {y}) {0})))",
    "exp": "(and (> {y} 0) (= (< {0} 0) (< {y} 1)) (= (= {0} 0) (= {y} 1)))",
    "log": "(=> (> {0} 0) (and (= (< {0} 1) (< {y} 0)) (= (= {0} 1) (= {y} 0))))",
    "pow": "(and (=> (> {0} 0) (> {y} 0)) (=> (distinct {0} 0) (distinct {y} 0)))",
    "sin": "(<= (abs {y}) 1)",
    "cos": "(<= (abs {y}) 1)",
    "cosh": "(>= {y} 1)",
    "tanh": "(< (abs {y}) 1)",
}


def _numeral(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _within(type_: Type, term: str) -> str:
    return f"(<= {_numeral(type_.lowest)} {term} {type_.highest})"


def as_written(type_: Type, value: float) -> Fraction:
    """The real number that a float literal stands for: 0.1 is a tenth."""
    return Fraction(str(np.dtype(type_.dtype).type(value)))


class Integers(Theory):
    """int32 and int64 are unbounded, and fail outside their range. The other types wrap."""

    def sort(self, type_: Type) -> str:
        return "Int"

    def constant(self, type_: Type, value: int | float) -> str:
        return _numeral(int(value))

    def in_range(self, type_: Type, term: str) -> str:
        return _within(type_, term)

    def fails(self, name: str, type_: Type, args: Sequence[str], result: str) -> str | None:
        may_overflow = type_.is_index and name in ("add", "sub", "mul", "div")
        return f"(not {self.in_range(type_, result)})" if may_overflow else None

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str | None:
        if name in ("add", "sub", "mul", "div", "mod"):
            exact = self.arithmetic(name, *args)
            if type_.is_index or name == "mod" or (name == "div" and not type_.is_signed):
                return exact
            if name == "mul":
                return self._wrap(type_, exact)
            exact, span = self.script.define("Int", exact), 1 << type_.bits
            lowered = f"(ite (> {exact} {type_.highest}) (- {exact} {span}) {exact})"
            return f"(ite (< {exact} {_numeral(type_.lowest)}) (+ {exact} {span}) {lowered})"
        if name in _ORDERED:
            return _ORDERED[name].format(*args)
        return self._bitwise(name, type_, args)

    def arithmetic(self, name: str, a: str, b: str) -> str:
        return _ORDERED[name].format(a, b) if name in _ORDERED else f"(ite (= {b} 0) 0 ({name} {a} {b}))"

    def _bitwise(self, name: str, type_: Type, args: Sequence[str]) -> str | None:
        if name == "bitwise_not":
            return f"(- {_numeral(-1 if type_.is_signed else type_.highest)} {args[0]})"
        if name == "bitwise_and":
            for mask, other in (args, args[::-1]):
                if (size := int(self.values.get(mask, -1)) + 1).bit_count() == 1 and size > 0:
                    return f"(mod {other} {size})"
        if name in ("shift_left", "shift_right") and args[1] in self.values:
            leftwards = int(self.values[args[1]]) * (1 if name == "shift_left" else -1)
            scale = 1 << min(abs(leftwards), type_.bits)
            return self._wrap(type_, f"(* {args[0]} {scale})") if leftwards > 0 else f"(div {args[0]} {scale})"
        return None

    def convert(self, node: Op, operand: str, integers: Theory) -> str:
        source, target = node.args[0].type, node.type
        widens = target.lowest <= source.lowest and source.highest <= target.highest
        return operand if widens else self._wrap(target, operand)

    def _wrap(self, type_: Type, term: str) -> str:
        term = self.script.define("Int", term)
        wrapped = f"(- (mod (+ {term} {-type_.lowest}) {1 << type_.bits}) {-type_.lowest})"
        return f"(ite {_within(type_, term)} {term} {wrapped})"


class LooseIntegers(Integers):
    """Without the ranges of int32 and int64, and with division spelt out: most true rules are easier so."""

    def __init__(self, script: Script) -> None:
        super().__init__(script)
        self.divisions: dict[tuple[str, str], tuple[str, str]] = {}
        script.is_exact = False

    def in_range(self, type_: Type, term: str) -> str:
        return "true" if type_.is_index else super().in_range(type_, term)

    def arithmetic(self, name: str, a: str, b: str) -> str:
        if name not in ("div", "mod") or b in self.values:
            return super().arithmetic(name, a, b)
        if (a, b) not in self.divisions:
            q, r = (self.script.uninterpreted(part, ["Int", "Int"], "Int", [a, b]) for part in ("div", "mod"))
            self.divisions[a, b] = q, r
            euclidean = f"(and (= {a} (+ (* {b} {q}) {r})) (<= 0 {r}) (< {r} (abs {b})))"
            self.script.assume(f"(ite (= {b} 0) (= {q} {r} 0) {euclidean})")
        return self.divisions[a, b][name == "mod"]


class Reals(Theory):
    """An operator fails where it has no real value."""

    is_lazy = True

    def sort(self, type_: Type) -> str:
        return "Real"

    def constant(self, type_: Type, value: int | float) -> str:
        if not math.isfinite(value):
            self.script.is_exact = False
            return self.script.declare("Real")
        exact = as_written(type_, value)
        return f"(/ {_numeral(exact.numerator)} {exact.denominator}.0)"

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str | None:
        if name in ON_REALS:
            return ON_REALS[name].format(*args)
        result = self.script.uninterpreted(name, ["Real"] * len(args), "Real", args)
        self.script.assume(_KNOWN.get(name, "true").format(*args, y=result))
        return result

    def convert(self, node: Op, operand: str, integers: Theory) -> str | None:
        if node.op == "reinterpret" or not node.type.is_float:
            return None
        return operand if node.args[0].type.is_float else f"(to_real {operand})"

    def fails(self, name: str, type_: Type, args: Sequence[str], result: str) -> str | None:
        return PARTIAL[name].format(*args) if name in PARTIAL else None


class OpaqueFloats(Theory):
    """A float is only a name for its bits, and each operator is only a function."""

    def __init__(self, script: Script) -> None:
        super().__init__(script)
        script.is_exact = False

    def sort(self, type_: Type) -> str:
        return "Int"

    def constant(self, type_: Type, value: int | float) -> str:
        return str(np.array(value, type_.dtype).view(f"uint{type_.bits}"))

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> None:
        return None

    def convert(self, node: Op, operand: str, integers: Theory) -> None:
        return None
