"""Which numbers and arrays a type holds."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir import build, types
from ...ir.errors import HalideError

_BY_DTYPE = {np.dtype(type_.dtype): type_ for type_ in types.SCALAR_TYPES}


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


def scalar_of(type_: types.Type, value: object, role: str) -> np.generic:
    """A float is rounded to a float type. Anything else must fit exactly."""
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float) or not (type_.is_float or holds(type_, number)):
        raise HalideError(f"{role} has type {type_.dtype}, and cannot be {value!r}")
    scalar: np.generic = np.dtype(type_.dtype).type(number)
    return scalar
