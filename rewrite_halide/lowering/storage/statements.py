"""The loop tree as a statement, with Realize, Provide and Call nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from ...engine.direct import extent_of, minus, plus
from ...ir import build
from ...ir.definitions import BufferArgument
from ...ir.nodes import (
    FALSE,
    TRUE,
    Atomic,
    Call,
    CallKind,
    Expr,
    For,
    IfThenElse,
    Node,
    ProducerConsumer,
    Provide,
    Realize,
    Stmt,
)
from ...ir.traversal import fold, substitute, with_children
from ...schedule.accesses import calls_in, conditions_of
from ..nests import Choice, Group, LoopTree, Plan, Production, Site, Stage
from .confinement import Confinement
from .traces import traced_access, traced_phase, traced_pipeline

_T = TypeVar("_T")


def tree_to_statement(tree: LoopTree, confinement: Confinement) -> Stmt:
    stored: dict[Site, list[Production]] = defaultdict(list)
    hoisted: dict[Site, list[Production]] = defaultdict(list)
    for production in tree.productions:
        if production.store_site is not production.site:
            stored[production.store_site].append(production)
        if production.hoist_site:
            hoisted[production.hoist_site].append(production)
    built: dict[Site, Stmt] = {}
    for site in reversed(tree.sites):
        body = built[site.inner] if site.inner else build.block(*(built[fork] for fork in site.forks))
        if site.stage and not site.inner:
            body = _store(site.stage, tree, confinement)
        if site.warm_up and site.loop and site.variable:
            body = IfThenElse(build.ge(site.variable, site.loop.span[0]), body)
        for production in stored[site]:
            body = _realize(production, body)
        for group in reversed(site.groups):
            body = _produce(group, build.block(*(_chosen(plan, built) for plan in group.plans)), body, tree.outputs)
        for production in hoisted[site]:
            body = _allocate(production, [build.i32(0)] * len(production.mins), body)
        built[site] = _enter(site, body)
        if site.stage and site is site.stage.sites[0]:
            built[site] = _unless_empty(site.stage, built[site], tree)
    return traced_pipeline(tree.pipeline, built[tree.root])


def _chosen(plan: Plan, built: Mapping[Site, Stmt]) -> Stmt:
    if isinstance(plan, Choice):
        return IfThenElse(plan.condition, _chosen(plan.chosen, built), _chosen(plan.otherwise, built))
    return built[plan] if plan else build.block()


def _produce(group: Group, stages: Stmt, rest: Stmt, outputs: Sequence[Production]) -> Stmt:
    for production in reversed(group.productions):
        name, box = production.name, production.computed
        stages = traced_phase(production, "produce", box, ProducerConsumer(name, True, stages))
        if production not in outputs:
            rest = traced_phase(production, "consume", box, ProducerConsumer(name, False, rest))
    body = build.block(stages, rest)
    for production in reversed(group.productions):
        if production in outputs:
            body = traced_phase(production, "realization", production.computed, body)
        elif production.store_site is production.site:
            body = _realize(production, body)
    return body


def _unless_empty(stage: Stage, body: Stmt, tree: LoopTree) -> Stmt:
    """An empty stage's reads are not checked, but its producers, the tiles of a tail, or masked loops may still run."""
    production = stage.production
    is_tiled = production.site is not tree.root and production.function.schedule.compute_at
    has_producers = any(site.productions for site in stage.sites[:-1])
    is_masked = stage.definition.predicate is not TRUE
    if stage.is_empty is FALSE or not (is_tiled or has_producers or is_masked or stage.is_step):
        return body
    return IfThenElse(build.not_(stage.is_empty), body)


def _enter(site: Site, body: Stmt) -> Stmt:
    for guard in reversed(site.guards):
        body = IfThenElse(build.likely(guard), body)
    if not (site.loop and site.variable):
        return body
    if site.loop.tie:
        return substitute(body, {site.variable.name: site.loop.tie.value})
    span, loop = site.loop.span, site.loop.scheduled
    if site.warm_up:
        span, body = site.warm_up.span, substitute(body, {site.warm_up.variable.name: site.variable})
    return For(site.variable.name, span[0], extent_of(span), body, loop.kind, loop.partition)


def _in_storage_order(production: Production, per_dimension: Sequence[_T]) -> tuple[_T, ...]:
    function = production.function
    return tuple(per_dimension[function.vars.index(var)] for var in function.schedule.storage_order or function.vars)


def _realize(production: Production, body: Stmt) -> Stmt:
    """At its store level."""
    body = traced_phase(production, "realization", production.stored, body)
    return body if production.hoist_site else _allocate(production, production.mins, body)


def _allocate(production: Production, lows: Sequence[Expr], body: Stmt) -> Stmt:
    mins, extents = (_in_storage_order(production, ends) for ends in (lows, production.extents))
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
        point = [confinement.confined(*each, stage, target) for each in stored]
        if first := target.first_rows:
            row, ring = args[first.dimension], target.folds[first.dimension]
            apart = confinement.confined(build.mod(row, first.room), build.i32(0), first.room, stage, target)
            point[first.dimension] = build.select(build.le(row, first.last), plus(apart, ring), point[first.dimension])
        if target.hoist_site:  # there its mins are not yet known
            point = list(map(minus, point, target.mins))
        return _in_storage_order(target, to_storage(point))

    def redirect(node: Node, new: list[Node]) -> Node:
        if isinstance(node, Call) and node.kind is CallKind.FUNC:
            production = stage.sites[-1].visible[node.name]
            return replace(node, name=production.name, args=place(production, node.args))
        if isinstance(node, Call) and node.kind is CallKind.IMAGE:
            return replace(node, args=place(images[node.name], node.args))
        return with_children(node, new)

    def to_storage(exprs: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(cast(Expr, fold(expr, redirect, done)) for expr in exprs)

    def traced_loads(exprs: Sequence[Expr]) -> Iterator[Stmt]:
        for call in calls_in(exprs):
            source = stage.sites[-1].visible.get(call.name)
            if source.function.schedule.tracing.loads if source else call.name in own.function.schedule.tracing.images:
                *point, value = to_storage([*call.args, call])
                yield traced_access("Load", call.name, call.value_index, point, value)

    args, values = to_storage(definition.args), to_storage(definition.values)
    body: Stmt = Provide(own.name, values, place(own, definition.args))
    if definition.schedule.atomic:
        body = Atomic(own.name, body)
    if own.function.schedule.trace_stores:
        stores = (traced_access("Store", own.function.name, index, args, value) for index, value in enumerate(values))
        body = build.block(*stores, body)
    body = build.block(*traced_loads(definition.values + definition.args), body)
    for condition in reversed(conditions_of(definition)[1]):
        body = build.block(*traced_loads([condition]), IfThenElse(to_storage([condition])[0], body))
    return body
