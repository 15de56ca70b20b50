"""Bounds inference: the region of each Func that its consumers need, from the consumers back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from ...engine.direct import Bounds, Box, Span, at_most, extent_of, limits_of, minus, plus, quotient, span_of, times
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.effects import effect_names
from ...ir.nodes import FALSE, TRUE, CallKind, Const, Expr
from ...ir.schedule import Alignment
from ...ir.traversal import free_variables
from ...schedule.accesses import accesses_of, calls_in, conditions_of, expressions_of, pure_dimensions, untagged
from .host import Host
from .hulls import merged_hull


@dataclass(frozen=True)
class Region:
    needed: Box  # by its consumers
    box: Box  # what it computes
    stages: tuple[dict[str, Span], ...]  # of each stage's pure and reduction variables


def propagate(
    functions: Iterable[Function],
    needs: Iterable[tuple[str, Box]],
    host: Host,
    computed: Iterable[str] = (),
    instead: Mapping[str, Box] = {},
) -> dict[str, Region]:
    """`functions` has consumers first, and `needs` is what is read of them from elsewhere.

    Those in `computed` are computed in one piece; `instead` overrides their boxes.
    """
    boxes = defaultdict(list)
    for name, box in needs:
        boxes[name].append(box)
    regions, computed = {}, set(computed)

    def around(function: Function, *parts: Box) -> Box:
        return host.named_box(merged_hull(*parts), f"{function.name}.region", function.vars)

    for function in functions:
        name = function.name
        needed = around(function, *boxes[name])
        box = after = instead[name] if name in instead else _bounded(function, needed, name in computed)
        stages: list[dict[str, Span]] = []
        for definition in reversed(function.stages):
            stages.insert(0, _spans(function, definition, after))
            # A stage also needs, of the stages before it, what it reads of its own Func.
            own: list[Box] = []
            is_step = function.recurrence and not stages[1:]
            for target, read in () if is_step else _reads(name, definition, stages[0]):
                (own if target == name else boxes[target]).append(read)
            pure = pure_dimensions(function, definition)
            wider = around(function, after, *own)
            after = tuple(after[d] if d in pure else wider[d] for d in range(len(after)))
        for target, read in _reads_of_step(function, box, boxes) if function.recurrence else ():
            boxes[target].append(read)
        regions[name] = Region(needed, box, tuple(stages))
    return regions


def axis_of(function: Function) -> tuple[int, bool]:
    """The dimension of a Func's recurrence, and whether it descends."""
    assert function.recurrence
    return function.vars.index(function.recurrence.var), function.recurrence.is_descending


def has_points(function: Function) -> Expr:
    """Whether no reduction domain of a Func is empty. If one is, its step would read what its stages do not."""
    extents = (variable.extent for stage in function.stages for variable in stage.domain)
    return build.all_of(at_most(build.i32(1), extent) for extent in extents)


def leaves_no_point(function: Function, index: int, spans: Mapping[str, Span], host: Host) -> Expr:
    """Whether a stage's `where` is false all over its spans, so that it needs nothing of the images that it reads."""
    definition = function.stages[index]
    calls = calls_in(expressions_of(definition)) if definition.predicate is not TRUE else ()
    if not any(call.kind is CallKind.IMAGE for call in calls) or effect_names([definition.predicate]):
        return FALSE
    # A load outside its image counts as 0 until this stage's check refuses it, so it must not waive that check.
    conditions = (each for each in conditions_of(definition)[0] if free_variables(each).isdisjoint(host.loads))
    limits = [limit for condition in conditions for limit in limits_of(untagged(condition))]
    bounds = Bounds({build.variable(var): span for var, span in spans.items()}, limits)
    narrowed = (bounds.of(limit.term) for limit in limits)
    ends = dict.fromkeys((plus(each.min, 0), plus(each.max, 0)) for each in narrowed if each.min and each.max)
    is_false = build.any_of(build.not_(at_most(low, high)) for low, high in ends)
    # The ends may pass int32, so the host compares them.
    return is_false if isinstance(is_false, Const) else host.computed(is_false, f"{function.name}.masked")


def _reads_of_step(function: Function, box: Box, known: Mapping[str, Sequence[Box]]) -> Iterator[tuple[str, Box]]:
    """They are among those of its stages over the whole box, unless a predicate leaves some of those out."""
    if all(stage.predicate is TRUE for stage in function.stages):
        return
    (dimension, descends), spans = axis_of(function), dict(zip(function.vars, box, strict=True))
    (low, high), runs = box[dimension], has_points(function)
    spans[function.vars[dimension]] = (low, minus(high, 1)) if descends else (plus(low, 1), high)
    for target, read in _reads(function.name, function.stages[-1], spans):
        if target != function.name:
            pairs = zip(read, known[target][-1], strict=True)
            yield target, tuple(new if runs is TRUE or new == old else _either(runs, new, old) for new, old in pairs)


def _either(condition: Expr, span: Span, otherwise: Span) -> Span:
    return build.select(condition, span[0], otherwise[0]), build.select(condition, span[1], otherwise[1])


def _bounded(function: Function, needed: Box, is_one_piece: bool) -> Box:
    spans = dict(zip(function.vars, needed, strict=True))
    for bound in function.schedule.bounds:
        if bound.min or is_one_piece:
            spans[bound.var] = span_of(bound.min or spans[bound.var][0], bound.extent)
    for alignment in function.schedule.alignments:
        if alignment.remainder or is_one_piece:
            spans[alignment.var] = _aligned(spans[alignment.var], alignment)
    return tuple(spans.values())


def rounded_up(value: Expr, modulus: Expr) -> Expr:
    return times(quotient(minus(plus(value, modulus), 1), modulus), modulus)


def _aligned(span: Span, alignment: Alignment) -> Span:
    modulus, remainder = plus(alignment.modulus, 0), alignment.remainder
    if remainder is None:
        return span_of(span[0], rounded_up(extent_of(span), modulus))
    first, last = (plus(times(quotient(minus(end, remainder), modulus), modulus), remainder) for end in span)
    return first, minus(plus(last, modulus), 1)


def _spans(function: Function, definition: Definition, box: Box) -> dict[str, Span]:
    pure = {function.vars[d]: box[d] for d in sorted(pure_dimensions(function, definition))}
    return pure | {variable.name: span_of(variable.min, variable.extent) for variable in definition.domain}


def _reads(name: str, definition: Definition, spans: Mapping[str, Span]) -> list[tuple[str, Box]]:
    ranges = {build.variable(var): span for var, span in spans.items()}
    bounds = cache(lambda limits: Bounds(ranges, limits))  # type: ignore[arg-type]
    reads = [access for access in accesses_of(name, definition) if not access.is_store]
    return [(access.target, access.box(bounds(access.limits))) for access in reads]
