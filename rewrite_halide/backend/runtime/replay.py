"""The launches of one run, kept to be made again on other arrays of the same shapes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from time import monotonic
from typing import Any, NamedTuple

import pyopencl as cl
from pyopencl.tools import PooledBuffer

from ...ir.buffers import Array
from ...ir.errors import HalideError
from ..drivers.fork import drivers, holders
from .built_kernel import BuiltKernel
from .connection import BRIEF_SECONDS, MOST_BYTES_POOLED, Connection

_MOST_LAUNCHES = 1024
_MOST_BYTES_HELD = 4 << 20  # of intermediate buffers. The others are borrowed from the pool for each run


class _Step(NamedTuple):
    kernel: BuiltKernel
    values: list[Any]
    slots: dict[int, int]  # for each argument that is one of the user's arrays or is borrowed, which
    items: tuple[int, ...]
    group: tuple[int, ...]


class Replay:
    """It holds the run's small intermediate buffers, and none of the user's arrays."""

    def __init__(self, connection: Connection, name: str) -> None:
        self._connection, self._name = connection, name
        self._steps: list[_Step] = []
        self._held: dict[int, int] = {}  # the bytes of each buffer, by its handle
        self._borrowed: dict[int, int] = {}  # the slot that stands for each, likewise
        self._sizes: list[int] = []  # of those slots, which follow the user's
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
        for position, value in enumerate(values):
            if position not in slots and isinstance(value, PooledBuffer) and not self._holds(value):
                slots[position] = len(self.flags) + self._borrow(value)
        kept = [None if position in slots else value for position, value in enumerate(values)]
        self._steps.append(_Step(kernel, kept, slots, items, group))
        return len(self._steps) <= _MOST_LAUNCHES and sum(self._sizes) <= MOST_BYTES_POOLED // 2

    def _holds(self, buffer: PooledBuffer) -> bool:
        is_new = buffer.int_ptr not in self._held and buffer.int_ptr not in self._borrowed
        if is_new and sum(self._held.values()) + buffer.size <= _MOST_BYTES_HELD:
            self._held[buffer.int_ptr] = buffer.size
        return buffer.int_ptr in self._held

    def _borrow(self, buffer: PooledBuffer) -> int:
        """Funcs that took turns in one of the pool's buffers do so again."""
        number = self._borrowed.setdefault(buffer.int_ptr, len(self._sizes))
        self._sizes[number : number + 1] = [max([buffer.size, *self._sizes[number : number + 1]])]
        return number

    def run(self, arrays: Sequence[Array]) -> bool:
        """The inputs, then the outputs, contiguous and laid out as those of the first run. Says whether it ran."""
        if drivers.are_inherited:
            return False
        connection, buffers = self._connection, list[Any]()
        context, queue = connection.context, connection.queue
        with connection.lock:
            if self._is_spoilt or connection.abandoned:
                return False
            started = monotonic()
            try:
                buffers = [*map(cl.Buffer, repeat(context), self.flags, repeat(0), arrays)]
                buffers += map(connection.pool.allocate, self._sizes)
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
            if self._sizes:
                buffers.clear()
                connection.trim_pool()
            self.is_brief = monotonic() - started < BRIEF_SECONDS
        return True
