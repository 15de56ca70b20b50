"""Bounds queries: a buffer that has a shape but no memory is given the shape that the pipeline needs of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.definitions import BufferArgument
from ...ir.errors import HalideError
from ...ir.nodes import Const, Op, Variable
from ...ir.traversal import free_variables
from ..language.buffer import Buffer, Unallocated, checked_view, new_array
from ..language.images import ImageInput, Input
from ..language.params import ImageParamInput
from . import outputs
from .assembly import Assembly, storage_order, values_of
from .outputs import Request

if TYPE_CHECKING:
    from ...lowering import Lowered

_MOST_PASSES = 16
_Region = list[tuple[int, int]]  # a min and an extent for each dimension


def has_queries(assembly: Assembly, request: Request, given: Mapping[Input, Any]) -> bool:
    return any(buffer._is_query for buffer in (*_input_buffers(assembly, given).values(), *_output_buffers(request)))


def answer_queries(assembly: Assembly, lowered: Lowered, request: Request, given: Mapping[Input, Any]) -> None:
    """One pass, as a run makes in Halide. `given` has a Buffer for each image."""
    _Query(assembly, lowered, request, given).answer()


def infer_input_bounds(assembly: Assembly, lowered: Lowered, request: Request, given: Mapping[Input, Any]) -> None:
    """A constraint may enlarge one buffer for another, so passes are made until none changes."""
    unset: dict[ImageParamInput, Buffer] = {}
    arguments = {each.name: each for each in assembly.pipeline.images}
    for name, image in assembly.inputs.items():
        if isinstance(image, ImageParamInput) and image.buffer is None:
            zeros = (0,) * image.argument.dimensions
            unset[image] = Buffer._of(_unallocated(np.empty(zeros, image.argument.type.dtype), zeros), image.label)
        else:
            arguments.pop(name, None)
    unknown = {variable for argument in arguments.values() for variable in argument.shape}
    for name in arguments:
        if any(unknown & free_variables(part) for axis in lowered.input_regions[name] for part in axis):
            label = assembly.inputs[name].label
            raise HalideError(f"what is read of {label} depends on the shape of an ImageParam that is not set")
    query = _Query(assembly, lowered, request, dict([*given.items(), *unset.items()]))
    if all(query.answer() for _ in range(_MOST_PASSES)):
        raise HalideError(f"the constraints on the shapes of the buffers still change them after {_MOST_PASSES} passes")
    for image, buffer in unset.items():
        array = buffer._host.array
        zeros_ = _strided(array.dtype, array.shape, buffer._host.strides)
        image.buffer = Buffer._of(HostBuffer(zeros_, buffer._host.mins), image.label)


def _input_buffers(assembly: Assembly, given: Mapping[Input, Any]) -> dict[str, Buffer]:
    images = ((name, image) for name, image in assembly.inputs.items() if isinstance(image, ImageParamInput))
    found = ((name, given.get(image, image.buffer)) for name, image in images)
    return {name: buffer for name, buffer in found if isinstance(buffer, Buffer)}


def _output_buffers(request: Request) -> list[Buffer]:
    return [each for each in (request if isinstance(request, list | tuple) else [request]) if isinstance(each, Buffer)]


class _Query:
    def __init__(self, assembly: Assembly, lowered: Lowered, request: Request, given: Mapping[Input, Any]) -> None:
        self._assembly, inputs = assembly, _input_buffers(assembly, given)
        hosts, self._params = assembly.bind({**given, **{assembly.inputs[n]: b._host for n, b in inputs.items()}})
        if own := outputs.destinations(request, assembly.outputs[0]):
            hosts |= outputs.named(assembly, own)
        else:
            allocated = outputs.allocate(assembly, cast(Sequence[int], request))
            hosts |= {name: _unallocated(host.array, host.mins) for name, host in allocated.items()}
        users = {buffer._host: buffer for buffer in (*inputs.values(), *_output_buffers(request))}
        self._buffers = {name: users.get(host) or Buffer._of(host, name) for name, host in hosts.items()}
        self._regions = {image: lowered.input_regions[image.name] for image in assembly.pipeline.images}
        for output in assembly.pipeline.outputs:
            self._regions |= dict.fromkeys(output.buffers, lowered.output_regions[output.name])
        equations = (each for each in assembly.requirements if isinstance(each, Op) and each.op == "eq")
        self._constraints = {equation.args[0]: equation.args[1] for equation in equations}

    def answer(self) -> bool:
        """Reshape each query, and say whether any changed."""
        hosts = {name: buffer._host for name, buffer in self._buffers.items()}
        values = self._assembly.values(hosts, self._params)
        queries = [argument for argument in self._regions if self._buffers[argument.name]._is_query]
        for part in (part for argument in queries for part in argument.shape):
            if isinstance(value := self._constraints.get(part), Const):
                values[part.name] = value.value
        # A constraint speaks of what is required of the buffers, whatever shapes they have now.
        required, of_required = {}, dict(values)
        for argument, region in self._regions.items():
            present = [(argument.min(d), argument.extent(d)) for d in range(argument.dimensions)]
            required[argument] = [(a, b) for a, b in (values_of(axis, values, hosts) for axis in region or present)]
            for (low, extent), ends in zip(present, required[argument], strict=True):
                of_required |= zip((low.name, extent.name), ends, strict=True)
        for argument in queries:
            self._buffers[argument.name]._views[0] = self._proposed(argument, required[argument], of_required)
        return any(_shape(hosts[each.name]) != _shape(self._buffers[each.name]._host) for each in queries)

    def _proposed(self, argument: BufferArgument, required: _Region, values: dict[str, Scalar]) -> Unallocated:
        def constrained(part: Variable, free: int) -> int:
            return values_of([self._constraints[part]], values, {})[0] if part in self._constraints else free

        mins = [constrained(argument.min(d), low) for d, (low, _) in enumerate(required)]
        extents = [constrained(argument.extent(d), max(extent, 0)) for d, (_, extent) in enumerate(required)]
        for d, (low, extent) in enumerate(required if self._regions[argument] else ()):
            if extent > 0 and not mins[d] <= low <= low + extent <= mins[d] + extents[d]:
                raise HalideError(
                    f"{argument.name} is needed over [{low}, {low + extent - 1}] in dimension {d}, "
                    f"but its constraints give it [{mins[d]}, {mins[d] + extents[d] - 1}]"
                )
        image = self._assembly.inputs.get(argument.name)
        order = (
            storage_order(image) if isinstance(image, ImageInput) else self._assembly.storage_orders.get(argument.name)
        )
        strides, reach = [0] * len(mins), 1
        for d in order or range(len(mins)):
            values[argument.stride(d).name] = reach
            strides[d] = constrained(argument.stride(d), reach)
            reach = max(reach, abs(strides[d]) * extents[d])
        return _unallocated(_strided(np.dtype(argument.type.dtype), extents, strides), tuple(mins))


def _shape(buffer: HostBuffer) -> tuple[tuple[int, ...], ...]:
    return buffer.mins, buffer.array.shape, buffer.strides


def _strided(dtype: np.dtype[Any], extents: Sequence[int], strides: Sequence[int]) -> Array:
    """Zeros, which take no memory until they are touched. The strides are in elements."""
    if min(extents, default=1) <= 0:
        return new_array(dtype, extents)
    reaches = [stride * (extent - 1) for stride, extent in zip(strides, extents, strict=True)]
    span = new_array(dtype, [sum(map(abs, reaches)) + 1])[-sum(min(reach, 0) for reach in reaches) :]
    return as_strided(span, extents, [stride * dtype.itemsize for stride in strides])


def _unallocated(array: Array, mins: tuple[int, ...]) -> Unallocated:
    array.flags.writeable = False
    return Unallocated(array, checked_view(array, mins).mins)
