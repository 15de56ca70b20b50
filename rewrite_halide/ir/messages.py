"""The text that a program prints, or fails with."""

from __future__ import annotations

from typing import Any

from .errors import HalideError
from .nodes import Call, CallKind, Expr, StringImm
from .types import Type


def message_parts(expr: Expr) -> list[str | Expr]:
    """The text and the values of a message, or of a call to `print`."""
    if isinstance(expr, Call) and expr.kind is CallKind.INTRINSIC:
        if expr.name not in ("stringify", "print"):
            raise HalideError(f"OpenCL has no intrinsic {expr.name}")
        return [part for arg in expr.args for part in message_parts(arg)]
    return [expr.value if isinstance(expr, StringImm) else expr]


def printed(value: Any, type_: Type) -> str:
    """A scalar, as Halide prints it."""
    if type_.is_float:
        return format(float(value), "f" if type_.bits == 32 else "e")
    return ("true" if value else "false") if type_.is_bool else str(value)
