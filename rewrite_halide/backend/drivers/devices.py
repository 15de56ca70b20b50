"""Finding and choosing OpenCL devices."""

from __future__ import annotations

import os
import sys
import threading
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache

import numpy as np
import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ...ir.errors import HalideError
from .pocl_wheel import name_unknown_cpu

_NO_DEVICE = (
    "there is no OpenCL device. For the CPU, run `pip install 'pyopencl[pocl]'` (x86-64 Linux), "
    "`apt install pocl-opencl-icd` or `conda install -c conda-forge pocl`. For a GPU, install its vendor's driver"
)
_IEEE_FLOATS = cl.device_fp_config.ROUND_TO_NEAREST | cl.device_fp_config.INF_NAN  # optional if it is embedded

# Linux often wakes PoCL's threads on one core, which halves the speed of a short kernel. PoCL reads this setting as
# it starts, and pins thread n to core n, so it suits only a process that may use every core.
if sys.platform == "linux" and len(os.sched_getaffinity(0)) == os.cpu_count():
    os.environ.setdefault("POCL_AFFINITY", "1")


@dataclass(frozen=True)
class Connection:
    """What all the programs on a device share. They take turns, under the lock."""

    context: cl.Context
    queue: cl.CommandQueue
    pool: MemoryPool
    lock: threading.RLock


@dataclass(frozen=True)
class Device:
    handle: cl.Device
    selector: str  # `platform:device` by number, as PYOPENCL_CTX takes it
    name: str
    platform: str
    is_gpu: bool
    is_native: bool  # PoCL on the CPU, which takes clang's extensions
    extensions: frozenset[str]
    context: cl.Context | None = None  # the user's

    @cached_property
    def connection(self) -> Connection:
        context = self.context or cl.Context([self.handle])
        queue = cl.CommandQueue(context, self.handle)
        return Connection(context, queue, MemoryPool(ImmediateAllocator(queue)), threading.RLock())

    @cached_property
    def works_in_place(self) -> bool:
        """Whether a buffer on a host pointer is that very memory. OpenCL lets a driver keep a copy instead."""
        if not self.is_native:
            return False
        connection, memory = self.connection, np.zeros(65, np.uint8)
        buffer = cl.Buffer(connection.context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory[1:])  # not aligned
        cl.enqueue_fill_buffer(connection.queue, buffer, np.ones(1, np.uint8), 0, buffer.size).wait()
        return bool(memory[1:].all())

    @property
    def shortcoming(self) -> str | None:
        """Why the generated code cannot run here at all."""
        handle = self.handle
        if handle.opencl_c_version.split()[2] in ("1.0", "1.1"):
            return f"has only {handle.opencl_c_version.strip()}, and 1.2 is needed"
        if bool(handle.endian_little) != (sys.byteorder == "little"):
            return "stores numbers in another byte order than the host"
        if handle.profile == "EMBEDDED_PROFILE" and "cles_khr_int64" not in self.extensions:
            return "has no 64-bit integers"
        if handle.single_fp_config & _IEEE_FLOATS != _IEEE_FLOATS:
            return "does not round float32 to the nearest, or lacks infinities and NaN"
        return None

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})"


def list_devices() -> list[Device]:
    return list(_all_devices())


def choose_device(device: Device | cl.Device | str | None = None) -> Device:
    """The given device, or the one that PYOPENCL_CTX names, or the first.

    Text is `platform` or `platform:device`, each a number or part of a name.
    """
    if isinstance(device, Device):
        return device
    return _find(os.environ.get("PYOPENCL_CTX", "") if device is None else device)


@lru_cache(maxsize=8)
def in_context(device: Device, context: cl.Context) -> Device:
    return replace(device, context=context)


@cache
def _all_devices() -> tuple[Device, ...]:
    try:
        platforms = cl.get_platforms()
    except cl.Error:  # the loader's way to say that there are none
        return ()
    return tuple(
        _describe(handle, f"{platform_number}:{number}")
        for platform_number, platform in enumerate(platforms)
        for number, handle in enumerate(platform.get_devices())
    )


def is_pocl_on_cpu(handle: cl.Device) -> bool:
    return handle.platform.name.strip() == "Portable Computing Language" and bool(handle.type & cl.device_type.CPU)


def _describe(handle: cl.Device, selector: str) -> Device:
    name_unknown_cpu(handle)
    platform, is_gpu = handle.platform.name.strip(), bool(handle.type & cl.device_type.GPU)
    is_native = is_pocl_on_cpu(handle)
    return Device(
        handle, selector, handle.name.strip(), platform, is_gpu, is_native, frozenset(handle.extensions.split())
    )


@cache
def _find(wanted: cl.Device | str) -> Device:
    devices = _all_devices()
    if isinstance(wanted, cl.Device):
        return next((device for device in devices if device.handle == wanted), None) or _describe(wanted, "")
    if not isinstance(wanted, str):
        raise HalideError(f"a device is chosen by a pyopencl.Device or by text such as '0:0', not by {wanted!r}")
    if not devices:
        raise HalideError(_NO_DEVICE)
    platform, _, name = wanted.lower().partition(":")

    def matches(part: str, number: str, title: str) -> bool:
        return part == number if part.isdigit() else part in title.lower()

    for device in devices:
        platform_number, number = device.selector.split(":")
        if matches(platform, platform_number, device.platform) and matches(name, number, device.name):
            return device
    # A word on its own may name the device as well.
    for device in devices if not name and not platform.isdigit() else ():
        if platform in device.name.lower():
            return device
    choices = "; ".join(f"{device.selector} for {device}" for device in devices)
    raise HalideError(f"no OpenCL device matches {wanted!r}. The choices are {choices}")
