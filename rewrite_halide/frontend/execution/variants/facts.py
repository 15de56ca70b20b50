"""What is known of a run that an automatic schedule could use."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from math import copysign, frexp, isfinite, ldexp, prod
from typing import NamedTuple, cast

import numpy as np

from ....ir.buffers import HostBuffer, Scalar
from ....ir.definitions import BufferArgument, Function
from ....ir.errors import HalideError
from ....ir.nodes import Call, Const, Expr, Variable
from ....ir.traversal import walk
from ..assembly import Assembly, evaluated
from ..parts import read_outputs
from .deciders import Deciders
from .variant import Number

MOST_EXACT = 256  # a longer extent gains nothing by being a constant
_FEW = 16
_MOST_WHOLE = 1 << 16  # a larger integer stays a variable, so that the host finds any overflow that it leads to
_STEPS_A_POINT = 64  # so many steps of a reduction, or elements of an input, count as one point of an output

# The float Params that only enter values and are not positive, with -1 or 0. The laws of reductions may rest on them.
Signs = tuple[tuple[str, float], ...]


class Facts(NamedTuple):
    values: dict[Expr, Number | None]  # None: it cannot be a constant
    exact: dict[Expr, Number]  # those that are worth being constants
    sizes: dict[Variable, Number]  # the extents and Params that guide a schedule, and have no estimate
    work: int  # about how many points it computes
    signs: Signs = ()


class Survey:
    """What matters to one pipeline."""

    def __init__(self, assembly: Assembly) -> None:
        pipeline, deciders = assembly.pipeline, Deciders(assembly.pipeline)
        self._buffers = (*pipeline.images, *pipeline.output_buffers)
        self._outputs = {buffer.name for buffer in pipeline.output_buffers}
        self._params = [param for param in pipeline.params if param in deciders.all]
        self._loads = [load for load in deciders.all if isinstance(load, Call)]
        self._domains = {
            (tuple(rvar.extent for rvar in stage.domain), len(stage.schedule.loops) > len(stage.domain))
            for function in pipeline.functions
            for stage in function.stages
            if stage.domain
        }
        self._estimates = dict(assembly.estimates)
        floats = (p for p in pipeline.params if p.type.is_float and p not in deciders.all and p not in self._estimates)
        self._signed = [param.name for param in floats] if self._domains else []
        self._open: set[Expr] = set()  # of the shapes that a run may enlarge
        self._ignored: set[Variable] = set()  # the extents that the outputs' estimates speak for, unless they are few
        read, decided = read_outputs(pipeline), set[Expr]()
        for output in pipeline.outputs:
            for buffer in output.buffers:
                self._estimates |= {buffer.extent(output.vars.index(v)): n for v, n in output.schedule.estimates}
                may_grow = output.name in read or output.name in pipeline.kept
                for d in range(buffer.dimensions) if may_grow else _growing(output):
                    self._open |= {buffer.min(d), buffer.extent(d)}
                decided.update(map(buffer.extent, _growing(output)))  # by the pipeline, more than by the run
        self.estimates = tuple((term.name, value) for term, value in self._estimates.items())
        extents = {buffer: [*map(buffer.extent, range(buffer.dimensions))] for buffer in self._buffers}
        of_outputs = [extents[buffer] for buffer in pipeline.output_buffers]
        if all(each and sum(part in self._estimates for part in each) >= min(2, len(each)) for each in of_outputs):
            self._ignored = {part for image in pipeline.images for part in extents[image]} - deciders.of_domains.keys()
        self.mins = frozenset(buffer.min(d) for buffer in self._buffers for d in range(buffer.dimensions))
        self.extents = frozenset[Variable]().union(*extents.values())
        self.scalars = frozenset[Expr]([*self._params, *self._loads])
        self.loop_sizes = frozenset(deciders.of_domains) | (frozenset[Expr]().union(*of_outputs) - decided)
        # A run that has begun to change such an output cannot be made again.
        self.may_be_repeated = not any(output.has_undef for output in pipeline.outputs)
        self._last: tuple[object, Facts] | None = None

    def facts(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> Facts:
        """Of those buffers and Params that are given."""
        shapes = [(name, each.mins, each.array.shape, each.array.strides) for name, each in buffers.items()]
        floats = ((name, float(params.get(name, 1))) for name in self._signed)
        signs = tuple((name, -float(value < 0)) for name, value in floats if not value > 0)
        key = shapes, [p.name in params and spelled(params[p.name]) for p in self._params], signs
        last = self._last
        if self._loads or last is None or last[0] != key:
            self._last = last = key, self._facts(buffers, params)._replace(signs=signs)
        return last[1]

    def _facts(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> Facts:
        facts = Facts({}, {}, {}, 0)
        for argument in self._buffers:
            if argument.name in buffers:
                self._add_shape(facts, argument, buffers[argument.name])
        named = {**params, **cast("dict[str, int]", {cast(Variable, t).name: v for t, v in facts.values.items()})}
        for term, scalar in self._scalars(buffers, named):
            value = facts.values[term] = spelled(scalar)
            if value is not None and (term.type.is_float or abs(value) <= _MOST_WHOLE):
                facts.exact[term] = value
            if value is not None and isinstance(term, Variable) and term not in self._estimates:
                facts.sizes[term] = value
        return facts._replace(work=self._work(buffers, named))

    def _add_shape(self, facts: Facts, argument: BufferArgument, buffer: HostBuffer) -> None:
        n, shape = argument.dimensions, argument.shape
        extents, strides = buffer.array.shape, buffer.strides
        facts.values.update(zip(shape, (*buffer.mins, *extents, *strides), strict=True))
        reach: int | None = 1  # of the dimensions further in, while their extents are constants
        for d in sorted(range(n), key=strides.__getitem__):
            low, extent, stride, size = shape[d], shape[n + d], shape[2 * n + d], extents[d]
            most = _FEW if extent in self._ignored else MOST_EXACT
            is_exact = 0 < size <= most and self._estimates.get(extent, size) == size and extent not in self._open
            if buffer.mins[d] == 0 and low not in self._open:
                facts.exact[low] = 0
            if is_exact:
                facts.exact[extent] = size
            if extent not in self._estimates and extent not in self._ignored:
                facts.sizes[extent] = size
            if size > 1:
                if strides[d] == reach:
                    facts.exact[stride] = strides[d]
                reach = strides[d] * size if is_exact and strides[d] == reach else None

    def _scalars(self, buffers: Mapping[str, HostBuffer], named: Mapping[str, Scalar]) -> Iterator[tuple[Expr, Scalar]]:
        yield from ((param, named[param.name]) for param in self._params if param.name in named)
        elements = ((load, element_at(load, named, buffers)) for load in self._loads)
        yield from ((load, element) for load, element in elements if element is not None)

    def _work(self, buffers: Mapping[str, HostBuffer], named: Mapping[str, Scalar]) -> int:
        """With no output yet, that is taken to be as large as the largest input."""
        sizes = {each.name: buffers[each.name].array.size for each in self._buffers if each.name in buffers}
        largest = max(sizes.values(), default=0)
        points = max(sizes.get(name, largest) for name in self._outputs)

        def length(extent: Expr) -> int:
            with suppress(HalideError, KeyError):
                if isinstance(extent, Const | Variable):
                    return max(0, int(extent.value if isinstance(extent, Const) else named[extent.name]))
                return max(0, int(evaluated([extent], named, {})[0]))
            return 1

        steps = ((prod(map(length, extents)), has_vars) for extents, has_vars in self._domains)
        reductions = (count * points // _STEPS_A_POINT if has_vars else count for count, has_vars in steps)
        return points and max(points, largest // _STEPS_A_POINT, *reductions)


def element_at(load: Call, values: Mapping[str, Scalar], buffers: Mapping[str, HostBuffer]) -> Scalar | None:
    """None if it is not at hand. One outside its image thus stays a load, which the run then refuses."""
    parts = list(walk(load))
    images = [buffers.get(part.name) for part in parts if isinstance(part, Call)]
    if any(image is None or image.device for image in images):
        return None
    if any(isinstance(part, Variable) and part.name not in values for part in parts):
        return None
    if any(element_at(part, values, buffers) is None for part in parts[:-1] if isinstance(part, Call)):
        return None
    buffer = buffers[load.name]
    with suppress(HalideError):  # a coordinate overflows
        place = [int(each) - low for each, low in zip(evaluated(load.args, values, buffers), buffer.mins, strict=True)]
        if all(0 <= i < n for i, n in zip(place, buffer.array.shape, strict=True)):
            return cast(Scalar, buffer.array[tuple(place)])
    return None


def bucket(value: Number) -> Number:
    """The nearest of 1 and 1.5 times a power of two, or a small whole number itself."""
    if value == 0 or (isinstance(value, int) and abs(value) <= _FEW):
        return value
    fraction, exponent = frexp(value)
    return type(value)(ldexp(round(fraction * 4) / 4, min(exponent, 62)))


def spelled(scalar: Scalar) -> Number | None:
    """None for the floats that `==` cannot guard."""
    if not isinstance(scalar, float | np.floating):
        return int(scalar)
    return float(scalar) if isfinite(scalar) and (scalar or copysign(1, scalar) > 0) else None


def _growing(output: Function) -> list[int]:
    """The dimensions in which its updates or its bounds may reach outside what is asked for."""
    stated = {bound.var for bound in output.schedule.bounds} | {each.var for each in output.schedule.alignments}
    pure = output.stages[0].args
    return [d for d, v in enumerate(output.vars) if v in stated or any(s.args[d] is not pure[d] for s in output.stages)]
