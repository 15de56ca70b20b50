"""Products, quotients and shifts, known only by their signs and by how they move with each operand.

That is linear, so z3 is quick, and it is all that most bounds rest on.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...interpreter import LONGEST_SHIFT
from ...ir.types import Type
from .encoding import Script
from .numbers import Integers


class Slope(NamedTuple):
    """When a function rises, and when it falls, as one operand goes from {u} to {v} and the other stays {s}."""

    rises: str
    falls: str


class Function(NamedTuple):
    """{a} and {b} are its operands, and {y} is its value."""

    facts: str
    definition: str
    along_a: Slope
    along_b: Slope | None  # None if it commutes


_BY_SIGN = Slope("(>= {s} 0)", "(<= {s} 0)")
_ONE_SIDE = "(or (and (> {u} 0) (> {v} 0)) (and (< {u} 0) (< {v} 0)))"
_AS_DIVISOR = Slope(f"(and (<= {{s}} 0) {_ONE_SIDE})", f"(and (>= {{s}} 0) {_ONE_SIDE})")
_SIGNS = "(ite (or (= {a} 0) (= {b} 0)) (= {y} 0) (ite (= (> {a} 0) (> {b} 0)) (> {y} 0) (< {y} 0)))"

PRODUCT = Function(_SIGNS, "(= {y} (* {a} {b}))", _BY_SIGN, None)
QUOTIENT = Function(_SIGNS, "(or (= {b} 0) (= {a} (* {y} {b})))", _BY_SIGN, _AS_DIVISOR)
_EUCLIDEAN_QUOTIENT = Function(
    "(ite (= {b} 0) (= {y} 0) (let ((q (ite (> {b} 0) {y} (- {y})))) "
    "(and (ite (>= {a} 0) (<= 0 q {a}) (<= {a} q (- 1))) (=> (= (abs {b}) 1) (= q {a})))))",
    "(or (= {b} 0) (<= 0 (- {a} (* {b} {y})) (- (abs {b}) 1)))",
    _BY_SIGN,
    _AS_DIVISOR,
)
# {a} times 2 to the power {b}, rounded down.
_SHIFTED = Function(
    "(and (=> (or (= {a} 0) (= {b} 0)) (= {y} {a})) (ite (>= {a} 0) "
    "(ite (> {b} 0) (>= {y} (* 2 {a})) (<= 0 {y} {a})) (ite (> {b} 0) (<= {y} (* 2 {a})) (<= {a} {y} (- 1)))))",
    "true",
    Slope("true", "false"),
    _BY_SIGN,
)
_BITS_IN_COMMON = (
    "(and (=> (>= {a} 0) (<= 0 {y} {a})) (=> (>= {b} 0) (<= 0 {y} {b})) "
    "(=> (or (< {a} 0) (< {b} 0)) (> {y} (+ {a} {b}))) (=> (and (< {a} 0) (< {b} 0)) (and (<= {y} {a}) (<= {y} {b}))))"
)
_FROM_COMMON_BITS = {
    "bitwise_and": "{y}",
    "bitwise_or": "(- (+ {a} {b}) {y})",
    "bitwise_xor": "(- (+ {a} {b}) {y} {y})",
}


def in_order(u: str, v: str, p: str, q: str) -> str:
    """That p and q are ordered as u and v are."""
    return f"(and (=> (<= {u} {v}) (<= {p} {q})) (=> (<= {v} {u}) (<= {q} {p})))"


class Grid:
    """A function at the points that are asked for, and at the corners that lead from one to another."""

    def __init__(self, script: Script, sort: str, function: Function) -> None:
        self._script, self._sort, self._function = script, sort, function
        self._asked: dict[tuple[str, str], None] = {}
        self._values: dict[tuple[str, str], str] = {}

    def at(self, a: str, b: str) -> str:
        a, b = (self._script.define(self._sort, operand) for operand in (a, b))
        for c, d in self._asked:
            for corner in ((a, d), (c, b), *[(a, c), (b, d)] * (self._function.along_b is None)):
                self._value(*corner)
        self._asked[a, b] = None
        value = self._value(a, b)
        self._script.details.append(self._function.definition.format(a=a, b=b, y=value))
        return value

    def _value(self, a: str, b: str) -> str:
        if (a, b) not in self._values:
            script, (facts, _, along_a, along_b) = self._script, self._function
            y = script.unknown(self._sort)
            script.assume(facts.format(a=a, b=b, y=y))
            for (c, d), other in self._values.items():
                for slope, s, t, u, v in ((along_a, b, d, a, c), (along_b or along_a, a, c, b, d)):
                    if s == t:
                        script.assume(f"(=> {slope.rises.format(s=s, u=u, v=v)} {in_order(u, v, y, other)})")
                        script.assume(f"(=> {slope.falls.format(s=s, u=u, v=v)} {in_order(u, v, other, y)})")
            self._values[a, b] = self._values[(a, b) if along_b else (b, a)] = y
        return self._values[a, b]


class MonotoneIntegers(Integers):
    """A type of more than 64 bits is taken to be wide enough for all its values."""

    def __init__(self, script: Script) -> None:
        super().__init__(script)
        functions = (PRODUCT, _EUCLIDEAN_QUOTIENT, _SHIFTED)
        self._product, self._quotient, self._shifted = (Grid(script, "Int", each) for each in functions)

    def arithmetic(self, name: str, a: str, b: str) -> str:
        if name in ("add", "sub") or b in self.values or (name == "mul" and a in self.values):
            return super().arithmetic(name, a, b)
        if name != "mod":
            return (self._product if name == "mul" else self._quotient).at(a, b)
        rest = self.script.define("Int", f"(ite (= {b} 0) 0 (- {a} {self._product.at(b, self._quotient.at(a, b))}))")
        self.script.assume(f"(or (= {b} 0) (<= 0 {rest} (- (abs {b}) 1)))")
        return rest

    def _bitwise(self, name: str, type_: Type, args: Sequence[str]) -> str:
        a, b = args[0], args[-1]
        if name in ("shift_left", "shift_right") and b not in self.values:
            places = b if name == "shift_left" else f"(- {b})"
            places = f"(ite (> {places} {LONGEST_SHIFT}) {LONGEST_SHIFT} {places})"
            return self._wrap(type_, self._shifted.at(a, places))
        if known := super()._bitwise(name, type_, args):
            return known
        if name not in _FROM_COMMON_BITS:
            count = self.script.uninterpreted(f"{name} {type_}", ["Int"], "Int", args)
            self.script.assume(f"(<= 0 {count} {type_.bits})")
            return count
        common = self.script.uninterpreted("bitwise_and", ["Int", "Int"], "Int", args)
        result = _FROM_COMMON_BITS[name].format(a=a, b=b, y=common)
        self.script.assume(_BITS_IN_COMMON.format(a=a, b=b, y=common))
        self.script.assume(f"(=> {' '.join(self.in_range(type_, each) for each in (a, b, result))})")
        return result

    def _wrap(self, type_: Type, term: str) -> str:
        return term if type_.bits > 64 else super()._wrap(type_, term)
