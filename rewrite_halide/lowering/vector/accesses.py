"""Vector loads and stores in the forms that `memory.rules` gives them, and the forms that the emitter knows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import cast

from ...engine.direct import current_rewriter, uniform
from ...ir import build
from ...ir.contents import statements
from ...ir.nodes import Block, Expr, Load, Node, Op, Shuffle, Stmt, Store
from ...ir.traversal import children, transform, with_children
from ...rules.language import Stage

_MOST_STEPS = 8


def is_ramp(expr: Expr) -> bool:
    return isinstance(expr, Op) and expr.op == "ramp"


def steps_from_ramp(index: Expr) -> tuple[Op, list[tuple[str, Expr]]] | None:
    """A ramp of stride 1, and the few scalars that are then added to it or that bound it, if that is the index."""
    steps: list[tuple[str, Expr]] = []
    while isinstance(index, Op) and index.type.is_index and len(steps) <= _MOST_STEPS:
        if index.op == "ramp":
            return (index, steps[::-1]) if build.constant_of(index.args[1]) == 1 else None
        if index.op not in ("add", "sub", "min", "max"):
            break
        operands = [uniform(arg) for arg in index.args]
        index, scalar = operands[::-1] if (name := index.op) != "sub" and operands[1].type.is_vector else operands
        if scalar.type.is_vector:
            break
        steps.append((name, scalar))
    return None


def is_plain_store(node: Node) -> bool:
    return isinstance(node, Store) and build.constant_of(node.predicate) == 1


def map_plain_stores(root: Stmt, change: Callable[[Sequence[Store]], Sequence[Stmt]]) -> Stmt:
    """`change` gets each stretch of unconditional stores that follow each other."""

    def changed(node: Node, parts: list[Node]) -> Node:
        if not isinstance(node, Block):
            return node if is_plain_store(node) else with_children(node, [alone(part) for part in parts])
        stretches = groupby(cast(list[Store], parts), is_plain_store)
        return build.block(*(stmt for plain, run in stretches for stmt in (change([*run]) if plain else run)))

    def alone(node: Node) -> Node:
        return build.block(*change([cast(Store, node)])) if is_plain_store(node) else node

    done: dict[Node, Node] = {}
    for stmt in statements(root):
        done[stmt] = changed(stmt, [done.get(part, part) for part in children(stmt)])
    return cast(Stmt, alone(done[root]))


def place_of(store: Store) -> Load:
    """The load of what a store writes. A line that only reorders its lanes serves the store too."""
    return Load(store.value.type, store.name, store.index, store.predicate)


def densify_accesses(root: Stmt) -> Stmt:
    rewriter = current_rewriter().at(Stage.MEMORY)

    def change(node: Node) -> Node:
        if isinstance(node, Store) and node.value.type.is_vector:
            place, lanes = rewriter.rewritten(place_of(node)), range(node.value.type.lanes)
            if isinstance(place, Shuffle) and sorted(place.indices) == list(lanes):
                load, *others = place.vectors
                if isinstance(load, Load) and load.type == node.value.type and not others:
                    value = build.shuffle([node.value], map(place.indices.index, lanes))
                    return build.store(node.name, value, load.index)
        return rewriter.rewritten(node) if isinstance(node, Load) and node.type.is_vector else node

    return transform(root, change)
