"""Host memory as the interpreter and the backend receive it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from .definitions import BufferArgument

Array = NDArray[Any]
Scalar = bool | int | float | np.generic


class DeviceMemory(Protocol):
    def fetch(self, span: Array) -> None:
        """Bring a stretch of the host's mirror up to date."""


@dataclass(frozen=True, eq=False, slots=True, weakref_slot=True)
class HostBuffer:
    """An array in Halide's axis order (axis 0 is x), whose strides are any whole numbers of elements."""

    array: Array
    mins: tuple[int, ...]
    device: DeviceMemory | None = None  # if the elements lie there, and `array` only mirrors their places
    source: Array | None = None  # the user's own array, of which `array` is a view

    @property
    def is_writable(self) -> bool:
        """A view keeps the flag that it was made with, so the user's array is asked too."""
        return self.array.flags.writeable and (self.source is None or self.source.flags.writeable)

    def on_host(self) -> HostBuffer:
        """Itself, or a copy of what the device holds."""
        if self.device is None:
            return self
        self.device.fetch(self.flat()[0])
        return HostBuffer(self.array.copy("K"), self.mins)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        size = self.array.itemsize
        return tuple([stride // size for stride in self.array.strides])

    def shape_values(self, argument: BufferArgument) -> dict[str, int]:
        """The values of the variables that stand for the shape of `argument`."""
        values = {}
        for dimension, (low, extent, stride) in enumerate(zip(self.mins, self.array.shape, self.strides, strict=True)):
            values[argument.min(dimension).name] = low
            values[argument.extent(dimension).name] = extent
            values[argument.stride(dimension).name] = stride
        return values

    def flat(self) -> tuple[Array, int]:
        """A view of all memory from the lowest element to the highest, and where in it the one at `mins` lies."""
        if self.array.flags.forc:
            return self.array.ravel("K"), 0
        reaches = [(extent - 1) * stride for extent, stride in zip(self.array.shape, self.strides, strict=True)]
        lowest = self.array[(*(slice(-1, None) if reach < 0 else slice(1) for reach in reaches), ...)]
        span = as_strided(lowest, (sum(map(abs, reaches)) + 1,), (self.array.itemsize,))
        return span, -sum(reach for reach in reaches if reach < 0)
