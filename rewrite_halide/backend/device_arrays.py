"""pyopencl arrays as inputs and outputs, which are used where they lie."""

from __future__ import annotations

import mmap
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

import numpy as np

from ..ir.buffers import Array, HostBuffer
from ..ir.errors import HalideError
from .drivers import Device, choose_device
from .drivers.fork import drivers, refusal

if TYPE_CHECKING:
    import pyopencl as cl


class _Mirror(mmap.mmap):
    """Host addresses for a device's allocation. They take no memory unless the host reads the elements."""


_mirrors: WeakValueDictionary[int, _Mirror] = WeakValueDictionary()


def is_device_array(value: object) -> bool:
    module = sys.modules.get("pyopencl.array")  # slow to import, and without it there are none
    return module is not None and isinstance(value, module.Array)


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _require_own_drivers() -> None:
    if drivers.are_inherited:
        raise refusal("A pyopencl array")


class DeviceArray:
    """`view` lies in a mirror as the array lies in its allocation, so NumPy answers for views and overlaps."""

    def __init__(self, array: Any) -> None:
        import pyopencl as cl

        _require_own_drivers()
        if not isinstance(array.base_data, cl.MemoryObjectHolder):
            raise HalideError("a pyopencl array must lie in an OpenCL buffer, not in shared virtual memory")
        self.memory: Any = array.base_data
        self._array, offset = array, array.offset
        if (whole := self.memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)) is not None:
            self.memory, offset = whole, offset + self.memory.get_info(cl.mem_info.OFFSET)
        if any(step % array.dtype.itemsize for step in (offset, *array.strides)):
            raise HalideError(f"the elements of this pyopencl array of {array.dtype} are not aligned")
        key, self.size = self.memory.int_ptr, self.memory.get_info(cl.mem_info.SIZE)
        mirror = _mirrors.get(key)
        if mirror is None or len(mirror) != self.size:
            mirror = _mirrors[key] = _Mirror(-1, self.size)
        self._start = _address(np.frombuffer(mirror, np.uint8))
        self.view: Array = np.ndarray(array.shape, array.dtype, mirror, offset, array.strides)
        self.view.flags.writeable = not self.memory.get_info(cl.mem_info.FLAGS) & cl.mem_flags.READ_ONLY
        self._mirror = mirror

    def place_of(self, view: Array) -> int:
        """Where in the allocation the view's first element lies, in elements."""
        return (_address(view) - self._start) // view.itemsize

    def wait(self) -> None:
        """For whatever the user has queued."""
        _require_own_drivers()
        self._array.finish()
        if self._array.queue is not None:
            self._array.queue.finish()

    def fetch(self, span: Array) -> None:
        import pyopencl as cl

        self.wait()
        start = self.place_of(span) * span.itemsize
        target = np.frombuffer(self._mirror, np.uint8, span.nbytes, start)
        cl.enqueue_copy(self._array.queue or cl.CommandQueue(self.context), target, self.memory, src_offset=start)

    @property
    def context(self) -> cl.Context:
        context: cl.Context = self._array.context
        return context

    @property
    def devices(self) -> list[cl.Device]:
        """That can use it, with its queue's first."""
        return [self._array.queue.device] * (self._array.queue is not None) + list(self.context.devices)


def device_for(buffers: Iterable[HostBuffer], wanted: Device | cl.Device | str | None, wants_gpu: bool) -> Device:
    """The device that is wanted, in the context of the buffers that are pyopencl arrays."""
    arrays = [buffer.device for buffer in buffers if isinstance(buffer.device, DeviceArray)]
    if not arrays:
        return choose_device(wanted, wants_gpu=wants_gpu)
    context, usable = arrays[0].context, arrays[0].devices
    if any(array.context != context for array in arrays):
        raise HalideError("the pyopencl arrays of one run must belong to one context")
    device = choose_device(usable[0] if wanted is None else wanted)
    if device.handle not in usable:
        raise HalideError(f"the pyopencl arrays are on {usable[0].name.strip()}, so {device.name} cannot use them")
    return _in_context(device, context)


@lru_cache(maxsize=8)
def _in_context(device: Device, context: cl.Context) -> Device:
    return replace(device, context=context)
