"""Turns the `undef`s of a new definition into the condition under which it stores.

An operator is undefined if an operand is, a select if its condition or its chosen arm is, and a Func with no update
where its value is. So the result is the same whether or not that Func is inlined.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.effects import effect_names, is_undef, undef, where_defined
from ...ir.nodes import FALSE, TRUE, Call, CallKind, Expr, Node, Op
from ...ir.traversal import fold, substitute, walk, with_children


class _Partial(NamedTuple):
    value: Expr  # which has no undef, unless it is nowhere defined
    defined: Expr


def is_partial(stages: Sequence[Definition]) -> bool:
    """Whether a Func with these stages passes `undef` on to its callers."""
    return len(stages) == 1 and any(where_defined(value) is not TRUE for value in stages[0].values)


def with_undef_resolved(definition: Definition, updated: str | None, callees: Mapping[str, Function]) -> Definition:
    """`updated` names the Func if this is an update, and `callees` has the partial Funcs that it may read."""
    exprs = (definition.predicate, *definition.args, *definition.values)
    if not (callees or any(map(is_undef, walk(*exprs)))):
        return definition
    memo: dict[Node, _Partial] = {}
    predicate, *rest = (fold(expr, lambda node, parts: _combine(node, parts, callees), memo) for expr in exprs)
    args, values = rest[: len(definition.args)], rest[len(definition.args) :]
    if updated is None:
        return replace(definition, values=tuple(_or_else(value, undef(value.value.type)) for value in values))

    conditions = dict.fromkeys(part.defined for part in (predicate, *args))
    place = tuple(build.i32(0) if arg.defined is FALSE else arg.value for arg in args)
    # Storing the old value again keeps a loop's lanes together, but another iteration or an effect could tell.
    if definition.domain or effect_names(exprs):
        stored = dict.fromkeys(value.defined for value in values if value.defined is not FALSE)
        if TRUE not in stored:
            conditions[build.any_of(stored)] = None
        if len(stored) == 1:
            values = [value if value.defined is FALSE else _Partial(value.value, TRUE) for value in values]
    old = (Call(value.value.type, updated, place, value_index=index) for index, value in enumerate(values))
    new = tuple(map(_or_else, values, old))
    return replace(definition, args=place, values=new, predicate=_all([predicate.value, *conditions]))


def _or_else(partial: _Partial, otherwise: Expr) -> Expr:
    if partial.defined is FALSE:
        return otherwise
    return partial.value if partial.defined is TRUE else build.select(partial.defined, partial.value, otherwise)


def _all(conditions: Sequence[Expr]) -> Expr:
    return FALSE if FALSE in conditions else build.all_of(dict.fromkeys(conditions))


def _combine(node: Node, parts: list[_Partial], callees: Mapping[str, Function]) -> _Partial:
    rebuilt = cast(Expr, with_children(node, [part.value for part in parts]))
    conditions: list[Expr] = [FALSE] if is_undef(node) else [part.defined for part in parts]
    if isinstance(node, Op) and node.op == "select":
        test, yes, no = parts
        if no.defined is FALSE:
            return _Partial(yes.value, _all([test.defined, test.value, yes.defined]))
        if yes.defined is FALSE:
            return _Partial(no.value, _all([test.defined, build.not_(test.value), no.defined]))
        if yes.defined is not no.defined:
            conditions[1:] = [build.select(test.value, yes.defined, no.defined)]
    elif isinstance(rebuilt, Call) and rebuilt.kind is CallKind.FUNC and (callee := callees.get(rebuilt.name)):
        inside = where_defined(callee.stages[0].values[rebuilt.value_index])
        conditions.append(substitute(inside, dict(zip(callee.vars, rebuilt.args, strict=True))))
    return _Partial(rebuilt, _all(conditions))
