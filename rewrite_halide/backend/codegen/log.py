"""What kernels print, and the assertions that fail in them: logged on the device, and put into words on the host.

The log is a table of 64-bit words. Row 0 has two 32-bit counters, row 1 the first failure, and the rest are lines.
A row starts with the number of its message, which its values follow.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.names import as_typed
from ...ir.nodes import Call, CallKind, Expr, StringImm
from ...ir.types import U8, U64, Type
from .dialect import C, unsigned
from .terms import Term, Writer

LOG_PARAMETERS = "__global ulong *log_rows, const uint log_width, const uint log_height"
_HEADER_ROWS = 2
_MOST_WORDS = 1 << 22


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


def new_log(messages: Sequence[Message]) -> Array:
    width = 1 + max(len(message.types) for message in messages)
    lines = 0 if all(message.is_failure for message in messages) else _MOST_WORDS // width
    return np.zeros((_HEADER_ROWS + lines, width), np.uint64)


def write_entry(c: C, out: Writer, number: int, values: Sequence[Term], is_failure: bool) -> None:
    bits = (c.convert(v, U8) if v.type.is_bool else c.reinterpret(v, unsigned(v.type)) for v in values)
    words = [str(number), *out.spell(*(c.convert(value, U64) for value in bits))]
    row, counter = out.temporary(), f"(volatile __global uint *)log_rows + {int(is_failure)}"
    if is_failure:
        out.line(f"const uint {row} = atomic_xchg({counter}, 1) ? log_height : 1;")
    else:
        out.line(f"const uint {row} = {_HEADER_ROWS} + atomic_inc({counter});")
        out.line(f"if ({row} > log_height) atomic_xchg({counter}, log_height);")  # so that it cannot wrap
    with out.block(f"if ({row} < log_height)"):
        for column, word in enumerate(words):
            out.line(f"log_rows[{row} * log_width + {column}] = {word};")


def report(messages: Sequence[Message], log: Array) -> None:
    """Print the lines, and raise the failure."""

    def read(row: Array) -> str:
        message = messages[int(row[0])]
        words = zip(row[1:], message.types, strict=False)
        return message.in_words((word.astype(f"u{max(8, t.bits) // 8}").view(t.dtype) for word, t in words))

    lines, failed = log[0, :1].view(np.uint32)
    for row in log[_HEADER_ROWS:][:lines]:
        print(read(row), end="")
    if lines > len(log) - _HEADER_ROWS:
        print(f"(only the first {len(log) - _HEADER_ROWS} lines of this kernel are shown)")
    if failed:
        raise HalideError(read(log[1]))
