"""Expr and Type, each of which gives the other, and Halide's rules for bringing operands to one type."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import numpy as np

from ...interpreter import evaluate
from ...ir import build, nodes, types
from ...ir.errors import HalideError
from ...ir.types import BOOL, F32, F64, I32, I64, U8, U64, Kind
from ..enums import TypeCode
from ..offered import HalideClass, Omission, member_name, not_offered, stays_out
from .entities import Entity, shown
from .values import holds, holds_all

_INTEGERS = (int, np.integer, np.bool_)
_FLOATS = (float, np.floating)
_CODES = {"bool": TypeCode.UInt, "uint": TypeCode.UInt, "int": TypeCode.Int, "float": TypeCode.Float}
_BY_CODE = {(_CODES[type_.kind], type_.bits): type_ for type_ in types.SCALAR_TYPES}


class Type(HalideClass):
    """Handles and vectors can be described, but no expression has such a type."""

    __slots__ = ("_bits", "_code", "_lanes")

    def __init__(self, code: TypeCode = TypeCode.Handle, bits: int = 0, lanes: int | None = None) -> None:
        self._code, self._bits, self._lanes = code, bits, int(bits > 0) if lanes is None else lanes
        name = f"The type {member_name(TypeCode, code)}({bits})"
        if (code, bits) == (TypeCode.Float, 16):
            stays_out(name, Omission.HALF_FLOATS)
        if (code, bits) not in _BY_CODE and code is not TypeCode.Handle:
            not_offered(name)
        if not isinstance(self._lanes, _INTEGERS) or self._lanes < int(bits > 0):
            raise HalideError(f"a type cannot have {lanes!r} lanes")

    def code(self) -> TypeCode:
        return self._code

    def bits(self) -> int:
        return self._bits

    def bytes(self) -> int:
        return (self._bits + 7) // 8

    def lanes(self) -> int:
        return self._lanes

    def with_code(self, code: TypeCode) -> Type:
        return Type(code, self._bits, self._lanes)

    def with_bits(self, bits: int) -> Type:
        return Type(self._code, bits, self._lanes)

    def with_lanes(self, lanes: int) -> Type:
        return Type(self._code, self._bits, lanes)

    def element_of(self) -> Type:
        return self.with_lanes(1)

    def is_bool(self) -> bool:
        return self.is_uint() and self._bits == 1

    def is_int(self) -> bool:
        return self._code is TypeCode.Int

    def is_uint(self) -> bool:
        return self._code is TypeCode.UInt

    def is_float(self) -> bool:
        return self._code is TypeCode.Float

    def is_bfloat(self) -> bool:
        return False

    def is_handle(self) -> bool:
        return self._code is TypeCode.Handle

    def same_handle_type(self, other: Type) -> bool:
        """Always, since Python cannot say what a handle points to."""
        return isinstance(other, Type)

    def is_scalar(self) -> bool:
        return self._lanes == 1

    def is_vector(self) -> bool:
        return self._lanes != 1

    def can_represent(self, other: Type) -> bool:
        if self.is_handle() or _checked(other).is_handle() or self._lanes != other._lanes:
            return self == other
        return holds_all(ir_type(self.element_of()), ir_type(other.element_of()))

    def is_min(self, value: int) -> bool:
        return (self.is_int() or self.is_uint()) and value == ir_type(self.element_of()).lowest

    def is_max(self, value: int) -> bool:
        return (self.is_int() or self.is_uint()) and value == ir_type(self.element_of()).highest

    def min(self) -> Expr:
        return wrap(build.const(ir_type(self), -math.inf if self.is_float() else ir_type(self).lowest))

    def max(self) -> Expr:
        return wrap(build.const(ir_type(self), math.inf if self.is_float() else ir_type(self).highest))

    def _key(self) -> tuple[TypeCode, int, int]:
        return self._code, self._bits, self._lanes

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __str__(self) -> str:
        element = "bool" if self.is_bool() else f"{self._code.name.lower()}{self._bits}"
        return f"{element}x{self._lanes}" if self._lanes > 1 else element

    def __repr__(self) -> str:
        return f"<halide.Type {self}>"


def user_type(type_: types.Type) -> Type:
    return Type(_CODES[type_.kind], type_.bits)


def _checked(type_: Type) -> Type:
    if not isinstance(type_, Type):
        raise HalideError(f"expected a type such as UInt(8) or Float(32), not {type_!r}")
    return type_


def ir_type(type_: Type) -> types.Type:
    if _checked(type_).is_handle():
        stays_out("A value of type Handle", Omission.EXTERN)
    if type_.is_vector():
        raise HalideError(f"no value has the vector type {type_}: use {type_.element_of()}, and vectorize a loop")
    return _BY_CODE[type_._code, type_._bits]


def _forwards(name: str) -> Callable[[Operand, ExprLike], Expr]:
    def method(self: Operand, other: ExprLike) -> Any:
        return binary(name, self, other) if isinstance(other, ExprLike) else NotImplemented

    return method


def _backwards(name: str) -> Callable[[Operand, ExprLike], Expr]:
    def method(self: Operand, other: ExprLike) -> Any:
        return binary(name, other, self) if isinstance(other, ExprLike) else NotImplemented

    return method


class Operand(HalideClass):
    """Whatever can stand in an expression."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to these operators

    def _as_expr(self) -> Expr:
        raise NotImplementedError

    __add__, __radd__ = _forwards("add"), _backwards("add")
    __sub__, __rsub__ = _forwards("sub"), _backwards("sub")
    __mul__, __rmul__ = _forwards("mul"), _backwards("mul")
    __truediv__, __rtruediv__ = _forwards("div"), _backwards("div")
    __floordiv__, __rfloordiv__ = _forwards("floordiv"), _backwards("floordiv")
    __mod__, __rmod__ = _forwards("mod"), _backwards("mod")
    __pow__, __rpow__ = _forwards("pow"), _backwards("pow")
    __lshift__, __rlshift__ = _forwards("shift_left"), _backwards("shift_left")
    __rshift__, __rrshift__ = _forwards("shift_right"), _backwards("shift_right")
    __and__, __rand__ = _forwards("bitwise_and"), _backwards("bitwise_and")
    __or__, __ror__ = _forwards("bitwise_or"), _backwards("bitwise_or")
    __xor__, __rxor__ = _forwards("bitwise_xor"), _backwards("bitwise_xor")
    __lt__, __le__, __gt__, __ge__ = _forwards("lt"), _forwards("le"), _forwards("gt"), _forwards("ge")
    __eq__, __ne__ = _forwards("eq"), _forwards("ne")  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        return 0 - self

    def __invert__(self) -> Expr:
        return apply("not" if type_of(self).is_bool else "bitwise_not", self)

    def logical_not(self) -> Expr:
        return apply("not", self)


ExprLike = Operand | int | float | np.integer | np.floating | np.bool_


class Expr(Operand):
    __slots__ = ("_node", "_uses")
    _node: nodes.Expr | None
    _uses: frozenset[Entity]  # holds all that the node names, and keeps it alive

    def __init__(self, value: ExprLike | None = None) -> None:
        other = None if value is None else to_expr(value)
        self._node, self._uses = (None, frozenset()) if other is None else (other._node, other._uses)

    def _as_expr(self) -> Expr:
        return self

    def defined(self) -> bool:
        return self._node is not None

    def type(self) -> Type:
        return user_type(type_of(self))

    def __bool__(self) -> NoReturn:
        raise _NoTruthValue(
            f"{text_of(self)} has no truth value until the pipeline runs: write &, | and ~ for and, or and not, "
            "select for if, and Halide's min and max for Python's"
        )

    def __repr__(self) -> str:
        return f"<Expr of type {self.type()}: {text_of(self)}>" if self.defined() else "<undefined Expr>"


class _NoTruthValue(HalideError, ValueError):
    """Halide raises a ValueError."""


def wrap(node: nodes.Expr, uses: Iterable[Entity] = ()) -> Expr:
    expr = Expr()
    expr._node, expr._uses = node, frozenset(uses)
    return expr


def to_expr(value: ExprLike) -> Expr:
    if isinstance(value, Operand):
        return value._as_expr()
    if isinstance(value, bool | np.bool_):
        return wrap(build.const(BOOL, int(value)))
    if isinstance(value, _INTEGERS):
        type_ = next((type_ for type_ in (I32, I64) if holds(type_, int(value))), U64)
        return wrap(build.const(type_, int(value)))
    if isinstance(value, _FLOATS):
        return wrap(build.const(F32, float(value)))
    raise HalideError(f"expected an expression or a number, not {value!r}")


def is_defined(value: ExprLike | None) -> bool:
    return value is not None and (not isinstance(value, Expr) or value.defined())


def node_of(value: ExprLike) -> nodes.Expr:
    node = to_expr(value)._node
    if node is None:
        raise HalideError("an undefined Expr has no value")
    return node


def type_of(value: ExprLike) -> types.Type:
    return node_of(value).type


def text_of(value: ExprLike) -> str:
    """For messages: cut short if it is long."""
    text = shown(repr(node_of(value)))
    return text if len(text) <= 200 else f"{text[:200]} ..."


def uses_of(values: Iterable[ExprLike]) -> frozenset[Entity]:
    uses: frozenset[Entity] = frozenset()
    for value in values:
        more = to_expr(value)._uses
        uses = more if uses <= more else uses if more <= uses else uses | more
    return uses


def constant_of(value: ExprLike) -> int | float | None:
    return build.constant_of(node_of(value))


def apply(operator: str, *operands: ExprLike) -> Expr:
    """An operator of the IR, on operands whose types already fit it."""
    exprs = [to_expr(operand) for operand in operands]
    return wrap(build.op(operator, *map(node_of, exprs)), uses_of(exprs))


def convert(type_: types.Type, value: ExprLike) -> Expr:
    """Halide's cast. A constant stays a constant, and bool is a 1-bit integer, which keeps the lowest bit."""
    expr = to_expr(value)
    node = node_of(expr)
    if type_ == F64 and isinstance(value, _FLOATS) and not holds(F32, float(value)):
        warnings.warn(f"{value} is rounded to float32, as in Halide: write f64({value})", RuntimeWarning, 4)
    if node.type == type_:
        return expr
    if type_.is_bool:
        converted = build.ne(build.op("bitwise_and", build.cast(I64, node) if node.type.is_float else node, 1), 0)
    else:
        converted = build.cast(type_, node)
    if isinstance(node, nodes.Const):
        converted = build.const(type_, evaluate(converted).item())
    return wrap(converted, expr._uses)


def index(value: ExprLike, role: str) -> Expr:
    """As an int32, which must lose nothing."""
    if type_of(value).is_float or (type_of(value) != I32 and type_of(value).bits >= 32):
        raise HalideError(f"{role} is {text_of(value)}, of type {type_of(value)}: cast it to Int(32)")
    return convert(I32, value)


def matched(a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    """Both in the wider type: float if either is, and otherwise signed if either is."""
    ta, tb = type_of(a), type_of(b)
    if ta.is_float or tb.is_float:
        common = F64 if F64 in (ta, tb) else F32
    elif ta.is_signed or tb.is_signed:
        common = types.Type(Kind.INT, max(ta.bits, tb.bits))
    else:
        common = ta if ta.bits > tb.bits else tb
    return convert(common, a), convert(common, b)


def _beside(literal: ExprLike, other: ExprLike) -> ExprLike:
    """A Python integer that fits an int32 takes the type of the expression beside it."""
    if not isinstance(literal, _INTEGERS) or not isinstance(other, Operand) or not holds(I32, int(literal)):
        return literal
    if not holds(type_of(other), int(literal)):
        raise HalideError(f"the constant {literal} does not fit {type_of(other).dtype}, the type of {text_of(other)}")
    return wrap(build.const(type_of(other), int(literal)))


def _has_too_many_digits(literal: float) -> bool:
    """Whether the nearest float32 is another number, and would also be written as one. That of 0.1 is not."""
    with np.errstate(over="ignore"):
        return not holds(F32, literal) and float(str(np.float32(literal))) != literal


def binary(operator: str, a: ExprLike, b: ExprLike) -> Expr:
    """A Python operator."""
    if operator == "pow":
        return power(a, b)
    if operator in _OPPOSITE_SHIFT:
        return _shift(operator, a, b)
    for literal, other in ((a, b), (b, a)):
        if isinstance(literal, float) and not type_of(other).is_float and _has_too_many_digits(literal):
            warnings.warn(f"{literal} is rounded to float32, as in Halide: write f32() or f64()", RuntimeWarning, 3)
    a, b = _beside(a, b), _beside(b, a)
    if operator in _LOGICAL and type_of(a).is_signed != type_of(b).is_signed:
        raise HalideError(f"{operator} needs two signed or two unsigned integers, not {type_of(a)} and {type_of(b)}")
    if operator == "floordiv":
        quotient = arithmetic("div", a, b)
        return apply("floor", quotient) if type_of(quotient).is_float else quotient
    return arithmetic(operator, a, b)


_LOGICAL = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "ne"}
_OPPOSITE_SHIFT = {"shift_left": "shift_right", "shift_right": "shift_left"}


def arithmetic(operator: str, a: ExprLike, b: ExprLike) -> Expr:
    a, b = matched(a, b)
    if not type_of(a).is_bool or operator in ("eq", "ne"):
        return apply(operator, a, b)
    if operator in _LOGICAL:
        return apply(_LOGICAL[operator], a, b)
    return convert(BOOL, apply(operator, convert(U8, a), convert(U8, b)))


def _shift(operator: str, a: ExprLike, amount: ExprLike) -> Expr:
    if isinstance(amount, _INTEGERS) and amount < 0:
        return _shift(_OPPOSITE_SHIFT[operator], a, -int(amount))
    amount = _beside(amount, a)
    ta, tb = type_of(a), type_of(amount)
    if not ta.is_integer or tb.is_float:
        raise HalideError(f"{operator} is not defined on {ta}, {tb}")
    result = types.Type(ta.kind, max(ta.bits, tb.bits))
    a = convert(result, a)
    # The IR wants the amount in the value's type, where it must keep its meaning.
    if tb.is_signed and not ta.is_signed:
        distance = convert(result, apply("abs", amount))
        return apply(
            "select", to_expr(amount) < 0, *(apply(o, a, distance) for o in (_OPPOSITE_SHIFT[operator], operator))
        )
    if tb.highest > result.highest:
        amount = apply("min", amount, convert(tb, result.bits))
    return apply(operator, a, convert(result, amount))


def to_float(value: ExprLike) -> Expr:
    return convert(F64 if type_of(value) == F64 else F32, value)


def power(base: ExprLike, exponent: ExprLike) -> Expr:
    """A constant signed exponent multiplies out, in the base's type."""
    count = constant_of(exponent)
    if not isinstance(count, int) or not type_of(exponent).is_signed:
        return apply("pow", to_float(base), convert(type_of(to_float(base)), exponent))
    result = one = convert(type_of(base), 1)
    for position, bit in enumerate(f"{abs(count):b}" if count else ""):
        result = to_expr(base) if position == 0 else result * result * to_expr(base) if bit == "1" else result * result
    return one / result if count < 0 else result
