"""One run of a program: its memory, and its launches.

Launches wait until the host code has ended, so that all its checks come before any store. An intermediate buffer
takes memory from the pool at its first launch, and gives it back once no waiting launch refers to it.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.stride_tricks import as_strided

from ...ir.buffers import Array, HostBuffer
from ...ir.errors import HalideError
from ...ir.types import Type
from ..device_arrays import DeviceArray
from ..drivers import Device
from ..emitted import Emitted
from .built_kernel import BuiltKernel
from .connection import Connection
from .groups import check_group, tasks_in_a_group
from .log import Log
from .replay import Replay

_MOST_ELEMENTS = (1 << 31) - 1  # indices are int32
_MOST_WAITING = 4096
_SCRATCH_BYTES = 256 << 20  # more workers are started only while their scratch memory fits in this
# For each compute unit. A CPU's driver hands a thread several work-groups at once, so there must be more than threads.
_CPU_WORKERS, _GPU_WORKERS = 4, 1024
_COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_SHARED = {
    False: cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR,
    True: cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR,
}


@dataclass(slots=True)
class Memory:
    name: str
    size: int  # in bytes
    span: Array | None = None  # the host's elements, for an input or an output
    origin: int = 0
    is_output: bool = False
    buffer: Any = None  # the device's, once it is needed
    slot: int | None = None  # its place among the inputs and outputs


@dataclass(slots=True)
class _Launch:
    kernel: BuiltKernel
    arguments: list[Any]
    items: Sequence[int]
    group: Sequence[int]
    scalars: bytes


@dataclass(slots=True)
class Watch:
    """What a profile notes of a run. Such a run prints nothing."""

    probes: cl.Buffer | None  # the further argument of kernels that have probes
    events: list[tuple[str, cl.Event]] = field(default_factory=list)  # each with the name of its kernel
    tasks: Counter[str] = field(default_factory=Counter)  # by kernel
    bytes_to_device: Counter[str] = field(default_factory=Counter)  # by buffer
    bytes_to_host: Counter[str] = field(default_factory=Counter)


class Run:
    def __init__(
        self,
        program: Emitted,
        connection: Connection,
        device: Device,
        kernels: Sequence[BuiltKernel],
        staged: list[Array],
        watch: Watch | None = None,
    ) -> None:
        self._connection, self._device, self._kernels, self._watch = connection, device, kernels, watch
        self._overwrites_outputs = program.overwrites_outputs
        self.is_brief = False  # whether it is expected to end too soon for a signal to matter
        self.has_new_variants = False
        self._uploads: list[cl.Event] = []  # pyopencl waits for one when it is dropped
        self._waiting: deque[_Launch] = deque()
        self._copied_back: list[tuple[Memory, Array]] = []
        self._padded: list[tuple[Memory, cl.Buffer]] = []  # each with the buffer that it stands in for
        # The buffers that the host fills. A kernel may use one in place, so they must outlive the queue's work.
        self.staged = staged
        # It is dropped unless the launches follow from the shapes and the Params alone.
        self.replay = Replay(connection, program.name) if connection.works_in_place and not watch else None

    def share(self, name: str, buffer: HostBuffer, is_output: bool) -> Memory:
        if buffer.device or not (buffer.array.flags.forc and buffer.array.size):
            self.replay = None
        if isinstance(resident := buffer.device, DeviceArray):
            resident.wait()
            return Memory(name, resident.size, None, resident.place_of(buffer.array), is_output, resident.memory)
        span, origin = buffer.flat()
        memory = Memory(name, self._fitting(name, span.nbytes), span, origin, is_output)
        if is_output and not self._connection.works_in_place:
            self._copied_back.append((memory, buffer.array))
        if self.replay:
            memory.slot = len(self.replay.flags)
            self.replay.flags.append(_SHARED[is_output])
        return memory

    def pad_to_words(self, memory: Memory) -> None:
        """An atomic update of the last element of a user's own buffer must not swap a word that ends outside it."""
        if memory.buffer is not None and memory.size % 4:
            own, memory.buffer = memory.buffer, self._connection.pool.allocate(_whole_words(memory.size))
            cl.enqueue_copy(self._connection.queue, memory.buffer, own, byte_count=memory.size)
            self._padded.append((memory, own))

    def allocate(self, name: str, elements: int, type_: Type) -> Memory:
        return self._allocate(name, elements, type_.bits // 8)

    def _allocate(self, name: str, elements: int, element_size: int) -> Memory:
        if elements > _MOST_ELEMENTS:
            raise HalideError(f"{name} needs {elements} elements, and a buffer holds at most {_MOST_ELEMENTS}")
        return Memory(name, self._fitting(name, elements * element_size))

    def stage(self, name: str, elements: int, type_: Type) -> Memory:
        """Memory that the host fills before it launches what reads it."""
        span, self.replay = np.zeros(elements, type_.dtype), None
        self.staged.append(span)
        return Memory(name, span.nbytes, span)

    def read(self, memory: Memory, dtype: str, index: int) -> Any:
        position, self.replay = memory.origin + index, None
        if memory.span is not None and not memory.is_output and 0 <= position < memory.span.size:
            return memory.span.item(position)
        value = np.empty(1, dtype)
        if not 0 <= position < memory.size // value.itemsize:
            raise HalideError(f"index {index} is outside {memory.name}")
        self._send()
        self._wait()
        cl.enqueue_copy(self._connection.queue, value, self._buffer(memory), src_offset=position * value.itemsize)
        return value.item()

    def launch(
        self,
        number: int,
        tasks: list[int],
        threads: list[int],
        arguments: list[Any],
        local: list[int],
        scratch: list[int],
        scalars: bytes,
    ) -> None:
        """`tasks` and `threads` are extents, `arguments` buffers, and `local` and `scratch` sizes in elements."""
        if tasks and min(tasks) < 1:
            return
        kernel = self._kernels[number]
        if self._watch:
            self._watch.tasks[kernel.source.name] += prod(tasks)
        items = tasks or [1]
        if threads:
            group = self._work_group(kernel, threads, len(tasks))
            arguments += self._local_memory(kernel, local)
            items = [count * size for count, size in zip([*tasks, 1, 1], group, strict=False)]
        else:
            group = [1] * len(items)
            if tasks:
                group[0] = tasks_in_a_group(tasks[0], self._device, kernel.largest_group, kernel.preferred_group)
                items = [-(-tasks[0] // group[0]) * group[0], *tasks[1:]]
        if scratch:
            items, group = self._workers(kernel, prod(tasks), group, scratch, arguments)
        self._waiting.append(_Launch(kernel, arguments, items, group, scalars))
        if len(self._waiting) > _MOST_WAITING:
            self._send()

    def finish(self) -> None:
        self._send()
        for memory, own in self._padded:
            cl.enqueue_copy(self._connection.queue, own, memory.buffer, byte_count=memory.size)
        self._wait()
        for memory, array in self._copied_back:
            if memory.buffer is not None and memory.span is not None and array.size:
                # The span may have gaps that are somebody else's.
                has_gaps = memory.span.size > array.size
                span = np.empty_like(memory.span) if has_gaps else memory.span
                cl.enqueue_copy(self._connection.queue, span, memory.buffer)
                if self._watch:
                    self._watch.bytes_to_host[memory.name] += span.nbytes
                if has_gaps:
                    array[...] = as_strided(span[memory.origin :], array.shape, array.strides)

    def _wait(self) -> None:
        self._connection.queue.finish() if self.is_brief else self._connection.wait()

    def _fitting(self, name: str, size: int) -> int:
        if size > (most := self._device.limits.allocation):
            raise HalideError(f"{name} needs {size} bytes, and {self._device.name} allocates at most {most}")
        return size

    def _work_group(self, kernel: BuiltKernel, threads: list[int], dimensions: int) -> list[int]:
        group = [max(1, extent) for extent in threads]
        check_group(kernel.source.func, group, self._device, kernel.largest_group)
        return group + [1] * (dimensions - len(threads))

    def _local_memory(self, kernel: BuiltKernel, elements: list[int]) -> list[int]:
        storage = kernel.source.local
        sizes = [_whole_words(count * part.element_size) for count, part in zip(elements, storage, strict=True)]
        if sum(sizes) > self._device.limits.local_memory:
            raise HalideError(
                f"{', '.join(part.name for part in storage)} needs {sum(sizes)} bytes of local memory in each "
                f"block of {kernel.source.func}, and {self._device.name} has {self._device.limits.local_memory}"
            )
        return sizes

    def _workers(
        self, kernel: BuiltKernel, tasks: int, group: list[int], elements: list[int], arguments: list[Any]
    ) -> tuple[list[int], list[int]]:
        """Add scratch memory for a few workers to the arguments, and give the shape of their launch."""
        source, device = kernel.source, self._device
        slices = [
            self._allocate(part.name, count, part.element_size)
            for count, part in zip(elements, source.scratch, strict=True)
        ]
        size = prod(group) if source.threads else 1
        room = min(_SCRATCH_BYTES, device.limits.allocation) // max(1, size * sum(part.size for part in slices))
        # A CPU's threads get a slice each even over the budget, as long as the device can allocate them.
        if not device.is_gpu and not source.threads:
            room = device.limits.allocation // max(1, sum(part.size for part in slices))
        most = device.limits.compute_units * (_GPU_WORKERS if device.is_gpu else _CPU_WORKERS)
        workers = max(1, min(tasks, most, room))
        arguments += [Memory(part.name, self._fitting(part.name, part.size * size * workers)) for part in slices]
        if source.threads:
            return [workers * group[0], *group[1:]], group
        width = min(workers, group[0])
        return [workers // width * width], [width]

    def _buffer(self, memory: Memory) -> Any:
        if memory.buffer is None:
            connection, span = self._connection, memory.span
            if span is not None and span.size and self._connection.works_in_place:
                memory.buffer = cl.Buffer(connection.context, _SHARED[memory.is_output], hostbuf=span)
            else:
                memory.buffer = connection.pool.allocate(_whole_words(memory.size))
                if span is not None and span.size and not (memory.is_output and self._overwrites_outputs):
                    self._uploads.append(cl.enqueue_copy(connection.queue, memory.buffer, span, is_blocking=False))
                    if self._watch:
                        self._watch.bytes_to_device[memory.name] += span.nbytes
        return memory.buffer

    def _send(self) -> None:
        while self._waiting:
            self._enqueue(self._waiting.popleft())

    def _enqueue(self, launch: _Launch) -> None:
        """The buffers that no later launch needs are back in the pool once it returns."""
        context, queue, watch = self._connection.context, self._connection.queue, self._watch
        source = launch.kernel.source
        values = [self._buffer(part) if isinstance(part, Memory) else part for part in launch.arguments]
        log = Log(source.messages, self._connection) if source.messages else None
        if log:
            values += log.arguments
        if source.has_counter:
            values.append(cl.Buffer(context, _COPIED, hostbuf=bytes(4)))
        if source.is_stoppable:
            values.append(self._connection.stop_flag)
        if watch and watch.probes is not None:
            values.append(watch.probes)
        if source.scalars_in_buffer:
            values.append(cl.Buffer(context, _COPIED, hostbuf=launch.scalars))
        elif launch.scalars:
            values.append(launch.scalars)
        launch.kernel.set_arguments(values)
        items, group = tuple(launch.items), tuple(launch.group)
        self.has_new_variants |= launch.kernel.note_launch(items, group)
        event = cl.enqueue_nd_range_kernel(queue, launch.kernel.handle, items, group)
        if watch:
            watch.events.append((source.name, event))
        if self.replay:
            parts = enumerate(launch.arguments)
            slots = {n: part.slot for n, part in parts if isinstance(part, Memory) and part.slot is not None}
            if log or not self.replay.add(launch.kernel, values, slots, items, group):
                self.replay = None
        if log:
            self._wait()
            log.report(is_quiet=watch is not None)


def _whole_words(size: int) -> int:
    """At least one. On a GPU, an atomic update of a narrow element swaps the word around it."""
    return max(8, -(-size // 8) * 8)
