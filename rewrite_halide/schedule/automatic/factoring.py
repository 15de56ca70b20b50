"""Reductions that only their RVars can spread over cores or lanes: histograms, totals, dot products."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from ...engine.direct import constant, plus, quotient
from ...ir import build
from ...ir.definitions import Definition, Function, Pipeline, ReductionVariable
from ...ir.nodes import Expr, Op
from ...ir.schedule import Loop, Split, StageSchedule
from ...ir.traversal import walk
from ..associativity import recognise
from ..rfactor import factor
from .model import Body, Graph, Machine, Profile, volume

if TYPE_CHECKING:
    from ...engine import Engine

_LEAST_WORK = 1 << 17  # steps, below which one core is as quick
_POINTS_A_WORKER = 16  # which keep it busy without help
_LEAST_PARTS = 16
_LEAST_LANES, _MOST_LANES = 8, 32
_LEAST_STEPS = 4  # for each partial result


class Cut(NamedTuple):
    """An RVar that is split, so that one half can become a Var of the partial results."""

    rvar: ReductionVariable
    pieces: int
    is_lanes: bool  # the inner half, of so many lanes; or else the outer one, of at most so many parts

    @property
    def var(self) -> str:
        return f"{self.rvar.name}.{'column' if self.is_lanes else 'part'}"

    @property
    def size(self) -> Expr:
        if self.is_lanes:
            return build.i32(self.pieces)
        size = quotient(plus(self.rvar.extent, self.pieces - 1), build.i32(self.pieces))
        return size if (constant(size) or 0) > 0 else build.maximum(size, 1)


class Factoring(NamedTuple):
    func: str
    stage: int
    cuts: tuple[Cut, ...]
    splits: tuple[Split, ...]
    preserved: dict[str, str]
    partials: str

    @property
    def origins(self) -> dict[str, str]:
        """For each variable that it makes, the RVar that this comes from."""
        pairs = zip(self.cuts, self.splits, strict=True)
        return {var: cut.rvar.name for cut, split in pairs for var in (cut.var, split.outer, split.inner)}


def factored_forms(graph: Graph, machine: Machine, engine: Engine) -> Iterator[tuple[Pipeline, list[Factoring]]]:
    """The pipeline with the reductions factored that may gain; and, if some only gain lanes, with those left whole."""
    pipeline, factorings = _factored(graph, machine, engine, for_lanes=True)
    yield pipeline, factorings
    if any(cut.is_lanes for factoring in factorings for cut in factoring.cuts):
        yield _factored(graph, machine, engine, for_lanes=False)


def _factored(graph: Graph, machine: Machine, engine: Engine, for_lanes: bool) -> tuple[Pipeline, list[Factoring]]:
    functions, factorings = [], []
    for function in graph.pipeline.functions:
        profile = graph.profiles[function.name]
        is_left = function.name in graph.pipeline.kept or profile.stepped
        for stage, body in enumerate(() if is_left else profile.bodies):
            cuts = tuple(_cuts(profile, body, graph, machine, for_lanes)) if body.domain else ()
            if not cuts or not _may_regroup(body, engine):
                continue
            reduction = recognise(function.name, body.definition, engine)
            if reduction is None or not reduction.is_commutative:
                cuts = tuple(cut for cut in cuts if reduction and not cut.is_lanes)
            if reduction and cuts:
                factoring, split = _split(function, stage, cuts)
                name = factoring.partials
                factored = factor(split, stage, reduction, factoring.preserved, True, lambda _: name)  # noqa: B023
                function = _with_stage(function, stage, factored.merge)
                functions.append(replace(factored.partials, origin=function.name))
                factorings.append(factoring)
        functions.append(function)
    return replace(graph.pipeline, functions=tuple(functions)), factorings


def _may_regroup(body: Body, engine: Engine) -> bool:
    """Floats keep their order unless fast math is on."""
    values = body.definition.values
    is_strict = any(isinstance(node, Op) and node.op == "strict_float" for node in walk(*values))
    return not any(value.type.is_float for value in values) or (engine.book.fast_math and not is_strict)


def _cuts(profile: Profile, body: Body, graph: Graph, machine: Machine, for_lanes: bool) -> Iterator[Cut]:
    rvars, points = body.definition.domain, prod(profile.sizes[var] for var in body.pure)
    sizes = {name: span.size for name, span in body.ranges.items()}
    results = volume(profile.region)
    room = points * body.steps / results / _LEAST_STEPS  # for so many partial results of each element

    def is_dense(var: str) -> bool:
        reads = [read for each, read in profile.reads if each is body and var in read.variables]
        return bool(reads) and all(graph.is_dense(read, var) for read in reads)

    is_gather = not any(form.variables & sizes.keys() for form in body.store)
    needs_workers = points * body.steps >= _LEAST_WORK and points < _POINTS_A_WORKER * machine.workers
    needs_lanes = is_gather and not any(is_dense(var) for var in body.pure if profile.sizes[var] >= _LEAST_LANES)
    needs_lanes &= needs_workers or not profile.needs_storage
    for rvar in rvars if for_lanes and (needs_workers if machine.is_gpu else needs_lanes) else ():
        lanes = 1 << max(int(min(sizes[rvar.name], room, _MOST_LANES)), 1).bit_length() - 1
        if lanes >= _LEAST_LANES and is_dense(rvar.name):
            yield Cut(rvar, lanes, True)
            room, sizes[rvar.name] = room / lanes, sizes[rvar.name] / lanes
            break
    # The outermost keeps the steps in order, so they need not commute.
    parts = int(min(max(_LEAST_PARTS, 4 * machine.workers), room, sizes[rvars[-1].name]))
    if needs_workers and parts > 1:
        yield Cut(rvars[-1], parts, False)


def _split(function: Function, stage: int, cuts: tuple[Cut, ...]) -> tuple[Factoring, Function]:
    definition = function.stages[stage]
    loops, splits, preserved = list(definition.schedule.loops), [], {}
    latest = {cut.rvar.name: cut.rvar.name for cut in cuts}
    for cut in reversed(cuts):  # parts first, so that each has whole vectors but for its last
        old = latest[cut.rvar.name]
        split = Split(old, f"{old}.outer", f"{old}.inner", cut.size)
        position = [loop.var for loop in loops].index(old)
        loops[position : position + 1] = [Loop(var, is_reduction=True) for var in (split.inner, split.outer)]
        preserved[split.inner if cut.is_lanes else split.outer] = cut.var
        latest[cut.rvar.name] = split.inner
        splits.append(split)
    partials = f"{function.name}.partial{stage if stage > 1 else ''}"
    factoring = Factoring(function.name, stage, cuts[::-1], tuple(splits), preserved, partials)
    return factoring, _with_stage(
        function, stage, replace(definition, schedule=StageSchedule(tuple(loops), tuple(splits)))
    )


def _with_stage(function: Function, stage: int, definition: Definition) -> Function:
    return replace(function, stages=(*function.stages[:stage], definition, *function.stages[stage + 1 :]))
