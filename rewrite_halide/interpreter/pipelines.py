"""Whole pipelines, straight from their definitions: no schedule, no bounds inference and no e-graph.

A Func is computed on the box of the points that are asked of it. Coordinates that read no data are evaluated
beforehand, from the output backwards, so that most Funcs are computed once. The others grow a box on demand.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod

import numpy as np
from numpy.typing import ArrayLike

from ..ir.buffers import Array, HostBuffer, Scalar
from ..ir.definitions import Function, Pipeline
from ..ir.errors import HalideError
from ..ir.names import as_typed
from ..ir.nodes import Call, CallKind, Expr, Load
from .accumulation import Accumulation, changes, changing_iterations
from .effects import Values, perform_effects, without_effects
from .expressions import Evaluator
from .indexing import is_grid
from .memory import Box, Memory, box_around, covers, describe, volume
from .stages import Points, Stage, batches, count, part_of, size
from .waves import waves

_SPARSE = 64  # a box this many times larger than the points asked for is not worth filling,
_SMALL = 1 << 22  # unless it has no more elements than this
_FEW = 2048  # for fewer points, a call to NumPy costs more than its work
_DEEPEST = 64  # which stays within Python's limit on recursion

_Stores = tuple[list[Array], list[Array]]  # coordinates, and each element of the Tuple


def run_pipeline(
    pipeline: Pipeline,
    buffers: Mapping[str, HostBuffer],
    params: Mapping[str, Scalar] = {},
    on_read: Callable[[str, Box], None] | None = None,
) -> None:
    """Fill the outputs' buffers, which are in `buffers` with the images. Those are read before any is written."""
    values: dict[str, ArrayLike] = dict(params)
    images = {}
    for argument in (*pipeline.images, *pipeline.output_buffers):
        buffer = buffers[argument.name]
        values |= buffer.shape_values(argument)
        images[argument.name] = Memory(argument.name, buffer.array, buffer.mins, on_read=on_read)
    firsts = {output.name: images[output.buffers[0].name] for output in pipeline.outputs}
    boxes = {name: first.box for name, first in firsts.items() if first.array.size}

    def computed(wanted: Mapping[str, Box]) -> dict[str, _Func]:
        run = _Run(without_effects(pipeline), images, values)
        run.demand(wanted)
        for error in filter(None, (run.funcs[name].error for name in wanted)):
            if len(wanted) == 1:
                raise error
            # It may lie between the boxes that two outputs need of one Func.
            return {name: computed({name: box})[name] for name, box in wanted.items()}
        perform_effects(pipeline, wanted, run.for_effects())
        return {name: run.funcs[name] for name in wanted}

    with np.errstate(all="ignore"):
        funcs = computed(boxes)
    for name, func in funcs.items():
        for output, result in zip(func.function.buffers, func.results, strict=True):
            axes = zip(boxes[name], result.mins, strict=True)
            images[output.name].array[...] = result.array[tuple(slice(a.start - low, a.stop - low) for a, low in axes)]


@dataclass
class _Func:
    function: Function
    stages: list[Stage]
    needed: list[Box] = field(default_factory=list)  # after each stage
    results: list[Memory] = field(default_factory=list)
    running: int = 0  # the update in progress, if there is one
    error: HalideError | None = None  # from computing its box

    def has(self, box: Box) -> bool:
        return bool(self.needed) and covers(self.needed[-1], box)

    def is_sparse(self, box: Box, coordinates: Sequence[Array]) -> bool:
        points = prod(np.broadcast_shapes(*(axis.shape for axis in coordinates)))
        return len(self.stages) == 1 and volume(box) > max(_SPARSE * points, _SMALL)

    def need(self, stage: int, box: Box) -> None:
        """Need `box` after a stage, and so after all earlier ones."""
        self.needed = self.needed or [box] * len(self.stages)
        self.needed[: stage + 1] = [_union(old, box) for old in self.needed[: stage + 1]]

    def load(self, box: Box) -> None:
        """The update in progress is about to load from `box`."""
        if not covers(self.needed[self.running - 1], box):
            self.need(self.running - 1, box)
            raise _Outgrown


class _Outgrown(Exception):
    """An update read its own Func outside the box computed so far."""


def _union(a: Box, b: Box) -> Box:
    return tuple(range(min(p.start, q.start), max(p.stop, q.stop)) for p, q in zip(a, b, strict=True))


@contextlib.contextmanager
def _naming_lack_of_memory(func: _Func) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        name, box = as_typed(func.function.name), describe(func.needed[-1])
        raise HalideError(f"the interpreter has no memory for {name} over {box}: {error}") from None


class _Run:
    def __init__(self, pipeline: Pipeline, images: Mapping[str, Memory], values: Mapping[str, ArrayLike]) -> None:
        self.funcs = {f.name: _Func(f, [Stage.of(f, stage) for stage in f.stages]) for f in pipeline.functions}
        self.images = images
        self.values = values
        self.depth = 0

    def demand(self, boxes: Mapping[str, Box]) -> None:
        wanted = dict(boxes)
        stale = []
        for other, func in reversed(self.funcs.items()):
            if other in wanted and not func.error and not func.has(wanted[other]):
                func.need(len(func.stages) - 1, wanted[other])
                with _naming_lack_of_memory(func):
                    self._look_ahead(func, wanted)
                stale.append(func)
        for func in reversed(stale):
            try:
                with _naming_lack_of_memory(func):
                    self._compute(func)
            except HalideError as error:
                func.error, func.running = error, 0

    def for_effects(self) -> Values:
        definitions = {name: func.function for name, func in self.funcs.items()}
        return Values(definitions, self.values, self._read, lambda name: self.funcs[name].needed)

    def _evaluate(self, exprs: Iterable[Expr], points: Points) -> list[Array]:
        return Evaluator(self._read).run(tuple(exprs), {**self.values, **points})

    def _read(self, call: Load | Call, coordinates: Sequence[Array]) -> Array:
        assert isinstance(call, Call), "definitions hold no loads"
        if call.kind is CallKind.IMAGE:
            return np.asarray(self.images[call.name].read(coordinates))
        func, box = self.funcs[call.name], box_around(coordinates)
        if func.running:
            func.load(box)
        elif func.error or not func.has(box):
            with self._nested(call.name):
                if not func.error and not func.is_sparse(box, coordinates):
                    self.demand({call.name: box})
                # The error may lie in a part of the box that scattered points avoid, as after a shear.
                if func.error and (func.stages[1:] or is_grid(coordinates)):
                    raise func.error
                if func.error or not func.has(box):
                    points = dict(zip(func.function.vars, coordinates, strict=True))
                    return self._evaluate([func.function.stages[0].values[call.value_index]], points)[0]
        return np.asarray(func.results[call.value_index].read(coordinates))

    @contextlib.contextmanager
    def _nested(self, name: str) -> Iterator[None]:
        if self.depth == _DEEPEST:
            raise HalideError(
                f"the interpreter follows at most {_DEEPEST} Funcs that each read the next at data-dependent or "
                f"scattered points, and {name} lies deeper"
            )
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def _domain(self, stage: Stage) -> Points | None:
        """The points of the domain that pass its leading conditions, or None if there are none."""
        bounds = [map(int, self._evaluate((var.min, var.extent), {})) for var in stage.definition.domain]
        points = stage.domain_points(tuple(range(low, low + extent) for low, extent in bounds))
        for condition in stage.conditions[: stage.leading]:
            if count(points):
                holds = np.broadcast_to(self._evaluate([condition], points)[0].ravel(), count(points))
                if not holds.any():
                    return None
                points = part_of(points, holds)
        return points if count(points) else None

    def _look_ahead(self, func: _Func, wanted: dict[str, Box]) -> None:
        """Add what a Func will ask of itself and of its producers, as far as that shows without their values."""
        for index, stage in reversed(list(enumerate(func.stages))):
            if stage.is_guarded or not stage.reads_data.isdisjoint(stage.conditions):
                continue
            if (domain := self._domain(stage)) is None:
                continue
            pure = stage.pure_points(func.needed[index])
            calls = [call for call in stage.calls if stage.reads_data.isdisjoint(call.args)]
            for batch, call in itertools.product(batches(domain, pure), calls):
                coordinates = self._evaluate(call.args, {**batch, **pure})
                callee, box = self.funcs[call.name], box_around(coordinates)
                if callee is func:
                    func.need(index - 1, box)
                elif not callee.is_sparse(box, coordinates):
                    wanted[call.name] = _union(wanted.get(call.name, box), box)

    def _compute(self, func: _Func) -> None:
        while True:
            with contextlib.suppress(_Outgrown):
                self._initialise(func, func.stages[0], func.needed[0])
                for index in range(1, len(func.stages)):
                    func.running = index
                    self._update(func, func.stages[index], func.needed[index])
                func.running = 0
                return

    def _initialise(self, func: _Func, stage: Stage, box: Box) -> None:
        func.results = [Memory.allocate(func.function.name, type_, box, 0) for type_ in func.function.types]
        values = self._evaluate(stage.definition.values, stage.pure_points(box))
        for memory, value in zip(func.results, values, strict=True):
            memory.array[None] = value

    def _update(self, func: _Func, stage: Stage, box: Box) -> None:
        if (domain := self._domain(stage)) is None:
            return
        pure = stage.pure_points(box)
        accumulation = Accumulation.of(func.function, stage.definition) if size(pure) < _FEW else None
        for batch in batches(domain, pure) if accumulation else [domain]:
            if not (accumulation and self._accumulate(func, stage, accumulation, {**pure, **batch})):
                for wave in self._waves(func, stage, batch, pure):
                    self._store(func, stage, {**pure, **part_of(batch, wave)})

    def _waves(self, func: _Func, stage: Stage, domain: Points, pure: Points) -> Iterable[Array | slice]:
        """The iterations of the domain, in groups that can run at once."""
        if size(pure) < _FEW and not stage.is_guarded and (condition := changes(func.function, stage.definition)):
            return changing_iterations(
                count(domain), lambda part: self._evaluate([condition], {**pure, **part_of(domain, part)})[0]
            )
        loads = dict.fromkeys(call.args for call in stage.calls if call.name == func.function.name)
        sites = [[a for d, a in enumerate(args) if d not in stage.pure] for args in (stage.definition.args, *loads)]
        unknown = stage.varies | stage.reads_data if stage.is_guarded else stage.varies
        if not sites[0] or not all(map(unknown.isdisjoint, sites)):
            return (slice(index, index + 1) for index in range(count(domain)))
        stored, *loaded = (self._evaluate(site, domain) for site in sites)
        for site in () if stage.is_guarded else loaded:  # grow once for them all, not once a wave
            axes = iter(box_around(site))
            func.load(tuple(axis if d in stage.pure else next(axes) for d, axis in enumerate(func.needed[-1])))
        return waves(count(domain), stored, loaded)

    def _stores(self, func: _Func, stage: Stage, values: Sequence[Expr], points: Points) -> _Stores | None:
        """Where some iterations store inside the Func's box, and `values` there. The rest is never loaded."""
        for condition in stage.conditions[stage.leading :]:
            (holds,) = self._evaluate([condition], points)
            if not holds.any():
                return None
            if not holds.all():
                holds, *variables = np.broadcast_arrays(holds, *points.values())
                points = {name: variable[holds] for name, variable in zip(points, variables, strict=True)}
        rank, box = len(stage.definition.args), func.results[0].box
        results = self._evaluate((*stage.definition.args, *values), points)
        shape = np.broadcast_shapes(*(variable.shape for variable in points.values()))
        results[rank:] = [np.broadcast_to(value, shape) for value in results[rank:]]
        if not covers(box, box_around(results[:rank])):
            inside = np.ones(shape, bool)
            for coordinate, axis in zip(results, box, strict=False):
                inside &= (coordinate >= axis.start) & (coordinate <= axis.stop - 1)
            results = [np.broadcast_to(result, shape)[inside] for result in results]
        return results[:rank], results[rank:]

    def _store(self, func: _Func, stage: Stage, points: Points) -> None:
        if stores := self._stores(func, stage, stage.definition.values, points):
            coordinates, values = stores
            for memory, value in zip(func.results, values, strict=True):
                memory.write(coordinates, value)

    def _accumulate(self, func: _Func, stage: Stage, accumulation: Accumulation, points: Points) -> bool:
        stores = self._stores(func, stage, accumulation.terms, points)
        return stores is None or accumulation.apply(func.results, *stores)
