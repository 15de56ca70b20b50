"""Scalar and vector types."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any


class Kind(StrEnum):
    BOOL = "bool"
    INT = "int"
    UINT = "uint"
    FLOAT = "float"
    HANDLE = "handle"


class _Interned(type):
    def __call__(cls, kind: Kind, bits: int, lanes: int = 1) -> Any:
        key = kind, bits, lanes
        return _types.get(key) or _types.setdefault(key, super().__call__(Kind(kind), int(bits), int(lanes)))


_types: dict[tuple[Kind, int, int], Type] = {}


@dataclass(frozen=True, eq=False)
class Type(metaclass=_Interned):
    """Two types are equal exactly when they are the same object, which is quick to hash."""

    kind: Kind
    bits: int
    lanes: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return Type, (self.kind, self.bits, self.lanes)

    @cached_property
    def is_bool(self) -> bool:
        return self.kind is Kind.BOOL

    @cached_property
    def is_float(self) -> bool:
        return self.kind is Kind.FLOAT

    @cached_property
    def is_signed(self) -> bool:
        """A signed integer."""
        return self.kind is Kind.INT

    @cached_property
    def is_integer(self) -> bool:
        """Signed or unsigned, but not bool."""
        return self.kind is Kind.INT or self.kind is Kind.UINT

    @cached_property
    def is_index(self) -> bool:
        """int32 or int64, whose overflow is outside the contract. Every other integer type wraps."""
        return self.kind is Kind.INT and self.bits >= 32

    @cached_property
    def is_vector(self) -> bool:
        return self.lanes > 1

    @cached_property
    def element(self) -> Type:
        return self.with_lanes(1)

    @cached_property
    def lowest(self) -> int:
        """The least value of an integer or bool type."""
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    @cached_property
    def highest(self) -> int:
        """The greatest value of an integer or bool type."""
        return (1 << (self.bits - self.is_signed)) - 1

    @cached_property
    def short_name(self) -> str:
        """The element type as rules spell it: u8, i32, f64, bool."""
        return self.kind.value if self.kind in (Kind.BOOL, Kind.HANDLE) else f"{self.kind[0]}{self.bits}"

    @cached_property
    def dtype(self) -> str:
        """The element type as NumPy spells it."""
        return "bool" if self.is_bool else f"{self.kind}{self.bits}"

    def with_lanes(self, lanes: int) -> Type:
        return self if lanes == self.lanes else Type(self.kind, self.bits, lanes)

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits."""
        return (value - self.lowest) % (1 << self.bits) + self.lowest

    def __str__(self) -> str:
        element = "uint1" if self.is_bool else f"{self.kind}{self.bits}"
        return f"{element}x{self.lanes}" if self.is_vector else element

    __repr__ = __str__


BOOL = Type(Kind.BOOL, 1)
I8, I16, I32, I64 = (Type(Kind.INT, bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type(Kind.UINT, bits) for bits in (8, 16, 32, 64))
F32, F64 = (Type(Kind.FLOAT, bits) for bits in (32, 64))
HANDLE = Type(Kind.HANDLE, 64)

INTEGER_TYPES = (I8, I16, I32, I64, U8, U16, U32, U64)
FLOAT_TYPES = (F32, F64)
SCALAR_TYPES = (BOOL, *INTEGER_TYPES, *FLOAT_TYPES)
