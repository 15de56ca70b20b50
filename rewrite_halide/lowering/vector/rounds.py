"""Innermost loops that take several iterations at a time."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import cast

from ...engine.direct import applied, minus, plus, quotient, times
from ...ir import build
from ...ir.contents import buffers_read
from ...ir.nodes import Block, Expr, For, ForKind, LetStmt, Stmt, Store
from ...ir.traversal import substitute
from ...ir.types import I32
from .accesses import is_plain_store


def stores_in(loop: For) -> Sequence[Store]:
    """Its body with its coordinates' names spelled out, if it is serial and has only stores."""
    body, lets = loop.body, dict[str, Expr]()
    while isinstance(body, LetStmt) and body.value.type == I32 and not buffers_read(body.value):
        lets[body.name] = substitute(body.value, lets)
        body = body.body
    parts = body.stmts if isinstance(body, Block) else (body,)
    if loop.kind is not ForKind.SERIAL or not all(isinstance(part, Store) for part in parts):
        return ()
    return [cast(Store, substitute(part, lets)) for part in parts]


def plain_stores_of(loop: For) -> Sequence[Store]:
    """Those, if they are unconditional, and the loop reads no memory for its bounds."""
    stores = stores_in(loop)
    return stores if all(map(is_plain_store, stores)) and not buffers_read(loop.min) | buffers_read(loop.extent) else ()


def in_rounds(loop: For, size: int, one_round: Callable[[Expr], Stmt]) -> Stmt:
    """`one_round` gives the iterations from a first one on. Those that are left over run as before."""
    rounds = quotient(applied("max", loop.extent, 0), size)
    whole = For(loop.name, build.i32(0), rounds, one_round(plus(loop.min, times(build.variable(loop.name), size))))
    done = times(rounds, size)
    rest = For(loop.name, plus(loop.min, done), minus(loop.extent, done), loop.body)
    return whole if build.constant_of(rest.extent) == 0 else build.block(whole, rest)
