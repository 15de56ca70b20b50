"""Factors an associative update into partial results, which are independent, and a merge of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..engine.direct import constant, greatest, least, minus, plus, quotient, times
from ..ir import build
from ..ir.definitions import Definition, Function, ReductionVariable
from ..ir.errors import HalideError
from ..ir.nodes import FALSE, TRUE, Call, Expr, ForKind, Node
from ..ir.schedule import FuncSchedule, Fuse, Loop, Rename, Split, StageSchedule
from ..ir.traversal import substitute, transform
from ..ir.types import I32
from .accesses import map_definition
from .associativity import Part, Reduction, Values
from .races import precedes

_ZERO, _ONE = build.i32(0), build.i32(1)


@dataclass(frozen=True)
class Factored:
    partials: Function
    tie_breaker: Function | None  # between the partial results of a search that took its points out of order
    merge: Definition


@dataclass(frozen=True)
class _Loops:
    """A definition whose domain has a variable for each of its reduction loops."""

    definition: Definition
    coordinates: dict[str, Expr]  # the RVars that the user gave it


def factor(
    function: Function,
    stage: int,
    reduction: Reduction,
    preserved: Mapping[str, str],
    keeps_order: bool,
    new_name: Callable[[str], str],
) -> Factored:
    """`preserved` gives the pure Var that stands in the partial results for each loop that the merge keeps."""
    loops = _with_loops_as_domain(function.stages[stage])
    kept = tuple(variable for variable in loops.definition.domain if variable.name in preserved)
    layout = _Layout(reduction, len(function.types), 0 if keeps_order else len(loops.coordinates))
    partials = _partials(function, new_name("intm"), loops, layout, kept, preserved)
    point = tuple(map(build.variable, function.vars))
    results = _loads(partials, (*point, *(build.variable(variable.name) for variable in kept)))
    tie_breaker = None
    if layout.positions:
        tie_breaker = _tie_breaker(function, new_name("best"), layout, kept, results)
        results = _loads(tie_breaker, point)
        kept = tuple(replace(variable, extent=least(variable.extent, _ONE)) for variable in kept)
    values = layout.merged(_loads(function, point), results)
    return Factored(partials, tie_breaker, Definition(point, values, _merge_loops(function, loops, preserved), kept))


class _Layout:
    """A partial result: the Func's elements, where each search found its best, and whether any step ran."""

    def __init__(self, reduction: Reduction, size: int, dimensions: int) -> None:
        self.parts, self.size = reduction.parts, size
        tied = [part for part in self.parts if dimensions and not part.operator.is_commutative]
        self.positions = {
            part: range(size + number * dimensions, size + (number + 1) * dimensions)
            for number, part in enumerate(tied)
        }
        self.has_flag = not all(part.operator.is_neutral for part in self.parts)

    def _gathered(self, values_of: Callable[[Part], Values]) -> tuple[Expr, ...]:
        found = {e: value for part in self.parts for e, value in zip(part.elements, values_of(part), strict=True)}
        return tuple(found[element] for element in range(self.size))

    def start(self) -> tuple[Expr, ...]:
        nowhere = [build.i32(I32.lowest) for position in self.positions.values() for _ in position]
        return (*self._gathered(lambda part: part.operator.identity), *nowhere, *[FALSE] * self.has_flag)

    def extras(self, old: Values, coordinates: Mapping[str, Expr]) -> Iterator[Expr]:
        """The elements past the Func's own, after one step."""
        for part, position in self.positions.items():
            wins = _prefers_later(
                part, _picked(old, part.elements), [substitute(key, coordinates) for key in part.keys]
            )
            yield from (build.select(wins, new, old[e]) for e, new in zip(position, coordinates.values(), strict=True))
        yield from [TRUE] * self.has_flag

    def merged(self, old: Values, partial: Values) -> tuple[Expr, ...]:
        def combined(part: Part) -> Values:
            before = _picked(old, part.elements)
            after = part.operator.combine(before, _picked(partial, part.elements))
            if part.operator.is_neutral:
                return after
            return [build.select(partial[-1], *choices) for choices in zip(after, before, strict=True)]

        return self._gathered(combined)

    def merged_by_position(self, old: Values, partial: Values) -> tuple[Expr, ...]:
        """Of two partial results, the earlier is the one whose best point comes first in the domain."""
        new = [*self.merged(old, partial), *old[self.size :]]
        for part, position in self.positions.items():
            ours, theirs = _picked(old, part.elements), _picked(partial, part.elements)
            is_later = precedes((old[element], partial[element]) for element in position)
            wins = build.select(
                is_later, _prefers_later(part, ours, theirs), build.not_(_prefers_later(part, theirs, ours))
            )
            for element in (*part.elements, *position):
                new[element] = build.select(wins, partial[element], old[element])
        if self.has_flag:
            new[-1] = build.or_(old[-1], partial[-1])
        return tuple(new)


def _prefers_later(part: Part, earlier: Values, later: Values) -> Expr:
    assert part.operator.prefers_later, "only a search can be factored out of order without commuting"
    return part.operator.prefers_later(earlier, later)


def _picked(values: Values, elements: Sequence[int]) -> list[Expr]:
    return [values[element] for element in elements]


def _loads(function: Function, point: Sequence[Expr]) -> list[Expr]:
    return [Call(type_, function.name, tuple(point), value_index=i) for i, type_ in enumerate(function.types)]


def _filled(name: str, variables: tuple[str, ...], values: tuple[Expr, ...]) -> Function:
    schedule = StageSchedule(tuple(map(Loop, variables)))
    return Function(name, variables, (Definition(tuple(map(build.variable, variables)), values, schedule),))


def _partials(
    function: Function,
    name: str,
    loops: _Loops,
    layout: _Layout,
    kept: Sequence[ReductionVariable],
    preserved: Mapping[str, str],
) -> Function:
    added = tuple(preserved[variable.name] for variable in kept)
    result = _filled(name, function.vars + added, layout.start())
    update, suffix = loops.definition, tuple(map(build.variable, added))
    # A schedule may round a pure Var up, past the points that the RVar had.
    inside = {variable.name: _within(var, variable) for variable, var in zip(kept, suffix, strict=True)}

    def redirect(node: Node) -> Node:
        is_own = isinstance(node, Call) and node.name == function.name
        return replace(node, name=name, args=update.args + suffix) if is_own else node  # type: ignore[type-var]

    extras = layout.extras(_loads(result, update.args + suffix), loops.coordinates)
    values = (*(transform(value, redirect) for value in update.values), *extras)
    schedule = replace(
        update.schedule,
        compute_with=None,  # the merge stays in those loops
        loops=tuple(
            replace(loop, var=preserved[loop.var], is_reduction=False) if loop.var in preserved else loop
            for loop in update.schedule.loops
        ),
    )
    domain = tuple(variable for variable in update.domain if variable.name not in preserved)
    step = Definition(update.args + suffix, values, schedule, domain, update.predicate)
    order = function.schedule.storage_order
    return replace(
        result,
        stages=(*result.stages, map_definition(step, lambda expr: substitute(expr, inside))),
        schedule=FuncSchedule(storage_order=order and order + added),
    )


def _tie_breaker(
    function: Function, name: str, layout: _Layout, kept: tuple[ReductionVariable, ...], partial: Values
) -> Function:
    result = _filled(name, function.vars, layout.start())
    (first,) = result.stages
    loops = (*(Loop(variable.name, is_reduction=True) for variable in kept), *first.schedule.loops)
    values = layout.merged_by_position(_loads(result, first.args), partial)
    return replace(result, stages=(first, Definition(first.args, values, StageSchedule(loops), kept)))


def _merge_loops(function: Function, loops: _Loops, preserved: Mapping[str, str]) -> StageSchedule:
    """It is pure in every Var, so all steps of a preserved loop now meet in one element."""
    update = loops.definition
    kept = [
        replace(loop, kind=ForKind.SERIAL) if loop.is_reduction and loop.kind is not ForKind.UNROLLED else loop
        for loop in update.schedule.loops
        if not loop.is_reduction or loop.var in preserved
    ]
    missing = [var for var, arg in zip(function.vars, update.args, strict=True) if arg is not build.variable(var)]
    return replace(update.schedule, loops=(*kept, *map(Loop, missing)))


def _with_loops_as_domain(definition: Definition) -> _Loops:
    live = {variable.name: variable for variable in definition.domain}
    coordinates: dict[str, Expr] = {name: build.variable(name) for name in live}
    guards: list[Expr] = []
    pure_steps = []
    for step in definition.schedule.steps:
        sources = [step.inner, step.outer] if isinstance(step, Fuse) else [step.old]
        if not any(source in live for source in sources):
            pure_steps.append(step)
            continue
        if not all(source in live for source in sources):
            raise HalideError("rfactor cannot take apart a loop that fuses a Var with an RVar")
        made, values, guard = _applied(step, [live.pop(source) for source in sources])
        live |= {variable.name: variable for variable in made}
        meaning = dict(zip(sources, values, strict=True))
        coordinates = {name: substitute(value, meaning) for name, value in coordinates.items()}
        guards = [guard, *(substitute(earlier, meaning) for earlier in guards)]
    moved = map_definition(definition, lambda expr: substitute(expr, coordinates))
    domain = tuple(live[loop.var] for loop in definition.schedule.loops if loop.var in live)
    loops = tuple(replace(loop, is_reduction=loop.var in live) for loop in definition.schedule.loops)
    schedule = replace(definition.schedule, loops=loops, steps=tuple(pure_steps))
    predicate = build.all_of([*guards, moved.predicate])
    return _Loops(replace(moved, domain=domain, predicate=predicate, schedule=schedule), coordinates)


def _applied(
    step: Split | Fuse | Rename, old: list[ReductionVariable]
) -> tuple[list[ReductionVariable], list[Expr], Expr]:
    """The variables that a step makes, the old ones in terms of them, and which of their points exist."""
    start, extent = old[0].min, plus(old[0].extent, 0)
    match step:
        case Rename():
            return [replace(old[0], name=step.new)], [build.variable(step.new)], TRUE
        case Fuse():
            fused, count = build.variable(step.fused), times(extent, greatest(plus(old[1].extent, 0), _ZERO))
            values = [plus(build.mod(fused, extent), start), plus(quotient(fused, extent), old[1].min)]
            bounded = [_within(value, variable) for value, variable in zip(values, old, strict=True)]
            return [ReductionVariable(step.fused, _ZERO, count)], values if constant(extent) else bounded, TRUE
        case Split():
            size = plus(step.factor, 0)
            tiles = plus(quotient(minus(extent, 1), size), 1)
            made = [ReductionVariable(step.inner, _ZERO, size), ReductionVariable(step.outer, _ZERO, tiles)]
            offset = plus(times(build.variable(step.outer), size), build.variable(step.inner))
            points, each = constant(extent), constant(size)
            if points is not None and each and points % each == 0:
                return made, [plus(offset, start)], TRUE
            return made, [_within(plus(offset, start), old[0])], build.likely(build.lt(offset, extent))


def _within(value: Expr, variable: ReductionVariable) -> Expr:
    """It changes no point that exists, and shows bounds inference that the others read nothing more."""
    return build.clamp(build.likely(value), variable.min, minus(plus(variable.min, variable.extent), 1))
