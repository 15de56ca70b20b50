"""Storage that checks every access."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..ir.buffers import Array, HostBuffer
from ..ir.errors import HalideError
from ..ir.names import as_typed
from ..ir.types import Type
from .indexing import gather, scatter

Box = tuple[range, ...]
MAX_ELEMENTS = 2**31 - 1


def box_around(coordinates: Sequence[Array]) -> Box:
    """The least box that holds some points, of which there is at least one."""
    ends = [(axis.item(),) * 2 if axis.size == 1 else (int(axis.min()), int(axis.max())) for axis in coordinates]
    return tuple([range(low, high + 1) for low, high in ends])


def volume(box: Box) -> int:
    return prod(map(len, box))


def covers(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))


def describe(box: Box) -> str:
    return " x ".join(f"[{axis.start}, {axis.stop - 1}]" for axis in box)


@dataclass(eq=False)
class Memory:
    """An array of any rank that starts at `mins`. A flat buffer has rank 1."""

    name: str
    array: Array
    mins: tuple[int, ...]
    owned: Array | None = None  # False in the gaps that a strided buffer leaves
    written: Array | None = None  # None if all of it holds data
    on_read: Callable[[str, Box], None] | None = None  # told its name, and the box around the points of each read

    @classmethod
    def allocate(cls, name: str, type_: Type, box: Box, fill: int | None) -> Memory:
        """Without `fill`, reading an element before writing it is an error."""
        shape = tuple(map(len, box))
        if volume(box) > MAX_ELEMENTS:
            raise HalideError(f"{as_typed(name)} is needed over {describe(box)}, which is too large to allocate")
        written = np.zeros(shape, bool) if fill is None else None
        array = np.full(shape, fill or 0, type_.dtype, "F")  # x is innermost, as in the buffers that users bring
        return cls(name, array, tuple(axis.start for axis in box), None, written)

    @classmethod
    def flattened(cls, name: str, buffer: HostBuffer) -> Memory:
        span, origin = buffer.flat()
        owned = np.zeros(span.shape, bool)
        as_strided(owned[origin:], buffer.array.shape, buffer.strides)[...] = True
        return cls(name, span, (-origin,), owned)

    @property
    def box(self) -> Box:
        return tuple(range(low, low + extent) for low, extent in zip(self.mins, self.array.shape, strict=True))

    def read(self, coordinates: Sequence[Array]) -> Any:
        index = self._index(coordinates, "read")
        if self.written is not None and not self.written[index].all():
            where = _first(coordinates, ~self.written[index])
            raise HalideError(f"{as_typed(self.name)} is read at {where} before it is written there")
        if self.on_read and all(axis.size for axis in coordinates):
            self.on_read(self.name, box_around(coordinates))
        return gather(self.array, index)

    def write(self, coordinates: Sequence[Array], value: Array) -> None:
        index = self._index(coordinates, "written")
        scatter(self.array, index, value)
        if self.written is not None:
            self.written[index] = True

    def _index(self, coordinates: Sequence[Array], access: str) -> tuple[Array, ...]:
        if all(axis.size for axis in coordinates) and not covers(self.box, box := box_around(coordinates)):
            name = as_typed(self.name)
            raise HalideError(f"{name} is {access} out of bounds: over {describe(box)}, but has {describe(self.box)}")
        index = tuple([np.subtract(axis, low, dtype=np.intp) for axis, low in zip(coordinates, self.mins, strict=True)])
        if self.owned is not None and not self.owned[index].all():
            where = _first(coordinates, ~self.owned[index])
            raise HalideError(f"{as_typed(self.name)} is {access} out of bounds: at {where}, between its elements")
        return index


def _first(coordinates: Sequence[Array], chosen: Array) -> list[int]:
    return [int(np.broadcast_to(axis, chosen.shape)[chosen][0]) for axis in coordinates]
