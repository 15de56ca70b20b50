"""Types as users name them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from ...ir import build, types
from ...ir.errors import HalideError
from ..enums import TypeCode
from ..offered import HalideClass, not_offered

if TYPE_CHECKING:
    from .expr import Expr

_CODES = {"bool": TypeCode.UInt, "uint": TypeCode.UInt, "int": TypeCode.Int, "float": TypeCode.Float}
_BY_CODE = {(_CODES[type_.kind], type_.bits): type_ for type_ in types.SCALAR_TYPES}
_BY_DTYPE = {np.dtype(type_.dtype): type_ for type_ in types.SCALAR_TYPES}


class Type(HalideClass):
    __slots__ = ("_type",)

    def __init__(self, code: TypeCode, bits: int, lanes: int = 1) -> None:
        if (code, bits) not in _BY_CODE or lanes != 1:
            not_offered(f"The type {code.name}({bits}{f', {lanes}' * (lanes != 1)})")
        self._type = _BY_CODE[code, bits]

    def code(self) -> TypeCode:
        return _CODES[self._type.kind]

    def bits(self) -> int:
        return self._type.bits

    def bytes(self) -> int:
        return (self.bits() + 7) // 8

    def lanes(self) -> int:
        return 1

    def with_code(self, code: TypeCode) -> Type:
        return Type(code, self.bits())

    def with_bits(self, bits: int) -> Type:
        return Type(self.code(), bits)

    def element_of(self) -> Type:
        return self

    def is_bool(self) -> bool:
        return self._type.is_bool

    def is_int(self) -> bool:
        return self._type.is_signed

    def is_uint(self) -> bool:
        return self.code() is TypeCode.UInt

    def is_float(self) -> bool:
        return self._type.is_float

    def is_scalar(self) -> bool:
        return True

    def is_vector(self) -> bool:
        return False

    def can_represent(self, other: Type) -> bool:
        return holds_all(self._type, ir_type(other))

    def min(self) -> Expr:
        return self._constant(-math.inf if self.is_float() else self._type.lowest)

    def max(self) -> Expr:
        return self._constant(math.inf if self.is_float() else self._type.highest)

    def _constant(self, value: float) -> Expr:
        from .expr import wrap  # which imports this module

        return wrap(build.const(self._type, value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self._type == other._type

    def __hash__(self) -> int:
        return hash(self._type)

    def __str__(self) -> str:
        return self._type.dtype

    def __repr__(self) -> str:
        return f"<Type {self}>"


def Int(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Int, bits, lanes)


def UInt(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.UInt, bits, lanes)


def Float(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Float, bits, lanes)


def Bool(lanes: int = 1) -> Type:
    return UInt(1, lanes)


def user_type(type_: types.Type) -> Type:
    return Type(_CODES[type_.kind], type_.bits)


def ir_type(type_: Type) -> types.Type:
    if not isinstance(type_, Type):
        raise HalideError(f"expected a type such as UInt(8) or Float(32), not {type_!r}")
    return type_._type


def element_type(dtype: np.dtype[Any]) -> types.Type:
    if dtype not in _BY_DTYPE:
        raise HalideError(
            f"arrays of {dtype} are not supported: use bool, 8- to 64-bit integers, float32 or float64, "
            "in the machine's byte order"
        )
    return _BY_DTYPE[dtype]


def holds_all(wide: types.Type, narrow: types.Type) -> bool:
    """Whether every value of `narrow` is one of `wide`."""
    if wide.is_float:
        return narrow.bits <= wide.bits if narrow.is_float else 2 * narrow.bits <= wide.bits
    return not narrow.is_float and wide.lowest <= narrow.lowest and narrow.highest <= wide.highest


def holds(type_: types.Type, value: int | float) -> bool:
    """Whether a number is exactly a value of the type."""
    if type_.is_float:
        return value != value or build.constant_of(build.const(type_, value)) == value
    return type_.lowest <= value <= type_.highest and value == int(value)
