"""Bounds inference: the region of each Func that its consumers need, from the consumers back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache

from ...engine.direct import Bounds, Box, Span, extent_of, minus, plus, quotient, span_of, times
from ...ir import build
from ...ir.definitions import Definition, Function
from ...ir.nodes import Expr
from ...ir.schedule import Alignment
from ...schedule.accesses import accesses_of, pure_dimensions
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
            for target, read in _reads(name, definition, stages[0]):
                (own if target == name else boxes[target]).append(read)
            pure = pure_dimensions(function, definition)
            wider = around(function, after, *own)
            after = tuple(after[d] if d in pure else wider[d] for d in range(len(after)))
        regions[name] = Region(needed, box, tuple(stages))
    return regions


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
