"""The shapes of a pipeline's buffers and the values of its Params: as they are known, or else as they usually are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, prod

from ....engine.direct import constant
from ....interpreter import evaluate_each
from ....ir.definitions import BufferArgument, Definition, Function, Pipeline
from ....ir.nodes import Const, Expr, Variable
from ....ir.traversal import free_variables
from ...accesses import calls_in, expressions_of
from ...target import Target
from .forms import FAR, Range

SIDE = 2048
MOST_CHANNELS = 4
_FEW = 8  # an unknown side of a window, or of a dimension past the second

Region = tuple[Range, ...]


def volume(region: Region) -> float:
    return prod(span.size for span in region)


@dataclass(frozen=True)
class Layout:
    """How the elements of one of the user's buffers lie in memory."""

    region: Region
    dense: int | None  # the first long dimension, by stride
    strides: Mapping[int, int]  # those that are known


class Sizes:
    """`side` is that of an output of which nothing is known."""

    def __init__(self, pipeline: Pipeline, target: Target, side: int = SIDE) -> None:
        self._target, self._known = target, dict(target.usual) | dict(target.shapes or ())
        self._of_buffers: dict[str, float] = {}
        self.layouts = {image.name: self._layout(image, {}, SIDE) for image in pipeline.images}
        self.are_guessed = False  # the outputs' sizes
        for output in pipeline.outputs:
            given = _given_extents(output)
            for buffer in reversed(output.buffers):  # the first speaks for the elements of a Tuple
                self.layouts[output.name] = self._layout(buffer, given, side)
            extents = (output.buffers[0].extent(d).name for d in range(len(output.vars)) if d not in given)
            self.are_guessed |= any(name not in self._known for name in extents)

    def _layout(self, buffer: BufferArgument, given: Mapping[int, int], side: int) -> Layout:
        dimensions = range(buffer.dimensions)
        strides = {d: stride for d in dimensions if (stride := self._target.stride(buffer.name, d))}
        known = {d: self._known[name] for d in dimensions if (name := buffer.extent(d).name) in self._known} | {**given}
        order = sorted(dimensions, key=lambda d: abs(strides.get(d, SIDE * SIDE)))
        if len(strides) > 1:  # interleaved channels
            known.setdefault(order[0], abs(strides[order[1]]))
        sides = [d for d in order if known.get(d, SIDE) > MOST_CHANNELS]
        usual = dict.fromkeys(sides[:2], side * side if buffer.dimensions == 1 else side)
        region = []
        for d in dimensions:
            low, extent = self._known.get(buffer.min(d).name, 0), max(known.get(d, usual.get(d, _FEW)), 1)
            region.append(Range(low, low + extent - 1))
            self._of_buffers |= {buffer.min(d).name: low, buffer.extent(d).name: extent, buffer.stride(d).name: 0}
        return Layout(tuple(region), sides[0] if sides else None, strides)

    def range_of(self, variable: Variable) -> Range:
        """The values of a variable that no loop changes."""
        value = self._of_buffers.get(variable.name, self._known.get(variable.name))
        return Range(value, value) if value is not None and isfinite(value) else Range(0, SIDE)

    def domain(self, stage: Definition, pure: Sequence[str], origins: Mapping[str, str]) -> dict[str, Range]:
        """The range of each RVar. An unknown one is a window's if it is added to a Var, and else spans an image.

        `origins` has the RVar that each variable which factoring made comes from.
        """
        if not stage.domain:
            return {}
        coordinates = [arg for call in calls_in(expressions_of(stage)) for arg in call.args if not calls_in([arg])]
        used = [{variable.name for variable in free_variables(arg)} for arg in coordinates]
        own = [var for var in pure if var not in origins]
        in_windows = set[str]().union(*(names for names in used if names.intersection(own)))
        is_alone = not own and len({origins.get(v.name, v.name) for v in stage.domain}) == 1
        domain = {}
        for variable in stage.domain:
            guess = _FEW if variable.name in in_windows else SIDE * SIDE if is_alone else SIDE
            low, extent = (self._value(end, guess) for end in (variable.min, variable.extent))
            domain[variable.name] = Range(low, low + max(extent, 1) - 1)
        return domain

    def _value(self, expr: Expr, guess: int) -> int:
        if isinstance(expr, Const):
            return int(expr.value)
        measured = {} if guess == _FEW else self._of_buffers  # a filter is no picture
        values = {v.name: self._known.get(v.name, measured.get(v.name, guess)) for v in free_variables(expr)}
        value, overflowed = evaluate_each(expr, values)
        return guess if overflowed else int(min(max(int(value), -FAR), FAR))


def _given_extents(output: Function) -> dict[int, int]:
    bounded = {bound.var: constant(bound.extent) for bound in output.schedule.bounds}
    sizes = dict(output.schedule.estimates) | {var: size for var, size in bounded.items() if size}
    return {output.vars.index(var): size for var, size in sizes.items()}
