"""The loop tree as a statement, with Realize, Provide and Call nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

from ...engine.direct import extent_of
from ...ir import build
from ...ir.definitions import BufferArgument
from ...ir.nodes import (
    FALSE,
    Atomic,
    Call,
    CallKind,
    Evaluate,
    Expr,
    For,
    IfThenElse,
    Node,
    ProducerConsumer,
    Provide,
    Realize,
    Stmt,
    StringImm,
)
from ...ir.traversal import fold, substitute, with_children
from ...ir.types import HANDLE, U8
from ...schedule.accesses import conditions_of
from ..nests import LoopTree, Production, Site, Stage
from .confinement import Confinement

_T = TypeVar("_T")


def tree_to_statement(tree: LoopTree, confinement: Confinement) -> Stmt:
    stored: dict[Site, list[Production]] = defaultdict(list)
    for production in tree.productions:
        if production.store_site is not production.site:
            stored[production.store_site].append(production)
    built: dict[Site, Stmt] = {}
    for site in reversed(tree.sites):
        body = built[site.inner] if site.inner else build.block()
        if site.stage and not site.inner:
            body = _store(site.stage, tree, confinement)
        if site.warm_up and site.loop and site.variable:
            body = IfThenElse(build.ge(site.variable, site.loop.span[0]), body)
        for production in stored[site]:
            body = _realize(production, body)
        for production in reversed(site.productions):
            stages = build.block(*(_unless_empty(stage, built[stage.sites[0]], tree) for stage in production.stages))
            produce = ProducerConsumer(production.name, True, stages)
            if production in tree.outputs:
                body = build.block(produce, body)
                continue
            body = build.block(produce, ProducerConsumer(production.name, False, body))
            if production.store_site is site:
                body = _realize(production, body)
        built[site] = _enter(site, body)
    if any(function.schedule.trace_stores for function in tree.pipeline.functions):
        begin, end = (_print(f"{edge} pipeline {tree.pipeline.name}.0()\n") for edge in ("Begin", "End"))
        return build.block(begin, built[tree.root], end)
    return built[tree.root]


def _unless_empty(stage: Stage, body: Stmt, tree: LoopTree) -> Stmt:
    """An empty stage's reads are not checked, but its producers, or the tiles of a tail, need not be empty."""
    production = stage.production
    is_tiled = production.site is not tree.root and production.function.schedule.compute_at
    if stage.is_empty is FALSE or not (is_tiled or any(site.productions for site in stage.sites[:-1])):
        return body
    return IfThenElse(build.not_(stage.is_empty), body)


def _enter(site: Site, body: Stmt) -> Stmt:
    for guard in reversed(site.guards):
        body = IfThenElse(build.likely(guard), body)
    if not (site.loop and site.variable):
        return body
    span, loop = site.loop.span, site.loop.scheduled
    if site.warm_up:
        span, body = site.warm_up.span, substitute(body, {site.warm_up.variable.name: site.variable})
    return For(site.variable.name, span[0], extent_of(span), body, loop.kind, loop.partition)


def _in_storage_order(production: Production, per_dimension: Sequence[_T]) -> tuple[_T, ...]:
    function = production.function
    return tuple(per_dimension[function.vars.index(var)] for var in function.schedule.storage_order or function.vars)


def _realize(production: Production, body: Stmt) -> Stmt:
    mins, extents = (_in_storage_order(production, ends) for ends in (production.mins, production.extents))
    function = production.function
    return Realize(production.name, function.types, mins, extents, body, function.schedule.memory)


def _store(stage: Stage, tree: LoopTree, confinement: Confinement) -> Stmt:
    own, definition = stage.production, stage.definition
    images = {image.name: image for image in tree.pipeline.images}
    done: dict[Node, Node] = {}

    def place(target: Production | BufferArgument, args: Sequence[Expr]) -> tuple[Expr, ...]:
        if isinstance(target, Production) and target in tree.outputs:
            target = target.function.buffers[0]
        if isinstance(target, BufferArgument):
            axes = ((arg, target.min(d), target.extent(d)) for d, arg in enumerate(args))
            return to_storage([confinement.confined(*axis, stage, None) for axis in axes])
        folded = [build.mod(arg, target.folds[d]) if d in target.folds else arg for d, arg in enumerate(args)]
        stored = zip(folded, target.mins, target.extents, strict=True)
        return _in_storage_order(target, to_storage([confinement.confined(*each, stage, target) for each in stored]))

    def redirect(node: Node, new: list[Node]) -> Node:
        if isinstance(node, Call) and node.kind is CallKind.FUNC:
            production = stage.sites[-1].visible[node.name]
            return replace(node, name=production.name, args=place(production, node.args))
        if isinstance(node, Call) and node.kind is CallKind.IMAGE:
            return replace(node, args=place(images[node.name], node.args))
        return with_children(node, new)

    def to_storage(exprs: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(cast(Expr, fold(expr, redirect, done)) for expr in exprs)

    args, values = to_storage(definition.args), to_storage(definition.values)
    body: Stmt = Provide(own.name, values, place(own, definition.args))
    if definition.schedule.atomic:
        body = Atomic(own.name, body)
    if own.function.schedule.trace_stores:
        body = build.block(*_trace(own.function.name, args, values), body)
    for condition in reversed(to_storage(conditions_of(definition)[1])):
        body = IfThenElse(condition, body)
    return body


def _trace(name: str, args: Sequence[Expr], values: Sequence[Expr]) -> list[Stmt]:
    point = [part for arg in args for part in (", ", arg)][1:]
    return [
        _print(f"Store {name}.{index}(", *point, ") = ", build.cast(U8, value) if value.type.is_bool else value, "\n")
        for index, value in enumerate(values)
    ]


def _print(*parts: str | Expr) -> Stmt:
    args = tuple(StringImm(HANDLE, part) if isinstance(part, str) else part for part in parts)
    return Evaluate(Call(HANDLE, "print", args, CallKind.INTRINSIC))
