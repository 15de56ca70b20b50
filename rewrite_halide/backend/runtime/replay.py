"""The launches of one run, kept to be made again on other arrays of the same shapes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from time import monotonic
from typing import Any, NamedTuple

import pyopencl as cl

from ...ir.buffers import Array
from ...ir.errors import HalideError
from ..drivers.fork import drivers, holders
from .built_kernel import BuiltKernel
from .connection import BRIEF_SECONDS, Connection

_MOST_LAUNCHES = 64
_MOST_BYTES_HELD = 4 << 20  # of intermediate buffers; a run that needs more is too long to gain


class _Step(NamedTuple):
    kernel: BuiltKernel
    values: list[Any]
    slots: dict[int, int]  # for each argument that is one of the user's arrays, which
    items: tuple[int, ...]
    group: tuple[int, ...]


class Replay:
    """It holds the run's intermediate buffers, and none of the user's arrays."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._steps: list[_Step] = []
        self._bytes_held = 0
        self.flags: list[int] = []  # for each of the user's arrays
        self.is_brief = False  # as the last run was
        self._is_spoilt = False  # an interrupted kernel leaves its counter of tasks anywhere
        holders.add(self)

    def add(
        self,
        kernel: BuiltKernel,
        values: Sequence[Any],
        slots: dict[int, int],
        items: tuple[int, ...],
        group: tuple[int, ...],
    ) -> bool:
        """Says whether the replay is still worth keeping."""
        kept = [None if position in slots else value for position, value in enumerate(values)]
        self._steps.append(_Step(kernel, kept, slots, items, group))
        self._bytes_held += sum(value.size for value in kept if isinstance(value, cl.MemoryObjectHolder))
        return len(self._steps) <= _MOST_LAUNCHES and self._bytes_held <= _MOST_BYTES_HELD

    def run(self, arrays: Sequence[Array]) -> bool:
        """The inputs, then the outputs, contiguous and laid out as those of the first run. Says whether it ran."""
        if drivers.are_inherited:
            return False
        connection, buffers = self._connection, []
        context, queue = connection.context, connection.queue
        with connection.lock:
            if self._is_spoilt or connection.abandoned:
                return False
            started = monotonic()
            try:
                buffers = [*map(cl.Buffer, repeat(context), self.flags, repeat(0), arrays)]
                for kernel, kept, slots, items, group in self._steps:
                    if kernel.last_values is not kept:
                        kernel.set_arguments(kept)
                        kernel.last_values = kept
                    for position, slot in slots.items():
                        kernel.handle.set_arg(position, buffers[slot])
                    cl.enqueue_nd_range_kernel(queue, kernel.handle, items, group)
                queue.finish() if self.is_brief else connection.wait()
            except BaseException as error:
                self._is_spoilt = True
                connection.abandon(self, buffers)
                if isinstance(error, cl.Error):
                    raise HalideError(f"could not run {self._name}: {error}") from error
                raise
            self.is_brief = monotonic() - started < BRIEF_SECONDS
        return True
