"""Compute each stored value with the device's cheapest instructions, in the narrowest types that pay."""

from __future__ import annotations

from functools import cache
from typing import cast

from ...engine import Engine
from ...engine.selection import cheapest_instructions
from ...ir.contents import buffers_read, statements
from ...ir.nodes import LetStmt, Load, Node, Stmt, Store
from ...ir.traversal import children, with_children
from ...ir.types import I32, I64
from ..vector import steps_from_ramp


def select_instructions(root: Stmt, engine: Engine) -> Stmt:
    stmts = list(statements(root))
    updated = {stmt.index for stmt in stmts if isinstance(stmt, Store)}  # an atomic update is known by its one index

    @cache
    def is_lookup(load: Load) -> bool:
        return load.index not in updated and not steps_from_ramp(load.index) and bool(buffers_read(load.index))

    # A scalar let of an index type is a coordinate, unless it reads memory.
    values = {
        stmt: stmt.value
        for stmt in stmts
        if isinstance(stmt, Store | LetStmt)
        if isinstance(stmt, Store) or stmt.value.type not in (I32, I64) or buffers_read(stmt.value)
    }
    found = cheapest_instructions(engine, dict.fromkeys(values.values()), is_lookup)
    if not found:
        return root
    done: dict[Node, Node] = {}
    for stmt in stmts:
        parts = [done.get(child, child) for child in children(stmt)]
        if isinstance(stmt, Store | LetStmt) and stmt in values:
            parts[0] = found.get(stmt.value, stmt.value)
        done[stmt] = with_children(stmt, parts)
    return cast(Stmt, done[root])
