"""How a kernel writes a message to its log."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.types import U8, U64
from ..messages import HEADER_ROWS
from .dialect import C, unsigned
from .terms import Term, Writer

LOG_PARAMETERS = "__global ulong *log_rows, const uint log_width, const uint log_height"


def write_entry(c: C, out: Writer, number: int, values: Sequence[Term], is_failure: bool) -> None:
    bits = (c.convert(v, U8) if v.type.is_bool else c.reinterpret(v, unsigned(v.type)) for v in values)
    words = [str(number), *out.spell(*(c.convert(value, U64) for value in bits))]
    row, counter = out.temporary(), f"(volatile __global uint *)log_rows + {int(is_failure)}"
    if is_failure:
        out.line(f"const uint {row} = atomic_xchg({counter}, 1) ? log_height : 1;")
    else:
        out.line(f"const uint {row} = {HEADER_ROWS} + atomic_inc({counter});")
        out.line(f"if ({row} > log_height) atomic_xchg({counter}, log_height);")  # so that it cannot wrap
    with out.block(f"if ({row} < log_height)"):
        for column, word in enumerate(words):
            out.line(f"log_rows[{row} * log_width + {column}] = {word};")
