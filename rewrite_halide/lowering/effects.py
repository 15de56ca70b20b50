"""Takes `print`, `require` and `undef` out of expressions, so that no rule can drop, move or repeat one.

First the effects of each stage, with those of the Funcs inlined into it, are gathered around its first value.
Coordinates and inlined Funcs are then plain, and any schedule may place them. Once there are loops, the effects
become statements before the stage's store.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import cast

from ..engine.direct import plus
from ..ir import build
from ..ir.contents import conjuncts, statements
from ..ir.definitions import Definition, Function, Pipeline
from ..ir.effects import PRINT, Effect, Effects, is_undef, split_effects
from ..ir.limits import require_size
from ..ir.nodes import (
    NO_OP,
    TRUE,
    AssertStmt,
    Atomic,
    Block,
    Call,
    CallKind,
    Evaluate,
    Expr,
    IfThenElse,
    Node,
    Op,
    Provide,
    Stmt,
    Variable,
)
from ..ir.traversal import children, fold, transform, with_children
from ..ir.types import HANDLE, I32
from ..schedule.accesses import map_function


def gather_effects(pipeline: Pipeline) -> Pipeline:
    """A Func that is no output holds zero where it is undefined, and never what its memory held."""
    if not any(function.effects or function.has_undef for function in pipeline.functions):
        return pipeline
    inlined: dict[str, tuple[Function, list[Effects]]] = {}

    def of_call(call: Call) -> list[Effect]:
        if call.name not in inlined:
            return []
        function, elements = inlined[call.name]
        point = dict(zip(function.vars, call.args, strict=True))
        return [_at(effect, point) for effect in elements[call.value_index]]

    def carried(exprs: Sequence[Expr], name: str) -> tuple[Expr, ...]:
        """The last of them carries the effects of all."""
        (*plain, last), effects = split_effects(exprs, of_call)
        require_size(len(effects), f"what {name} prints and requires", "Call compute_root() on a Func that it reads")
        return *plain, reduce(lambda value, effect: effect.around(value), effects, last)

    def gathered(stage: Definition, name: str) -> Definition:
        predicate = build.all_of(carried([part], name)[0] for part in conjuncts(stage.predicate))
        exprs, rank = carried([*stage.args, *stage.values], name), len(stage.args)
        return replace(stage, args=exprs[:rank], values=exprs[rank:], predicate=predicate)

    functions = []
    for function in pipeline.functions:
        first, *updates = function.stages
        if updates or function.schedule.compute_at or pipeline.is_output(function):
            function = replace(function, stages=tuple(gathered(stage, function.name) for stage in function.stages))
        else:
            inlined[function.name] = function, [split_effects([value], of_call)[1] for value in first.values]
            function = replace(function, stages=(replace(first, values=split_effects(first.values)[0]),))
        functions.append(function if pipeline.is_output(function) else map_function(function, _with_zeros))
    return replace(pipeline, functions=tuple(functions))


def _with_zeros(expr: Expr) -> Expr:
    return transform(expr, lambda node: build.const(node.type, 0) if is_undef(node) else node)


def _at(effect: Effect, point: dict[str, Expr]) -> Effect:
    """Offsets are added up, so that a chain of stencils has one effect for each point and not for each path."""

    def moved(node: Node, parts: list[Node]) -> Node:
        new = point.get(node.name, node) if isinstance(node, Variable) else with_children(node, parts)
        return plus(new, 0) if isinstance(new, Op) and new.op in ("add", "sub") and new.type == I32 else new

    return Effect(effect.name, cast(Expr, fold(effect.condition, moved)), cast(Expr, fold(effect.message, moved)))


def effects_as_statements(body: Stmt, pipeline: Pipeline) -> Stmt:
    """Before storage is flattened. Where an output is undefined, it keeps what it holds."""
    if not any(function.effects or function.has_undef for function in pipeline.functions):
        return body
    done: dict[Node, Stmt] = {}
    for stmt in statements(body):
        parts = children(stmt)
        exprs, effects = split_effects(part for part in parts if isinstance(part, Expr))
        plain = iter(exprs)
        new: Stmt = with_children(stmt, [next(plain) if isinstance(part, Expr) else done[part] for part in parts])
        if isinstance(new, Provide):
            new = _keeping_undefined(new)
        elif isinstance(new, Atomic) and isinstance(new.body, Block):  # only the store is indivisible
            new = build.block(*(Atomic(new.name, s) if isinstance(s, Provide) else s for s in new.body.stmts))
        elif isinstance(new, Evaluate):  # a trace, which repeats the values of its store
            new, effects = Evaluate(_with_zeros(new.value)), ()
        done[stmt] = build.block(*map(_statement, effects), new) if effects else new
    return done[body]


def _keeping_undefined(store: Provide) -> Stmt:
    def kept(index: int, value: Expr) -> Expr:
        old = Call(value.type, store.name, store.args, value_index=index)
        return transform(value, lambda node: old if is_undef(node) else node)

    if all(map(is_undef, store.values)):
        return NO_OP
    return replace(store, values=tuple(kept(index, value) for index, value in enumerate(store.values)))


def _statement(effect: Effect) -> Stmt:
    if effect.name != PRINT:
        return AssertStmt(build.not_(effect.condition), effect.message)
    line = Evaluate(Call(HANDLE, "print", (effect.message,), CallKind.INTRINSIC))
    return line if effect.condition is TRUE else IfThenElse(effect.condition, line)
