"""Intervals whose ends are terms."""

from __future__ import annotations

import math
from functools import cache
from typing import NamedTuple

from ...ir.nodes import FALSE, TRUE, Const, Expr
from ...ir.types import I32, I64, Type
from .ends import constant
from .rewriting import current_rewriter


class Interval(NamedTuple):
    """None is no bound, and nor is a float end that turns out to be NaN. The ends have the type `end_type` gives."""

    min: Expr | None = None
    max: Expr | None = None
    is_number: Expr = TRUE  # where this holds, no value is NaN

    @property
    def constants(self) -> tuple[int, int] | None:
        """The ends of an interval of integers, if both are constant."""
        low, high = constant(self.min), constant(self.max)
        return None if low is None or high is None else (low, high)


def end_type(type_: Type) -> Type:
    """Types that wrap get wide ends, in which their arithmetic doesn't."""
    return type_ if type_ == I32 or not type_.is_integer else I64


def extremes(type_: Type) -> tuple[int | float, int | float]:
    return (-math.inf, math.inf) if type_.is_float else (type_.lowest, type_.highest)


@cache
def whole(type_: Type) -> Interval:
    """Any value of the type."""
    if type_.is_float or type_.is_index:
        return Interval(is_number=FALSE if type_.is_float else TRUE)
    wide = end_type(type_)
    return Interval(Const(wide, type_.lowest), Const(wide, type_.highest) if type_.highest <= wide.highest else None)


def point(value: Expr) -> Interval:
    """One value, which may be unknown until the program runs."""
    type_ = value.type
    if type_ is I32:
        return Interval(value, value)
    if type_.is_float:
        return Interval(value, value, current_rewriter().op("eq", value, value))
    if type_.highest > I64.highest and not (isinstance(value, Const) and value.value <= I64.highest):
        return whole(type_)
    end = current_rewriter().cast(end_type(type_), value)
    return Interval(end, end)
