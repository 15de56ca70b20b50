"""A schedule, an update or a reader may go outside an output's buffer. As in Halide, a larger one is then cropped."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from ...ir.buffers import HostBuffer, Scalar
from ...ir.definitions import Function
from ..language.buffer import Buffer
from .assembly import Assembly, values_of
from .outputs import allocate
from .parts import read_outputs, used_shapes

if TYPE_CHECKING:
    from .compilation import Built

_MOST_ROUNDS = 5
# An output grows for its readers to at most so many times the elements of all the outputs, and so many more.
_MOST_GROWTH, _FEW_ELEMENTS = 4, 1 << 16


class Outgrown(NamedTuple):
    output: Function
    mins: tuple[int, ...]
    extents: tuple[int, ...]


def outgrown(
    assembly: Assembly, built: Built, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]
) -> list[Outgrown]:
    """The outputs whose buffers are too small, and the regions that would do."""
    values, found = assembly.values(buffers, params), []
    for output, region in zip(assembly.pipeline.outputs, built.output_regions, strict=True):
        asked, mins, extents = buffers[output.buffers[0].name], [], []
        for needed, low, extent in zip(region, asked.mins, asked.array.shape, strict=True):
            start, size = values_of(needed, values, buffers)
            mins.append(min(start, low))
            extents.append(max(start + size, low + extent) - mins[-1])
        if tuple(extents) != asked.array.shape:
            found.append(Outgrown(output, tuple(mins), tuple(extents)))
    return found


def enlarged(
    assembly: Assembly,
    built: Built,
    buffers: Mapping[str, HostBuffer],
    params: Mapping[str, Scalar],
    is_allocated: bool,
) -> dict[str, HostBuffer]:
    """Buffers for the outgrown outputs, or none if any may not grow. The user's own grow only for a reader."""
    read, larger = read_outputs(assembly.pipeline), dict[str, HostBuffer]()
    room = _MOST_GROWTH * sum(buffers[each.name].array.size for each in assembly.outputs) + _FEW_ELEMENTS
    for _ in range(_MOST_ROUNDS):  # a larger output can round up further
        for output, mins, extents in outgrown(assembly, built, {**buffers, **larger}, params):
            may_grow = is_allocated
            if output.name in read:
                is_on_host = not any(buffers[each.name].device for each in output.buffers)
                may_grow = is_on_host and prod(extents) <= room and not used_shapes(assembly, output)
            if not may_grow:
                return {}
            larger |= allocate(assembly, extents, mins, [output])
            for name in (each.name for each in output.buffers if output.has_undef):
                Buffer._of(larger[name], name).copy_from(Buffer._of(buffers[name], name))
    return larger
