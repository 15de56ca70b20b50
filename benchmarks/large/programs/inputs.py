"""The programs' sizes, and their inputs as ImageParams and Params, whose shapes and values no compiler sees."""

from typing import Any, NamedTuple

import numpy as np


class Size(NamedTuple):
    width: int
    height: int
    depth: int = 1  # a pyramid's levels, an iteration's steps, or a batch's pictures


def image(hl: Any, name: str, array: np.ndarray) -> Any:
    buffer = hl.Buffer(array)
    parameter = hl.ImageParam(buffer.type(), array.ndim, name)
    parameter.set(buffer)
    return parameter


def param(hl: Any, name: str, value: float) -> Any:
    """An int32 or a float32, as the value is."""
    parameter = hl.Param(hl.Int(32) if isinstance(value, int) else hl.Float(32), name)
    parameter.set(value)
    return parameter
