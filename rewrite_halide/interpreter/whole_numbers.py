"""What the integer and logical operators compute on unbounded integers, where false and true are 0 and 1."""

from __future__ import annotations

import operator
from collections.abc import Callable

LONGEST_SHIFT = 128  # no type can tell a longer one from this


def _shift_left(a: int, places: int) -> int:
    return a << min(places, LONGEST_SHIFT) if places >= 0 else a >> -places


def _divide(a: int, b: int) -> int:
    return (a - a % abs(b)) // b if b else 0


ON_WHOLE_NUMBERS: dict[str, Callable[..., int]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(("and", "bitwise_and"), operator.and_),
    **dict.fromkeys(("or", "bitwise_or"), operator.or_),
    "not": operator.not_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "div": _divide,
    "mod": lambda a, b: a % abs(b) if b else 0,
    "min": min,
    "max": max,
    "select": lambda condition, a, b: a if condition else b,
    "shift_left": _shift_left,
    "shift_right": lambda a, places: _shift_left(a, -places),
}
