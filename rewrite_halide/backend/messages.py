"""What a program prints, and says when an assertion fails.

A kernel writes its messages to a log, which is a table of 64-bit words. Row 0 has two 32-bit counters, row 1 the
first failure, and the rest are lines. A row starts with the number of its message, which its values follow.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..ir.errors import HalideError
from ..ir.names import as_typed
from ..ir.nodes import Call, CallKind, Expr, StringImm
from ..ir.types import Type

HEADER_ROWS = 2


@dataclass(frozen=True)
class Message:
    parts: tuple[str | Type, ...]  # text, and the type of each value in between
    is_failure: bool

    @staticmethod
    def of(parts: Iterable[str | Expr], is_failure: bool) -> Message:
        return Message(tuple(part if isinstance(part, str) else part.type for part in parts), is_failure)

    @property
    def types(self) -> list[Type]:
        return [part for part in self.parts if isinstance(part, Type)]

    def in_words(self, values: Iterable[Any]) -> str:
        def text(value: Any, type_: Type) -> str:
            if type_.is_float and not self.is_failure:
                return format(value, "f" if type_.bits == 32 else "e")  # as Halide prints them
            return str(value if type_.is_integer else np.dtype(type_.dtype).type(value))

        texts = map(text, values, self.types)
        return as_typed("".join(part if isinstance(part, str) else next(texts) for part in self.parts))


def message_parts(expr: Expr) -> list[str | Expr]:
    """The text and the values of a message, or of a call to `print`."""
    if isinstance(expr, Call) and expr.kind is CallKind.INTRINSIC:
        if expr.name not in ("stringify", "print"):
            raise HalideError(f"OpenCL has no intrinsic {expr.name}")
        return [part for arg in expr.args for part in message_parts(arg)]
    return [expr.value if isinstance(expr, StringImm) else expr]
