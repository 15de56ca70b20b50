"""A kernel that a driver has built, and the arguments that it holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pyopencl as cl

from ..drivers import Device
from ..emitted import EmittedKernel

_PLAIN = (bytes, int)
_LARGE_GRID = 0xFFFF  # PoCL makes other machine code for so many work-items along an axis


@dataclass(slots=True)
class BuiltKernel:
    source: EmittedKernel
    handle: cl.Kernel
    largest_group: int
    preferred_group: int  # the work-items that run in lockstep
    plain_arguments: dict[int, bytes | int] = field(default_factory=dict)  # as last set, by position
    last_values: Sequence[Any] | None = None  # the very list, if a replay was the last to set them
    variants: set[tuple[tuple[int, ...], bool]] = field(default_factory=set)

    @staticmethod
    def of(source: EmittedKernel, handle: cl.Kernel, device: Device) -> BuiltKernel:
        asked = cl.kernel_work_group_info
        largest = handle.get_work_group_info(asked.WORK_GROUP_SIZE, device.handle)
        preferred = handle.get_work_group_info(asked.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device.handle)
        return BuiltKernel(source, handle, largest, preferred)

    def note_launch(self, items: tuple[int, ...], group: tuple[int, ...]) -> bool:
        """Says whether a driver may make new machine code for it."""
        known = len(self.variants)
        self.variants.add((group, max(items) >= _LARGE_GRID))
        return len(self.variants) > known

    def set_arguments(self, values: Sequence[Any]) -> None:
        """Each is None, a buffer, bytes, or a size of local memory. pyopencl is slow to set the last two kinds."""
        self.last_values = None
        for position, value in enumerate(values):
            if value is None:
                continue
            if not isinstance(value, _PLAIN):
                self.handle.set_arg(position, value)
            elif self.plain_arguments.get(position) != value:
                argument: Any = cl.LocalMemory(value) if isinstance(value, int) else value
                self.handle.set_arg(position, argument)
                self.plain_arguments[position] = value
