"""The one table of operators, which the parser, the printer and the e-graph encoder read.

Every operator is pure, total and strict in all operands, and (ramp and broadcast aside) works lane by lane.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .errors import HalideError
from .types import BOOL, F32, FLOAT_TYPES, INTEGER_TYPES, SCALAR_TYPES, Kind, Type

NUMBERS = (*INTEGER_TYPES, *FLOAT_TYPES)
BITS = (BOOL, *INTEGER_TYPES)


def _same(operand: Type) -> Type:
    return operand


def _truth(operand: Type) -> Type:
    return BOOL.with_lanes(operand.lanes)


def _magnitude(operand: Type) -> Type:
    return Type(Kind.UINT, operand.bits, operand.lanes) if operand.is_signed else operand


@dataclass(frozen=True, slots=True)
class Operator:
    """All operands have one type, out of `domain`, except for the first `conditions`, which are bool."""

    name: str
    arity: int
    domain: tuple[Type, ...]
    result: Callable[[Type], Type] | None = _same  # None: the node states its own type
    symbol: str | None = None  # infix or prefix spelling; without one it is written as a call
    precedence: int = 0  # higher binds tighter
    commutes_on: tuple[Type, ...] = ()
    conditions: int = 0

    def operand_type(self, operands: Sequence[Type]) -> Type:
        """The type that the value operands share. Raises HalideError if they don't fit the operator."""
        spelling = self.symbol or self.name
        if len(operands) != self.arity:
            raise HalideError(f"{spelling} takes {self.arity} operands, not {len(operands)}")
        shared = operands[-1]
        expected = [_truth(shared)] * self.conditions + [shared] * (self.arity - self.conditions)
        if list(operands) != expected or shared.element not in self.domain:
            raise HalideError(f"{spelling} is not defined on {', '.join(map(str, operands))}")
        return shared


_FLOAT_FUNCTIONS = (
    *("sqrt", "exp", "log", "floor", "ceil", "trunc"),
    "round",  # ties to even
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)

# `approximations.py` spells each out in the other operators.
APPROXIMATIONS = ("approximate_exp", "approximate_log", "approximate_sin", "approximate_cos")

_TABLE = (
    Operator("or", 2, (BOOL,), symbol="||", precedence=1, commutes_on=(BOOL,)),
    Operator("and", 2, (BOOL,), symbol="&&", precedence=2, commutes_on=(BOOL,)),
    Operator("eq", 2, SCALAR_TYPES, _truth, "==", 3, SCALAR_TYPES),
    Operator("ne", 2, SCALAR_TYPES, _truth, "!=", 3, SCALAR_TYPES),
    Operator("lt", 2, NUMBERS, _truth, "<", 4),
    Operator("le", 2, NUMBERS, _truth, "<=", 4),
    Operator("gt", 2, NUMBERS, _truth, ">", 4),
    Operator("ge", 2, NUMBERS, _truth, ">=", 4),
    Operator("add", 2, NUMBERS, symbol="+", precedence=5, commutes_on=NUMBERS),
    Operator("sub", 2, NUMBERS, symbol="-", precedence=5),
    Operator("mul", 2, NUMBERS, symbol="*", precedence=6, commutes_on=NUMBERS),
    # Euclidean on integers, and 0 for a zero divisor. On floats, a % b is a - b*floor(a/b).
    Operator("div", 2, NUMBERS, symbol="/", precedence=6),
    Operator("mod", 2, NUMBERS, symbol="%", precedence=6),
    Operator("not", 1, (BOOL,), symbol="!", precedence=7),
    # select(a < b, a, b) and select(a > b, a, b): NaN and the two zeros keep floats from commuting.
    Operator("min", 2, NUMBERS, commutes_on=INTEGER_TYPES),
    Operator("max", 2, NUMBERS, commutes_on=INTEGER_TYPES),
    Operator("select", 3, SCALAR_TYPES, conditions=1),
    Operator("abs", 1, NUMBERS, _magnitude),
    Operator("absd", 2, NUMBERS, _magnitude, commutes_on=NUMBERS),  # the exact |a - b|
    Operator("bitwise_and", 2, BITS, commutes_on=BITS),
    Operator("bitwise_or", 2, BITS, commutes_on=BITS),
    Operator("bitwise_xor", 2, BITS, commutes_on=BITS),
    Operator("bitwise_not", 1, BITS),
    # Shifts wrap on every type. A negative amount shifts the other way, and a large one shifts all bits out.
    Operator("shift_left", 2, INTEGER_TYPES),
    Operator("shift_right", 2, INTEGER_TYPES),
    *(Operator(name, 1, INTEGER_TYPES) for name in ("popcount", "count_leading_zeros", "count_trailing_zeros")),
    *(Operator(name, 1, FLOAT_TYPES) for name in _FLOAT_FUNCTIONS),
    *(Operator(name, 1, (F32,)) for name in APPROXIMATIONS),
    *(Operator(name, 2, FLOAT_TYPES) for name in ("pow", "atan2")),
    *(Operator(name, 1, FLOAT_TYPES, _truth) for name in ("is_nan", "is_inf", "is_finite")),
    Operator("fma", 3, FLOAT_TYPES),
    # Markers, whose value is their operand's.
    *(Operator(name, 1, SCALAR_TYPES) for name in ("likely", "likely_if_innermost", "strict_float")),
    # Integer casts wrap. Float to integer truncates and saturates, with 0 for NaN. To bool is != 0.
    Operator("cast", 1, SCALAR_TYPES, None),
    Operator("reinterpret", 1, NUMBERS, None),
    Operator("broadcast", 1, SCALAR_TYPES, None),
    Operator("ramp", 2, NUMBERS, None),  # base, stride: lane i is base + i*stride
)

OPERATORS = {operator.name: operator for operator in _TABLE}
TAGS = ("likely", "likely_if_innermost")
