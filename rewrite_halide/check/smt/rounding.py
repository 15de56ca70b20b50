"""Floats as reals, where a rounding is any rising, odd function that keeps the values that a float can have.

IEEE arithmetic is one such reading, so what holds of them all holds of it. The sign of a zero is not kept.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ...ir.nodes import Op
from ...ir.operators import APPROXIMATIONS
from ...ir.types import F32, Type
from .encoding import Script, Theory
from .monotone import PRODUCT, QUOTIENT, Grid, in_order
from .numbers import ON_REALS, Integers

# Reals beyond every float stand for these.
_INFINITY, _NAN = 2**1024, 2**1025
_PRELUDE = (
    f"(define-fun inf () Real {_INFINITY}.0) (define-fun nan () Real {_NAN}.0)"
    "(define-fun is_nan ((x Real)) Bool (> x inf))"
    "(define-fun is_finite ((x Real)) Bool (< (- inf) x inf))"
    "(define-fun is_inf ((x Real)) Bool (not (or (is_nan x) (is_finite x))))"
    "(define-fun lt ((x Real) (y Real)) Bool (and (< x y) (not (is_nan y))))"
    "(define-fun le ((x Real) (y Real)) Bool (and (<= x y) (not (is_nan y))))"
    "(define-fun inf_by_signs ((x Real) (y Real)) Real (ite (= (> x 0) (> y 0)) inf (- inf)))"
)
_EXACT = {
    **{name: f"({name} {{0}})" for name in ("is_nan", "is_inf", "is_finite")},
    "lt": "(lt {0} {1})",
    "le": "(le {0} {1})",
    "gt": "(lt {1} {0})",
    "ge": "(le {1} {0})",
    "eq": "(and (le {0} {1}) (le {1} {0}))",
    "ne": "(not (and (le {0} {1}) (le {1} {0})))",
    "min": "(ite (lt {0} {1}) {0} {1})",
    "max": "(ite (lt {1} {0}) {0} {1})",
    "abs": "(abs {0})",
}
_TO_WHOLE = ("floor", "ceil", "trunc", "round")
# Where each gives NaN, and what holds of its value {y} elsewhere. For all but sqrt, this is assumed of the device.
_FUNCTIONS = {
    "sqrt": (
        "(< {0} 0)",
        "(and (ite (< {0} 1) (<= {0} {y} 1) (<= 1 {y} {0})) (= (= {0} 0) (= {y} 0)) (= (= {0} inf) (= {y} inf)))",
    ),
    "exp": ("false", "(and (>= {y} 0) (=> (<= {0} 0) (<= {y} 1)) (=> (>= {0} 0) (>= {y} 1)))"),
    "log": ("(< {0} 0)", "(and (=> (<= {0} 1) (<= {y} 0)) (=> (>= {0} 1) (>= {y} 0)))"),
    "atan": ("false", "(and (=> (<= {0} 0) (<= {y} 0)) (=> (>= {0} 0) (>= {y} 0)))"),
    "tanh": ("false", "(and (=> (<= {0} 0) (<= (- 1) {y} 0)) (=> (>= {0} 0) (<= 0 {y} 1)))"),
    "sin": ("(is_inf {0})", "(<= (- 1) {y} 1)"),
    "cos": ("(is_inf {0})", "(<= (- 1) {y} 1)"),
}
_FUNCTIONS |= {name: _FUNCTIONS[name.removeprefix("approximate_")] for name in APPROXIMATIONS}
_RISING = (*_TO_WHOLE, "sqrt", "exp", "log", "atan", "tanh", "approximate_exp", "approximate_log")


def _real(value: Fraction | float) -> str:
    exact = Fraction(value)
    size = f"(/ {abs(exact.numerator)}.0 {exact.denominator}.0)"
    return size if exact >= 0 else f"(- {size})"


def float_of(value: Fraction) -> float:
    """What a real of a model stands for."""
    if abs(value) <= sys.float_info.max:
        return float(value)
    return math.nan if value == _NAN else math.inf if value > 0 else -math.inf


def _halfway(type_: Type, value: float, towards: float) -> str:
    """Between a float and the next one."""
    with np.errstate(all="ignore"):
        neighbour = float(np.nextafter(np.array(value, type_.dtype), np.array(towards, type_.dtype)))
    beyond = int(math.copysign(1, towards)) * 2 ** int(np.finfo(type_.dtype).maxexp)
    return _real((Fraction(value) + Fraction(neighbour if math.isfinite(neighbour) else beyond)) / 2)


class RoundedReals(Theory):
    """It goes with a theory of unbounded integers."""

    def __init__(self, script: Script) -> None:
        super().__init__(script)
        script.lines.append(_PRELUDE)
        self._product, self._quotient = Grid(script, "Real", PRODUCT), Grid(script, "Real", QUOTIENT)
        self._kept: list[tuple[Type, str, float | None]] = []  # floats that no rounding moves, with any known value
        self._roundings: dict[tuple[Type, str], str] = {}  # by the exact result
        self._calls: dict[tuple[str, Type], list[tuple[str, str]]] = defaultdict(list)

    def sort(self, type_: Type) -> str:
        return "Real"

    def constant(self, type_: Type, value: int | float) -> str:
        if not math.isfinite(value):
            return "nan" if math.isnan(value) else "inf" if value > 0 else "(- inf)"
        self._keep(type_, _real(value), value)
        return _real(value)

    def in_range(self, type_: Type, term: str) -> str:
        self._keep(type_, term)
        most = _real(float(np.finfo(type_.dtype).max))
        return f"(or (<= (- {most}) {term} {most}) (= {term} inf) (= {term} (- inf)) (= {term} nan))"

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str:
        if name in _EXACT:
            return _EXACT[name].format(*args)
        return self.script.define("Real", self._computed(name, type_, args))

    def convert(self, node: Op, operand: str, integers: Theory) -> str:
        source, target = node.args[0].type, node.type
        assert isinstance(integers, Integers)
        if node.op == "reinterpret":
            theory = self if target.is_float else integers
            self.script.assume(theory.in_range(target, bits := self.script.unknown(theory.sort(target))))
            return bits
        if not target.is_float:
            whole = self.script.define("Int", f"(to_int {self.apply('trunc', source, [operand])})")
            lowest, highest = (integers.constant(target, end) for end in (target.lowest, target.highest))
            saturated = f"(ite (< {whole} {lowest}) {lowest} (ite (> {whole} {highest}) {highest} {whole}))"
            return f"(ite (is_nan {operand}) 0 {saturated})"
        if source.is_float:
            return operand if source == F32 else f"(ite (is_finite {operand}) {self._round(target, operand)} {operand})"
        rounded = self._round(target, exact := f"(to_real {operand})")
        self.script.assume(f"(=> (<= (abs {operand}) {2 << np.finfo(target.dtype).nmant}) (= {rounded} {exact}))")
        return rounded

    def _computed(self, name: str, type_: Type, args: Sequence[str]) -> str:
        def of(inner: str, *operands: str) -> str:
            return self.apply(inner, type_, operands)

        a, b = args[0], args[:2][-1]
        both_finite, either_nan = f"(and (is_finite {a}) (is_finite {b}))", f"(is_nan {a}) (is_nan {b})"
        match name:
            case "add":
                special = f"(ite (or {either_nan} (= {a} (- {b}))) nan (ite (is_finite {a}) {b} {a}))"
                return f"(ite {both_finite} {self._round(type_, f'(+ {a} {b})')} {special})"
            case "sub":
                return of("add", a, self.script.define("Real", f"(ite (is_nan {b}) nan (- {b}))"))
            case "absd":
                return of("abs", of("sub", a, b))
            case "mod":
                return of("sub", a, of("mul", b, of("floor", of("div", a, b))))
            case "mul":
                special = f"(ite (or {either_nan} (= {a} 0) (= {b} 0)) nan (inf_by_signs {a} {b}))"
                return f"(ite {both_finite} {self._round(type_, self._times(a, b))} {special})"
            case "fma":
                c = args[2]
                fused = f"(ite (is_finite {c}) {self._round(type_, f'(+ {self._times(a, b)} {c})')} {c})"
                return f"(ite {both_finite} {fused} {of('add', of('mul', a, b), c)})"
            case "div":
                exact = f"(/ {a} {b})" if self.values.get(b) else self._quotient.at(a, b)
                by_zero = f"(ite (= {a} 0) nan (ite {self.script.unknown('Bool')} inf (- inf)))"
                by_finite = f"(ite (is_finite {a}) {self._round(type_, exact)} (inf_by_signs {a} {b}))"
                by_number = f"(ite (is_finite {b}) {by_finite} (ite (is_finite {a}) 0.0 nan))"
                return f"(ite (or {either_nan}) nan (ite (= {b} 0) {by_zero} {by_number}))"
        return self._function(name, type_, a)

    def _times(self, a: str, b: str) -> str:
        return f"(* {a} {b})" if a in self.values or b in self.values else self._product.at(a, b)

    def _function(self, name: str, type_: Type, a: str) -> str:
        y, assume = self._any_float(type_), self.script.assume
        if name in _TO_WHOLE:
            assume(f"(ite (is_finite {a}) (and (is_finite {y}) (= {y} {ON_REALS[name].format(a)})) (= {y} {a}))")
        elif name in _FUNCTIONS:
            no_value, facts = (each.format(a, y=y) for each in _FUNCTIONS[name])
            assume(f"(ite (or (is_nan {a}) {no_value}) (is_nan {y}) (and (not (is_nan {y})) {facts}))")
        if name in _RISING:
            for b, other in self._calls[name, type_]:
                assume(f"(or (is_nan {y}) (is_nan {other}) {in_order(a, b, y, other)})")
            self._calls[name, type_].append((a, y))
        return y

    def _any_float(self, type_: Type) -> str:
        self.script.assume(self.in_range(type_, value := self.script.unknown("Real")))
        return value

    def _round(self, type_: Type, exact: str) -> str:
        exact = self.script.define("Real", exact)
        if (type_, exact) not in self._roundings:
            if all(each != type_ for each, _ in self._roundings):
                for value in (0.0, 1.0, -1.0, float(np.finfo(type_.dtype).max), float(np.finfo(type_.dtype).min)):
                    self.constant(type_, value)
            kept, rounded = list(self._kept), self._any_float(type_)
            self.script.assume(f"(not (is_nan {rounded}))")
            self._roundings[type_, exact] = rounded
            for each in kept:
                self._relate(type_, exact, *each)
        return self._roundings[type_, exact]

    def _keep(self, type_: Type, term: str, value: float | None = None) -> None:
        if (type_, term, value) not in self._kept:
            self._kept.append((type_, term, value))
            for rounded_type, exact in self._roundings:
                self._relate(rounded_type, exact, type_, term, value)

    def _relate(self, type_: Type, exact: str, kept_type: Type, kept: str, value: float | None) -> None:
        """Says on which side of a float a rounding falls."""
        rounded, assume = self._roundings[type_, exact], self.script.assume
        if kept_type.bits > type_.bits:
            return
        if value is not None:
            below, above = _halfway(type_, value, -math.inf), _halfway(type_, value, math.inf)
            assume(f"(=> (< {exact} {above}) (<= {rounded} {kept}))")
            assume(f"(=> (> {exact} {below}) (>= {rounded} {kept}))")
            return
        for near, far in ((kept, kept), *((e, r) for (t, e), r in self._roundings.items() if r == kept and t == type_)):
            mirrored = in_order(exact, f"(- {near})", rounded, f"(- {far})")
            assume(f"(or (is_nan {far}) (and {in_order(exact, near, rounded, far)} {mirrored}))")
