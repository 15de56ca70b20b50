"""Python numbers as values of a type."""

from __future__ import annotations

import numpy as np

from ...ir import types
from ...ir.errors import HalideError
from .types import holds


def scalar_of(type_: types.Type, value: object, role: str) -> np.generic:
    """A float is rounded to a float type. Anything else must fit exactly."""
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float) or not (type_.is_float or holds(type_, number)):
        raise HalideError(f"{role} has type {type_.dtype}, and cannot be {value!r}")
    scalar: np.generic = np.dtype(type_.dtype).type(number)
    return scalar
