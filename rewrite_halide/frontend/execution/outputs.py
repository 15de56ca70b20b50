"""The buffers that a pipeline writes, and the checks that make it safe to write them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ...backend.device_arrays import is_device_array
from ...ir.buffers import Array, HostBuffer
from ...ir.definitions import BufferArgument, Function
from ...ir.errors import HalideError
from ..language.buffer import Buffer, checked_view, host_of, new_array
from ..language.exchange import is_array
from ..language.params import check_fit
from .assembly import Assembly

_OVERLAP_EFFORT = 100_000  # deciding whether two strided arrays share an element is NP-complete

Request = Sequence[int] | Buffer | Array | Sequence[Buffer | Array]


def _is_buffer(value: object) -> bool:
    return isinstance(value, Buffer | np.ndarray) or (
        type(value) is not int and (is_array(value) or is_device_array(value))
    )


def request_of(sizes: Request, dst: Request | None) -> Request:
    """An array that is given as `dst` is never read as sizes."""
    if dst is None:
        return sizes
    if not (isinstance(sizes, tuple) and sizes == ()):
        raise HalideError("realize takes sizes or dst, but not both")
    return Buffer(dst) if isinstance(dst, np.ndarray) else dst


def destinations(request: Request, output: BufferArgument) -> list[HostBuffer]:
    """Empty if the request is for sizes, as a short NumPy array of integers is in Halide."""
    if isinstance(request, list | tuple | range):
        are_buffers = bool(request) and _is_buffer(request[0])
        return list(map(host_of, cast(Sequence[Buffer], request))) if are_buffers else []
    if not _is_buffer(request):
        raise HalideError(f"expected a list of sizes or a Buffer, as in realize([640, 480]), not {request!r}")
    if isinstance(request, np.ndarray) and request.shape == (output.dimensions,) and request.dtype.kind == "i":
        if output.dimensions == 1 and request.dtype == output.type.dtype:
            raise HalideError(
                f"an array of one {request.dtype} could be the size of {output.name} or its output. "
                "Give a size as a list, and an output as dst= or as a Buffer"
            )
        return []
    return [host_of(cast(Buffer, request))]


def requested(assembly: Assembly, request: Request) -> tuple[dict[str, HostBuffer], bool]:
    """The outputs, and whether they were allocated here."""
    if given := destinations(request, assembly.outputs[0]):
        return _adopt(assembly, given), False
    return allocate(assembly, cast(Sequence[int], request)), True


def allocate(
    assembly: Assembly, sizes: Sequence[int], mins: tuple[int, ...] | None = None, only: Sequence[Function] = ()
) -> dict[str, HostBuffer]:
    """Buffers of one region, for some of the outputs or for all."""
    arrays = {}
    for output in only or assembly.pipeline.outputs:
        if len(sizes) != (rank := len(output.vars)):
            raise HalideError(f"Func {output.name} has {rank} dimensions, but {len(sizes)} sizes were given")
        make = np.zeros if output.has_undef else np.empty  # or it would show what the process last kept there
        for a in output.buffers:
            arrays[a.name] = new_array(a.type.dtype, sizes, assembly.storage_orders.get(a.name, ()), make)
    return {name: checked_view(a, mins) if mins else HostBuffer(a, (0,) * a.ndim) for name, a in arrays.items()}


def named(assembly: Assembly, given: Sequence[HostBuffer]) -> dict[str, HostBuffer]:
    """The user's own buffers by the outputs' names, once their types and ranks are checked."""
    if len(given) != len(assembly.outputs):
        names = [output.name for output in assembly.pipeline.outputs]
        subject = f"Funcs {', '.join(names)} have" if names[1:] else f"Func {names[0]} has"
        raise HalideError(f"{subject} {len(assembly.outputs)} values, but {len(given)} buffers were given")
    for argument, buffer in zip(assembly.outputs, given, strict=True):
        check_fit(buffer, argument, f"the output {argument.name}")
    return {argument.name: buffer for argument, buffer in zip(assembly.outputs, given, strict=True)}


def _adopt(assembly: Assembly, given: Sequence[HostBuffer]) -> dict[str, HostBuffer]:
    outputs = named(assembly, given)
    for output in assembly.pipeline.outputs:
        if len({(outputs[each.name].mins, outputs[each.name].array.shape) for each in output.buffers}) > 1:
            raise HalideError(f"the buffers of the Tuple {output.name} differ in mins or extents")
    for position, (name, buffer) in enumerate(outputs.items()):
        if not buffer.is_writable:
            raise HalideError(f"the output {name} is read-only, or its library gives only a copy of it")
        if _overlaps_itself(buffer.array):
            raise HalideError(f"the output {name} overlaps itself: its strides are {list(buffer.strides)}")
        for other in assembly.outputs[:position]:
            if overlap(buffer.array, outputs[other.name].array):
                raise HalideError(f"the output {name} overlaps {other.name} in memory: give it a buffer of its own")
    return outputs


def overlap(a: Array, b: Array) -> bool:
    return bool(np.may_share_memory(a, b, _OVERLAP_EFFORT))  # type: ignore[arg-type]


def is_same(a: HostBuffer, b: HostBuffer) -> bool:
    """Whether each coordinate means one element in both."""
    if not np.may_share_memory(a.array, b.array):
        return False
    layouts = (
        (each.array.ctypes.data, each.array.shape, each.array.strides, each.array.dtype, each.mins) for each in (a, b)
    )
    return len(set(layouts)) == 1


def _overlaps_itself(array: Array) -> bool:
    if array.flags.forc:
        return False
    # If two elements coincide, so do two whose first differing coordinate is 0 in one and positive in the other.
    return any(overlap(array[(0,) * d][:1], array[(0,) * d][1:]) for d in range(array.ndim))


def staged(inputs: Mapping[str, HostBuffer], outputs: Mapping[str, HostBuffer]) -> dict[str, HostBuffer]:
    """Copies of the arrays that OpenCL cannot take: unaligned ones, and those in the memory of an earlier one.

    Outputs come first. So an input that an output overlaps is copied, and a run reads what it held at the start.
    """
    copies, in_place = {}, list[Array]()
    for name, buffer in (*outputs.items(), *inputs.items()):
        array = buffer.array
        if buffer.device:
            if name in inputs and any(overlap(array, output.array) for output in outputs.values()):
                copies[name] = copy_of(buffer)
        elif array.flags.aligned and not any(np.may_share_memory(array, other) for other in in_place):
            in_place.append(array)
        else:
            copies[name] = copy_of(buffer)
    return copies


def copy_of(buffer: HostBuffer) -> HostBuffer:
    """On the host."""
    if buffer.device:
        buffer.device.fetch(buffer.flat()[0])
    return HostBuffer(_copy(buffer), buffer.mins)


def _copy(buffer: HostBuffer) -> Array:
    """With the same strides if they are whole elements, since a pipeline can read them."""
    array = buffer.array
    if any(stride % array.itemsize for stride in array.strides):
        return array.copy("K")
    span, origin = buffer.flat()
    copy = as_strided(np.empty_like(span)[origin:], array.shape, array.strides)
    copy[...] = array
    return copy
