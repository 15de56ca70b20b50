"""Builds OpenCL C into kernels. Machine code is used again only if our own cache, which is sealed, vouches for it."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyopencl as cl

from ...disk_cache import Entry
from ..drivers import Device
from ..drivers.host_state import host_preserved
from ..drivers.pocl_wheel import is_wheel
from .headers import NO_HEADER, without_header
from .pocl_cache import ProgramCopy


class BuiltProgram:
    def __init__(
        self, context: cl.Context, device: Device, source: str, options: Sequence[str], names: Sequence[str]
    ) -> None:
        if is_wheel(device.handle) and (bare := without_header(source)):
            source, options = bare, [*options, NO_HEADER]
        key = ascii((str(device), device.version, options, source)).encode()
        self._copy = ProgramCopy(key) if device.is_pocl_on_cpu else None
        with building():
            if self._copy:
                program = cl.Program(context, source + self._copy.suffix).build(options, [device.handle])
            else:
                program = _through_binary(context, device.handle, source, options, Entry("binaries", key))
            self.kernels = [cl.Kernel(program, name) for name in names]
        self.record_machine_code()

    def record_machine_code(self) -> None:
        if self._copy:
            self._copy.record()


def _through_binary(
    context: cl.Context, handle: cl.Device, source: str, options: Sequence[str], entry: Entry
) -> cl.Program:
    if binary := entry.read():
        with suppress(cl.Error):  # the driver has changed, and kept its version
            program = cl.Program(context, [handle], [binary])
            program.build(options, [handle])
            return program
    program = cl.Program(context, source)
    program.build(options, [handle])
    with suppress(cl.Error):  # a driver need not give one
        listed: Any = program
        entry.write(listed.binaries[listed.devices.index(handle)])
    return program


class _InvokersInMemory(dict[Any, Any]):
    store_if_not_present = dict.setdefault


@contextmanager
def building() -> Iterator[None]:
    """Keep the driver's compiler from changing the process, and pyopencl from opening its caches.

    Those hold pickles, and fail when they are damaged or read-only. pyopencl has only a global switch for them.
    """
    with host_preserved(), warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)
        was_off, cl._PYOPENCL_NO_CACHE = cl._PYOPENCL_NO_CACHE, True
        try:
            yield
        finally:
            # If that module was first imported just now, it lacks the cache that the host's own kernels expect.
            if invoker := sys.modules.get("pyopencl.invoker"):
                vars(invoker).setdefault("invoker_cache", _InvokersInMemory())
            cl._PYOPENCL_NO_CACHE = was_off
