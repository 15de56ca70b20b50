"""What a pipeline prints and requires, and what its outputs keep.

Values come from the pipeline without its effects. Then the points that each Func is read at are followed back from the
outputs, so an effect happens once at each point that is needed, and at no other. Producers speak first.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from ..ir import build
from ..ir.buffers import Array
from ..ir.contents import conjuncts
from ..ir.definitions import BufferArgument, Definition, Function, Pipeline
from ..ir.effects import FAIL, Effect, Effects, is_undef, split_effects
from ..ir.errors import HalideError
from ..ir.messages import message_parts, printed
from ..ir.names import as_typed
from ..ir.nodes import TRUE, Call, CallKind, Expr, Load
from ..ir.traversal import transform, walk
from .expressions import Evaluator, Reader
from .memory import Box, Memory
from .stages import Stage

_READ = "read"  # an effect whose message is a call, to a Func that has effects
_POINTS_AT_ONCE = 1 << 20

_Points = dict[str, Array]  # flat arrays of one length
_PURE, _STEP = "", " "  # no variable has these names, which give each point's place in the order of evaluation


def without_effects(pipeline: Pipeline) -> Pipeline:
    """An undefined point holds zero, or in an output, what its buffer holds."""

    def plain(function: Function, stage: Definition) -> Definition:
        def defined(value: Expr, buffer: BufferArgument) -> Expr:
            old = _held(buffer, stage.args) if pipeline.is_output(function) else build.const(value.type, 0)
            return transform(value, lambda node: old if is_undef(node) else node)

        (predicate, *rest), _ = split_effects(stage.expressions)
        values = map(defined, rest[len(stage.args) :], function.buffers)
        return replace(stage, args=tuple(rest[: len(stage.args)]), values=tuple(values), predicate=predicate)

    functions = (
        replace(f, stages=tuple(plain(f, stage) for stage in f.stages)) if f.effects or f.has_undef else f
        for f in pipeline.functions
    )
    return replace(pipeline, functions=tuple(functions))


def _held(buffer: BufferArgument, point: Sequence[Expr]) -> Expr:
    """Zero outside the buffer, where an update may read."""
    lasts = (build.add(buffer.min(d), build.sub(buffer.extent(d), 1)) for d in range(len(point)))
    nearest = tuple(build.clamp(point[d], buffer.min(d), last) for d, last in enumerate(lasts))
    is_inside = build.all_of(map(build.eq, point, nearest))
    return build.select(is_inside, Call(buffer.type, buffer.name, nearest, CallKind.IMAGE), 0)


class _Event(NamedTuple):
    order: tuple[int, ...]
    is_failure: bool
    text: str


@dataclass(frozen=True)
class Values:
    """A run of the pipeline without its effects."""

    definitions: Mapping[str, Function]
    variables: Mapping[str, ArrayLike]
    read: Reader
    boxes: Callable[[str], Sequence[Box]]  # on which each stage of a Func has been computed


def perform_effects(pipeline: Pipeline, outputs: Mapping[str, Box], values: Values) -> None:
    """Print the lines, up to the first failure, and raise that."""
    active: dict[str, Function] = {}
    for function in pipeline.functions:
        exprs = (expr for stage in function.stages for expr in stage.expressions)
        if function.effects or (active and any(isinstance(n, Call) and n.name in active for n in walk(*exprs))):
            active[function.name] = function
    wanted: dict[str, list[Array]] = {name: [] for name in active}
    for name in outputs.keys() & active.keys():
        wanted[name] += [_with_element(index, _grid(outputs[name])) for index in range(len(active[name].types))]
    events: list[list[_Event]] = []
    for name, function in reversed(active.items()):
        if wanted[name]:
            events.append(_Visit(function, values, wanted).events(np.concatenate(wanted.pop(name), 1)))
    for event in (event for group in reversed(events) for event in sorted(group)):
        if event.is_failure:
            raise HalideError(event.text)
        print(event.text, end="")


def _grid(box: Box) -> Array:
    """A row for each dimension, and a column for each point. The first dimension varies fastest."""
    sizes = [len(axis) for axis in reversed(box)]
    starts = np.array([axis.start for axis in box], np.int32).reshape(-1, 1)
    return np.indices(sizes, np.int32).reshape(len(box), int(np.prod(sizes)))[::-1] + starts


def _with_element(index: int, points: Array) -> Array:
    return np.concatenate([np.full((1, points.shape[1]), index, np.int32), points])


def _distinct(points: Array) -> tuple[Array, Array]:
    """In the order of a loop nest, and the place among them of each point as given."""
    order = np.lexsort(points) if len(points) else np.arange(points.shape[1])
    is_new = np.concatenate([[True], np.diff(points[:, order]).any(0)])
    places = np.empty_like(order)
    places[order] = np.cumsum(is_new) - 1
    return points[:, order[is_new]], places


def _where(points: _Points, holds: Array) -> _Points:
    return points if holds.all() else {name: values[holds] for name, values in points.items()}


class _Visit:
    """Finds the events of one Func, and adds the points that it reads to `wanted`."""

    def __init__(self, function: Function, values: Values, wanted: dict[str, list[Array]]) -> None:
        self._function, self._values, self._wanted = function, values, wanted
        self._memories: list[Memory] = []  # its own values so far, if it is being computed again
        self._events: list[_Event] = []

    def events(self, requests: Array) -> list[_Event]:
        """The first row of `requests` picks elements of the Tuple, and the others are coordinates."""
        function = self._function
        if function.stages[1:]:
            self._with_updates(requests[1:])
            return self._events
        coordinates, places = _distinct(requests[1:])
        points = dict(zip(function.vars, coordinates, strict=True))
        points |= {_PURE: np.arange(coordinates.shape[1]), _STEP: np.zeros(coordinates.shape[1], np.int32)}
        elements = [self._split([value])[1] for value in function.stages[0].values]
        for number, effect in enumerate(dict.fromkeys(effect for effects in elements for effect in effects)):
            is_needed = np.zeros(coordinates.shape[1], bool)
            is_needed[places[np.isin(requests[0], [i for i, each in enumerate(elements) if effect in each])]] = True
            self._perform(effect, _where(points, is_needed), 0, number)
        return self._events

    def _with_updates(self, requests: Array) -> None:
        function = self._function
        self._values.read(Call(function.types[0], function.name, ()), list(requests))  # a message may be all that asks
        stages, boxes = [Stage.of(function, each) for each in function.stages], self._values.boxes(function.name)
        always = [d for d in range(len(function.vars)) if all(d in stage.pure for stage in stages)]
        exact = _distinct(requests[always])[0]
        watched = [*(stage.definition.predicate for stage in stages)]
        watched += [part for s in stages for effect in self._split(s.definition.expressions)[1] for part in effect[1:]]
        if any(isinstance(node, Call) and node.name == function.name for node in walk(*watched)):
            self._memories = [Memory.allocate(function.name, type_, boxes[0], 0) for type_ in function.types]
        for index, (stage, box) in enumerate(zip(stages, boxes, strict=True)):
            others = [d for d in stage.pure if d not in always]
            rest = _grid(tuple(box[d] for d in others))
            rows = [*np.repeat(exact, rest.shape[1], 1), *np.tile(rest, exact.shape[1])]
            pure = {stage.pure[d]: row for d, row in zip(always + others, rows, strict=True)}
            pure[_PURE] = np.arange(exact.shape[1] * rest.shape[1])
            for points in self._batches(stage.definition, pure):
                self._step(stage.definition, index, points)

    def _batches(self, stage: Definition, pure: _Points) -> Iterator[_Points]:
        ends = [[int(self._evaluate(end, {_PURE: np.zeros(1)})[0]) for end in (v.min, v.extent)] for v in stage.domain]
        steps, count = _grid(tuple(range(low, low + extent) for low, extent in ends)), len(pure[_PURE])
        domain = dict(zip((v.name for v in stage.domain), steps, strict=True)) | {_STEP: np.arange(steps.shape[1])}
        size = 1 if self._memories else max(1, _POINTS_AT_ONCE // count)
        for start in range(0, steps.shape[1], size):
            batch = {name: np.repeat(values[start : start + size], count) for name, values in domain.items()}
            yield batch | {name: np.tile(values, len(batch[_STEP]) // count) for name, values in pure.items()}

    def _step(self, stage: Definition, index: int, points: _Points) -> None:
        numbers = itertools.count()
        for condition in conjuncts(stage.predicate):
            (test,), effects = self._split([condition])
            for effect in effects:
                self._perform(effect, points, index, next(numbers))
            points = _where(points, self._evaluate(test, points))
        _, effects = self._split([*stage.args, *stage.values])
        for effect in effects:
            self._perform(effect, points, index, next(numbers))
        if self._memories:
            stored = self._values.definitions[self._function.name].stages[index]
            results, rank = [self._evaluate(expr, points) for expr in (*stored.args, *stored.values)], len(stage.args)
            is_inside = np.ones(len(points[_PURE]), bool)
            for coordinate, axis in zip(results, self._memories[0].box, strict=False):
                is_inside &= (coordinate >= axis.start) & (coordinate < axis.stop)
            for memory, value in zip(self._memories, results[rank:], strict=True) if is_inside.any() else ():
                kept = value[is_inside]
                memory.write([axis[is_inside] for axis in results[:rank]], kept if rank else kept[0])

    def _split(self, exprs: Sequence[Expr]) -> tuple[tuple[Expr, ...], Effects]:
        return split_effects(exprs, lambda call: [Effect(_READ, TRUE, call)] if call.name in self._wanted else [])

    def _evaluate(self, expr: Expr, points: _Points) -> Array:
        if not len(points[_PURE]):
            return np.empty(0, expr.type.dtype)
        (value,) = Evaluator(self._read).run((expr,), {**self._values.variables, **points})
        return np.broadcast_to(value, points[_PURE].shape)

    def _read(self, call: Load | Call, coordinates: Sequence[Array]) -> Array:
        if isinstance(call, Call) and call.kind is CallKind.FUNC and call.name == self._function.name:
            return np.asarray(self._memories[call.value_index].read(coordinates))
        return self._values.read(call, coordinates)

    def _perform(self, effect: Effect, points: _Points, stage: int, number: int) -> None:
        points = _where(points, self._evaluate(effect.condition, points))
        if not len(points[_PURE]):
            return
        if effect.name == _READ:
            call = cast(Call, effect.message)
            rows = [self._evaluate(arg, points) for arg in (build.i32(call.value_index), *call.args)]
            self._wanted[call.name].append(np.stack(rows))
            return
        if effect.name == FAIL:
            first = np.lexsort((points[_STEP], points[_PURE]))[:1]
            points = {name: values[first] for name, values in points.items()}
        columns = [
            [part] * len(points[_PURE])
            if isinstance(part, str)
            else [printed(value, part.type) for value in self._evaluate(part, points)]
            for part in message_parts(effect.message)
        ]
        for pure, step, *words in zip(points[_PURE].tolist(), points[_STEP].tolist(), *columns, strict=True):
            self._events.append(_Event((stage, pure, step, number), effect.name == FAIL, as_typed("".join(words))))
