"""Innermost loops that take several iterations at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from ...engine.direct import applied, minus, plus, quotient, times
from ...ir import build
from ...ir.contents import buffers_read
from ...ir.nodes import Block, Expr, For, ForKind, Stmt, Store
from .accesses import is_plain_store


def plain_stores_of(loop: For) -> Sequence[Store]:
    """Its body, if it is serial, has only unconditional stores, and reads no memory for its bounds."""
    parts = loop.body.stmts if isinstance(loop.body, Block) else (loop.body,)
    if loop.kind is not ForKind.SERIAL or not all(map(is_plain_store, parts)):
        return ()
    return () if buffers_read(loop.min) or buffers_read(loop.extent) else cast(Sequence[Store], parts)


def in_rounds(loop: For, size: int, one_round: Callable[[Expr], Stmt]) -> Stmt:
    """`one_round` gives the iterations from a first one on. Those that are left over run as before."""
    rounds = quotient(applied("max", loop.extent, 0), size)
    whole = For(loop.name, build.i32(0), rounds, one_round(plus(loop.min, times(build.variable(loop.name), size))))
    done = times(rounds, size)
    rest = For(loop.name, plus(loop.min, done), minus(loop.extent, done), loop.body)
    return whole if build.constant_of(rest.extent) == 0 else build.block(whole, rest)
