"""Whether the drivers of this process were started by another, which forked it. Their threads are then gone."""

from __future__ import annotations

import os
import re
import sys
from weakref import WeakSet

from ...ir.errors import HalideError
from ...process import is_fork, keep_for_good, own_file

# A library such as libpocl, libintelocl, libamdocl64 or libnvidia-opencl, but not the loader, libOpenCL.
_DRIVER = re.compile(rb"/lib(?!opencl)[^/\n]*(ocl|opencl|igdrcl)[^/\n]*$", re.IGNORECASE | re.MULTILINE)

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


def is_driver_loaded() -> bool:
    return "pyopencl" in sys.modules and bool(_DRIVER.search(own_file("maps")))


def _in_child() -> None:
    drivers.are_inherited = drivers.are_started or is_driver_loaded()
    keep_for_good(list(holders))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_in_child)
# The fork may have come before this module was imported.
drivers.are_inherited = is_driver_loaded() and is_fork()
