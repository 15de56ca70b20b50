"""Whether the drivers of this process were started by another, which forked it. Their threads are then gone."""

from __future__ import annotations

import ctypes
import os
import re
import sys
from pathlib import Path
from weakref import WeakSet

from ...ir.errors import HalideError

# A library such as libpocl, libintelocl, libamdocl64 or libnvidia-opencl, but not the loader, libOpenCL.
_DRIVER = re.compile(rb"/lib(?!opencl)[^/\n]*(ocl|opencl|igdrcl)[^/\n]*$", re.IGNORECASE | re.MULTILINE)
_FORKED_WITHOUT_EXEC = 0x40  # a flag in /proc/self/stat

# Whatever holds a driver's objects. A child must never release them: that can hang, or delete the parent's files.
holders: WeakSet[object] = WeakSet()


class _Drivers:
    are_started = False  # by this package
    are_inherited = False


drivers = _Drivers()


def refusal(subject: str) -> HalideError:
    return HalideError(
        f"{subject} cannot be used after a fork, since the parent process had already started OpenCL. "
        "Start this process with spawn, as in multiprocessing.get_context('spawn'), or fork before OpenCL is used"
    )


def keep_for_good(value: object) -> None:
    """Not even the end of the interpreter frees it."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _process_file(name: str) -> bytes:
    try:
        return Path("/proc/self", name).read_bytes()
    except OSError:
        return b""


def is_driver_loaded() -> bool:
    return "pyopencl" in sys.modules and bool(_DRIVER.search(_process_file("maps")))


def _in_child() -> None:
    drivers.are_inherited = drivers.are_started or is_driver_loaded()
    keep_for_good(list(holders))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_child)
# The fork may have come before this module was imported.
if is_driver_loaded():
    drivers.are_inherited = bool(int(_process_file("stat").rpartition(b")")[2].split()[6]) & _FORKED_WITHOUT_EXEC)
