"""Expressions to and from sympy. Index types become integers, and floats become reals."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from ..ir import build
from ..ir.errors import HalideError
from ..ir.nodes import FALSE, TRUE, Const, Expr, Node, Op, Variable
from ..ir.parser import parse_expr
from ..ir.printer import to_infix
from ..ir.text.prefix import as_infix
from ..ir.traversal import fold, inline_lets
from ..ir.types import BOOL, F64, I32, I64, Type

_FUNCTIONS = (
    *("exp", "log", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
# Operators that mean the same in both, with sympy's names for them.
_SHARED = {
    "add": "Add",
    "mul": "Mul",
    "min": "Min",
    "max": "Max",
    "and": "And",
    "or": "Or",
    "not": "Not",
    "eq": "Equality",
    "ne": "Unequality",
    "lt": "StrictLessThan",
    "le": "LessThan",
    "gt": "StrictGreaterThan",
    "ge": "GreaterThan",
    **{name: name for name in _FUNCTIONS},
}
_OURS = {theirs: ours for ours, theirs in _SHARED.items()} | {"Equivalent": "eq", "Xor": "ne"}


def to_sympy(expr: str) -> Any:
    """An integer variable becomes `Symbol(name, integer=True)`, and a float one `Symbol(name, real=True)`."""
    return fold(inline_lets(parse_expr(as_infix(expr))), _to_sympy)


def _to_sympy(node: Node, args: list[Any]) -> Any:
    import sympy

    assert isinstance(node, Expr)
    type_ = node.type
    if isinstance(node, Op) and node.op in ("abs", "absd"):  # they are unsigned, but never wrap
        return abs(reduce(operator.sub, args))
    if type_.is_vector or not (type_.is_index or type_.is_float or type_.is_bool or isinstance(node, Const)):
        raise HalideError(f"sympy has no counterpart to the type {type_} of {to_infix(node)[:60]}")
    match node:
        case Const(value=value):
            return sympy.sympify(bool(value) if type_.is_bool else value)
        case Variable(name=name):
            return sympy.Symbol(name, **{} if type_.is_bool else {"integer" if type_.is_index else "real": True})
        case Op(op="eq" | "ne") if node.args[0].type.is_bool:
            return (sympy.Equivalent if node.op == "eq" else sympy.Xor)(*args)
        case Op(op="div" | "mod") if type_.is_index:
            a, b = args
            size = abs(b) if b.is_number else sympy.Max(abs(b), 1)  # so that a zero divisor gives 0
            if b == 0:
                return b
            return sympy.sign(b) * sympy.floor(a / size) if node.op == "div" else sympy.Mod(a, size)
        case Op(op="select"):
            return sympy.ITE(*args) if type_.is_bool else sympy.Piecewise((args[1], args[0]), (args[2], True))
        case Op(op="cast") if node.args[0].type.is_bool:
            return sympy.Piecewise((1, args[0]), (0, True))
        case Op(op="cast") if type_.is_float or (type_ == I64 and node.args[0].type.is_integer):
            return args[0]
        case Op(op="cast") if type_ == I32 and isinstance(node.args[0], Op) and node.args[0].op in ("abs", "absd"):
            return args[0]
        case Op(op=name) if name in _SHARED:
            return getattr(sympy, _SHARED[name])(*args)
    others: dict[str, Callable[..., Any]] = {
        "sub": operator.sub,
        "div": operator.truediv,
        "mod": sympy.Mod,
        "pow": sympy.Pow,
        "sqrt": sympy.sqrt,
        "floor": sympy.floor,
        "ceil": sympy.ceiling,
        "fma": lambda a, b, c: a * b + c,
        **dict.fromkeys(("likely", "likely_if_innermost", "strict_float"), lambda a: a),
    }
    if not isinstance(node, Op) or node.op not in others:
        raise HalideError(f"sympy has no counterpart to {to_infix(node)[:60]}")
    return others[node.op](*args)


def from_sympy(expr: Any) -> str:
    """A symbol is int32, unless it is `real=True` or stands for a condition. What isn't whole is float64."""
    import sympy

    try:
        value = sympy.sympify(expr, strict=True)
    except sympy.SympifyError:
        raise HalideError(f"expected a sympy expression, not {expr!r}") from None
    return to_infix(_read(value))


def _read(expr: Any, is_condition: bool = False) -> Expr:
    kind, args = type(expr).__name__, expr.args
    if kind in ("BooleanTrue", "BooleanFalse"):
        return TRUE if expr else FALSE
    if expr.is_Symbol:
        return Variable(BOOL if is_condition else F64 if expr.is_real and not expr.is_integer else I32, expr.name)
    if expr.is_Integer:
        return build.const(I32 if I32.lowest <= expr <= I32.highest else I64, int(expr))
    if expr.is_Atom and expr.is_extended_real:
        return build.const(F64, float(expr))
    match kind:
        case "And" | "Or" | "Not" | "Xor" | "Equivalent" | "Implies" | "ITE":
            return _connective(kind, [_read(arg, True) for arg in args])
        case "Piecewise" if args[-1].cond == True:  # noqa: E712
            result = _read(args[-1].expr)
            for value, condition in reversed(args[:-1]):
                result = build.select(_read(condition, True), *_alike(_read(value), result))
            return result
        case "floor" | "ceiling":
            return _rounded(args[0], is_up=kind == "ceiling")
        case "Mod":
            a, b = _alike(*map(_read, args))
            # sympy's remainder has the sign of the divisor.
            is_same = a.type.is_float or args[1].is_positive
            return build.mod(a, b) if is_same else build.sub(a, build.mul(_floor_of(a, b), b))
        case "Abs":
            value = _read(args[0])
            return build.op("abs", value) if value.type.is_float else build.maximum(value, build.sub(0, value))
        case "sign":
            value = _read(args[0])
            return build.sub(*(build.cast(value.type, compare(value, 0)) for compare in (build.gt, build.lt)))
        case "Pow":
            return _power(*args)
        case "Add":
            return reduce(_plus, expr.as_ordered_terms()[1:], _read(expr.as_ordered_terms()[0]))
        case "Mul" if (fraction := expr.as_numer_denom())[1] != 1:
            return build.div(*(_as(F64, _read(part)) for part in fraction))
        case "Mul" if args[0] == -1:
            return build.sub(0, _read(-expr))
    if kind not in _OURS:
        raise HalideError(f"there is no counterpart to sympy's {kind}, in {str(expr)[:60]}")
    name, operands = _OURS[kind], [_read(arg) for arg in args]
    if name in _FUNCTIONS:
        return build.op(name, *(_as(F64, operand) for operand in operands))
    return reduce(lambda a, b: build.op(name, a, b), _alike(*operands))


def _connective(kind: str, operands: list[Expr]) -> Expr:
    if kind in ("Not", "ITE"):
        return build.op("not" if kind == "Not" else "select", *operands)
    if kind == "Implies":
        return build.or_(build.not_(operands[0]), operands[1])
    if kind == "Equivalent":
        return build.all_of(build.eq(operands[0], other) for other in operands[1:])
    return reduce(lambda a, b: build.op(_OURS[kind], a, b), operands)


def _plus(total: Expr, term: Any) -> Expr:
    is_negative = term.could_extract_minus_sign()
    return build.op("sub" if is_negative else "add", *_alike(total, _read(-term if is_negative else term)))


def _rounded(value: Any, *, is_up: bool) -> Expr:
    top, bottom = value.together().as_numer_denom()
    a, b = _alike(_read(-top if is_up else top), _read(bottom))
    if a.type.is_float:
        return build.op("ceil" if is_up else "floor", _as(F64, _read(value)))
    floor = build.div(a, b) if bottom.is_positive else _floor_of(a, b)
    return build.sub(0, floor) if is_up else floor


def _floor_of(a: Expr, b: Expr) -> Expr:
    """Euclidean division rounds down only for a positive divisor."""
    return build.select(build.lt(b, 0), build.div(build.sub(0, a), build.sub(0, b)), build.div(a, b))


def _power(base: Any, exponent: Any) -> Expr:
    value = _read(base)
    if exponent.is_Integer and 0 < exponent <= 64:
        return reduce(build.mul, [value] * int(exponent))
    if exponent.is_Integer and -64 <= exponent < 0:
        return build.div(1.0, _as(F64, _power(base, -exponent)))
    if exponent * 2 == 1:
        return build.op("sqrt", _as(F64, value))
    return build.op("pow", _as(F64, value), _as(F64, _read(exponent)))


def _alike(*operands: Expr) -> list[Expr]:
    widest = next(type_ for type_ in (F64, I64, I32, BOOL) if type_ in [operand.type for operand in operands])
    return [_as(widest, operand) for operand in operands]


def _as(type_: Type, value: Expr) -> Expr:
    return build.const(type_, value.value) if isinstance(value, Const) else build.cast(type_, value)
