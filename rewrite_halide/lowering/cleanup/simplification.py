"""Simplifies a program's statements, and gives the e-graph no more than it needs."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from ...engine.encoding import reads_memory
from ...engine.queries import expose_lets
from ...ir.contents import inner_statements, statements
from ...ir.nodes import NO_OP, Call, CallKind, Evaluate, Expr, For, LetStmt, Node, Stmt, Variable
from ...ir.traversal import count_nodes, free_variables, replace, substitute, transform, walk
from ...ir.types import HANDLE
from .naming import name_outer_terms, without_idle_names
from .offsets import with_offsets_outside

if TYPE_CHECKING:
    from ...engine import Engine

_MOST_NODES_IN_A_CUT = 16


def simplify_statements(
    root: Stmt, engine: Engine, opaque: Collection[str], simplified: Stmt = NO_OP
) -> tuple[Stmt, frozenset[str]]:
    """Loops that are a part of `simplified` stay as they are. Also gives the lets that are opaque from now on."""
    root = with_offsets_outside(root) if simplified is NO_OP else root
    done = {stmt for stmt in statements(simplified) if isinstance(stmt, For)}
    outermost = walk(root, below=lambda node: () if node in done else inner_statements(node))
    calls = {loop: _stand_in(loop, number) for number, loop in enumerate(outermost) if loop in done}
    rest = replace(root, {loop: Evaluate(call) for loop, call in calls.items()})
    rest, names = name_outer_terms(expose_lets(rest, opaque), opaque)
    cuts = set(opaque) - {stmt.name for stmt in statements(simplified) if isinstance(stmt, LetStmt)}
    rest, hidden = (rest, {}) if simplified is NO_OP else _with_long_values_hidden(rest, cuts)
    rest = replace(engine.simplify(rest, names.union(opaque)), hidden)
    loops = {call.name: (loop, call) for loop, call in calls.items()}

    def restored(node: Node) -> Node:
        if not (isinstance(node, Evaluate) and isinstance(node.value, Call) and node.value.name in loops):
            return node
        loop, call = loops[node.value.name]
        pairs = zip(call.args, node.value.args, strict=True)
        return substitute(loop, {old.name: new for old, new in pairs if isinstance(old, Variable) and new is not old})

    return without_idle_names(transform(rest, restored), names), names.union(opaque)


def _with_long_values_hidden(root: Stmt, names: Collection[str]) -> tuple[Stmt, dict[Expr, Expr]]:
    """Also gives what each stand-in hides.

    The cuts of a partition are computed once for a whole loop, and the solver has them in linear forms already. With
    a case for each condition that it solved, they could keep the e-graph busy for a minute.
    """
    hidden: dict[Expr, Expr] = {}

    def hide(node: Node) -> Node:
        if not (isinstance(node, LetStmt) and node.name in names and count_nodes(node.value) > _MOST_NODES_IN_A_CUT):
            return node
        name, type_ = f"hidden.{len(hidden)}", node.value.type
        stand_in = Call(type_, name, (), CallKind.INTRINSIC) if reads_memory(node.value) else Variable(type_, name)
        hidden[stand_in] = node.value
        return LetStmt(node.name, stand_in, node.body)

    return transform(root, hide), hidden


def _stand_in(loop: Node, number: int) -> Call:
    """Its arguments keep the loop's variables alive, and follow them where they are renamed."""
    variables = sorted(free_variables(loop), key=lambda variable: variable.name)
    return Call(HANDLE, f".loop{number}", tuple(variables), CallKind.INTRINSIC)
