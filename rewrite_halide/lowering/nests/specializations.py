"""What a specialization's condition means for the definitions inside it, and how a run tests it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...ir import build
from ...ir.contents import conjuncts
from ...ir.definitions import Definition
from ...ir.nodes import FALSE, TRUE, Const, Expr, Node, Op, Variable
from ...ir.traversal import children, free_variables, replace, transform, walk
from ...schedule.accesses import calls_in, expressions_of, map_definition
from .host import Host

if TYPE_CHECKING:
    from ...engine import Engine

_CANNOT_OVERFLOW = frozenset(["eq", "ne", "lt", "le", "gt", "ge", "min", "max", "mod", "bitwise_and"])


def as_tested(condition: Expr, name: str, host: Host) -> Expr:
    """The host checks only the branch that it would choose, so it decides what a device might round or wrap."""

    def operands(node: Node) -> tuple[Node, ...]:
        return children(node) if isinstance(node, Op) and all(arg.type.is_bool for arg in node.args) else ()

    def is_exact(node: Node) -> bool:
        return not isinstance(node, Op) or (node.op in _CANNOT_OVERFLOW and not node.args[0].type.is_float)

    tests = [node for node in walk(condition, below=operands) if isinstance(node, Op) and not operands(node)]
    unsure = [test for test in tests if not all(map(is_exact, walk(test)))]
    return replace(condition, {test: host.computed(test, f"{name}.specialized") for test in unsure})


def settled(definition: Definition, assumed: Expr, engine: Engine) -> Definition:
    """With constants for what the assumption decides, and without the arms of selects that it rules out.

    The e-graph does as much later, but by then bounds inference has placed and checked what those arms read.
    """
    if assumed is TRUE:
        return definition
    given, free = free_variables(assumed), dict[Node, frozenset[Variable]]()
    parts = [node for node in walk(*expressions_of(definition)) if isinstance(node, Expr)]
    known = _stated(assumed)
    tests = [part for part in parts if part.type.is_bool and part not in known]
    tests = [test for test in tests if frozenset() < free_variables(test, free) <= given and not calls_in([test])]
    for test, verdict in zip(tests, engine.prove_all(tests, assumed) if tests else (), strict=True):
        if verdict is not None:
            known[test] = TRUE if verdict else FALSE
    integers = [part for part in parts if part in given and part.type.is_integer and part not in known]
    for part, (low, high) in zip(integers, engine.constant_bounds(integers, assumed) if integers else (), strict=True):
        if low is not None and low == high:
            known[part] = build.const(part.type, low)

    def chosen(node: Node) -> Node:
        is_decided = isinstance(node, Op) and node.op == "select" and isinstance(node.args[0], Const)
        return children(node)[1 if children(node)[0] is TRUE else 2] if is_decided else node

    return map_definition(definition, lambda expr: transform(replace(expr, known), chosen))


def _stated(assumed: Expr) -> dict[Expr, Expr]:
    """The values that the assumption gives in so many words. This covers floats, of which little is proved."""
    known: dict[Expr, Expr] = {}
    for fact in conjuncts(assumed):
        known[fact] = TRUE
        match fact:
            case Op(op="not", args=(denied,)):
                known[denied] = FALSE
            case Op(op="eq", args=(term, Const() as value) | (Const() as value, term)):
                if value.value or not value.type.is_float:  # a float zero may have either sign
                    known[term] = value
    return {term: value for term, value in known.items() if not isinstance(term, Const)}
