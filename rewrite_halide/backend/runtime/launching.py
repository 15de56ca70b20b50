"""One run of a program: its memory, and its launches.

Launches wait until the host code has ended, so that all its checks come before any store. An intermediate buffer
takes memory from the pool at its first launch, and gives it back once no waiting launch refers to it.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.lib.stride_tricks import as_strided

from ...ir.buffers import Array, HostBuffer
from ...ir.errors import HalideError
from ..codegen import log
from ..device_arrays import DeviceArray
from ..drivers.devices import Connection, Device
from ..emitted import Signature
from .replay import Replay

_MOST_ELEMENTS = (1 << 31) - 1  # indices are int32
_MOST_WAITING = 4096
_SCRATCH_BYTES = 256 << 20  # more workers are started only while their scratch memory fits in this
_GROUP_SIZE = 64  # for parallel loops, on devices that run a work-group in lockstep
_PLAIN = (bytes, int)
_COPIED = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
_SHARED = {
    False: cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR,
    True: cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR,
}


@dataclass(frozen=True)
class Limits:
    name: str
    is_native: bool
    works_in_place: bool
    allocation: int
    local_memory: int
    threads: tuple[int, ...]
    workers: int

    @staticmethod
    def of(device: Device) -> Limits:
        handle = device.handle
        # PoCL hands a thread several work-groups at once, so there must be more of them than threads.
        workers = handle.max_compute_units * (4 if device.is_native else 1024)
        sizes = tuple(handle.max_work_item_sizes)
        memory = handle.max_mem_alloc_size, handle.local_mem_size
        return Limits(device.name, device.is_native, device.works_in_place, *memory, sizes, workers)


@dataclass(slots=True)
class BuiltKernel:
    source: Signature
    handle: cl.Kernel
    largest_group: int
    plain_arguments: dict[int, bytes | int] = field(default_factory=dict)  # as last set, by position
    last_values: Sequence[Any] | None = None  # the very list, if a replay was the last to set them

    @staticmethod
    def of(source: Signature, program: cl.Program, device: Device) -> BuiltKernel:
        handle = cl.Kernel(program, source.name)
        largest = handle.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
        return BuiltKernel(source, handle, largest)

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


class Run:
    def __init__(self, name: str, connection: Connection, limits: Limits, kernels: Sequence[BuiltKernel]) -> None:
        self._connection, self._limits, self._kernels = connection, limits, kernels
        self._waiting: deque[_Launch] = deque()
        self._copied_back: list[tuple[Memory, Array]] = []
        self._padded: list[tuple[Memory, cl.Buffer]] = []  # each with the buffer that it stands in for
        # The buffers that the host fills. A kernel may use one in place, so they must outlive the queue's work.
        self.staged: list[Array] = []
        # It is dropped unless the launches follow from the shapes and the Params alone.
        self.replay = Replay(connection, name) if limits.works_in_place else None

    def share(self, name: str, buffer: HostBuffer, is_output: bool) -> Memory:
        if buffer.device or not (buffer.array.flags.forc and buffer.array.size):
            self.replay = None
        if isinstance(resident := buffer.device, DeviceArray):
            resident.wait()
            return Memory(name, resident.size, None, resident.place_of(buffer.array), is_output, resident.memory)
        span, origin = buffer.flat()
        memory = Memory(name, self._fitting(name, span.nbytes), span, origin, is_output)
        if is_output and not self._limits.works_in_place:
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

    def allocate(self, name: str, elements: int, element_size: int) -> Memory:
        if elements > _MOST_ELEMENTS:
            raise HalideError(f"{name} needs {elements} elements, and a buffer holds at most {_MOST_ELEMENTS}")
        return Memory(name, self._fitting(name, elements * element_size))

    def stage(self, name: str, elements: int, dtype: str) -> Memory:
        """Memory that the host fills before it launches what reads it."""
        span, self.replay = np.zeros(elements, dtype), None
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
        items = tasks or [1]
        if threads:
            group = self._work_group(kernel, threads, len(tasks))
            arguments += self._local_memory(kernel, local)
            items = [count * size for count, size in zip([*tasks, 1, 1], group, strict=False)]
        else:
            group = [1] * len(items)
            if tasks and not self._limits.is_native:
                group[0] = min(_GROUP_SIZE, kernel.largest_group, self._limits.threads[0])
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
        for memory, array in self._copied_back:
            if memory.buffer is not None and memory.span is not None and array.size:
                # The span may have gaps that are somebody else's.
                has_gaps = memory.span.size > array.size
                span = np.empty_like(memory.span) if has_gaps else memory.span
                cl.enqueue_copy(self._connection.queue, span, memory.buffer)
                if has_gaps:
                    array[...] = as_strided(span[memory.origin :], array.shape, array.strides)

    def _fitting(self, name: str, size: int) -> int:
        limits = self._limits
        if size > limits.allocation:
            raise HalideError(f"{name} needs {size} bytes, and {limits.name} allocates at most {limits.allocation}")
        return size

    def _work_group(self, kernel: BuiltKernel, threads: list[int], dimensions: int) -> list[int]:
        limits = self._limits
        group = [max(1, extent) for extent in threads] + [1] * (dimensions - len(threads))
        if prod(group) > kernel.largest_group or any(a > b for a, b in zip(group, limits.threads, strict=False)):
            raise HalideError(
                f"the blocks of {kernel.source.func} have {'x'.join(map(str, threads))} threads, and "
                f"{limits.name} runs at most {kernel.largest_group}, within {'x'.join(map(str, limits.threads))}"
            )
        return group

    def _local_memory(self, kernel: BuiltKernel, elements: list[int]) -> list[int]:
        storage = kernel.source.local
        sizes = [_whole_words(count * part.element_size) for count, part in zip(elements, storage, strict=True)]
        if sum(sizes) > self._limits.local_memory:
            raise HalideError(
                f"{', '.join(part.name for part in storage)} needs {sum(sizes)} bytes of local memory in each "
                f"block of {kernel.source.func}, and {self._limits.name} has {self._limits.local_memory}"
            )
        return sizes

    def _workers(
        self, kernel: BuiltKernel, tasks: int, group: list[int], elements: list[int], arguments: list[Any]
    ) -> tuple[list[int], list[int]]:
        """Add scratch memory for a few workers to the arguments, and give the shape of their launch."""
        source = kernel.source
        slices = [
            self.allocate(part.name, count, part.element_size)
            for count, part in zip(elements, source.scratch, strict=True)
        ]
        size = prod(group) if source.has_threads else 1
        room = min(_SCRATCH_BYTES, self._limits.allocation) // max(1, size * sum(part.size for part in slices))
        # A CPU's threads get a slice each even over the budget, as long as the device can allocate them.
        if self._limits.is_native and not source.has_threads:
            room = self._limits.allocation // max(1, sum(part.size for part in slices))
        workers = max(1, min(tasks, self._limits.workers, room))
        arguments += [Memory(part.name, self._fitting(part.name, part.size * size * workers)) for part in slices]
        if source.has_threads:
            return [workers * group[0], *group[1:]], group
        width = min(workers, group[0])
        return [workers // width * width], [width]

    def _buffer(self, memory: Memory) -> Any:
        if memory.buffer is None:
            connection, span = self._connection, memory.span
            if span is not None and span.size and self._limits.works_in_place:
                memory.buffer = cl.Buffer(connection.context, _SHARED[memory.is_output], hostbuf=span)
            else:
                memory.buffer = connection.pool.allocate(_whole_words(memory.size))
                if span is not None and span.size:
                    cl.enqueue_copy(connection.queue, memory.buffer, span)
        return memory.buffer

    def _send(self) -> None:
        context, queue = self._connection.context, self._connection.queue
        while self._waiting:
            launch = self._waiting.popleft()
            source = launch.kernel.source
            values = [self._buffer(part) if isinstance(part, Memory) else part for part in launch.arguments]
            if source.messages:
                rows = log.new_log(source.messages)
                logged = cl.Buffer(context, _COPIED, hostbuf=rows)
                values += [logged, np.uint32(rows.shape[1]), np.uint32(len(rows))]
            if source.has_counter:
                values.append(cl.Buffer(context, _COPIED, hostbuf=bytes(4)))
            if source.scalars_in_buffer:
                values.append(cl.Buffer(context, _COPIED, hostbuf=launch.scalars))
            elif launch.scalars:
                values.append(launch.scalars)
            launch.kernel.set_arguments(values)
            items, group = tuple(launch.items), tuple(launch.group)
            cl.enqueue_nd_range_kernel(queue, launch.kernel.handle, items, group)
            if self.replay:
                parts = enumerate(launch.arguments)
                slots = {n: part.slot for n, part in parts if isinstance(part, Memory) and part.slot is not None}
                if source.messages or not self.replay.add(launch.kernel, values, slots, items, group):
                    self.replay = None
            if source.messages:
                cl.enqueue_copy(queue, rows, logged)
                log.report(source.messages, rows)


def _whole_words(size: int) -> int:
    """At least one. On a GPU, an atomic update of a narrow element swaps the word around it."""
    return max(8, -(-size // 8) * 8)
