"""Starts the OpenCL drivers, and leaves the process as it was. Nothing imports pyopencl before this has run."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import cache

from ...ir.locks import fork_safe_lock
from .devices import Device, describe
from .fork import drivers, is_driver_loaded
from .host_state import host_preserved
from .pinning import naming_new_threads, pin_driver_threads
from .pocl_folder import choose_folder

_HOME = "PYOPENCL_HOME"  # importing pyopencl sets it, for the loader to find the wheel's driver once
_lock = fork_safe_lock()


def list_devices() -> list[Device]:
    with _lock:
        return list(_all_devices())


@cache
def _all_devices() -> tuple[Device, ...]:
    drivers.are_started = True
    is_imported, home = "pyopencl" in sys.modules, os.environ.get(_HOME)
    with host_preserved():
        if not is_driver_loaded():  # else the host has started PoCL, and its folder stands
            choose_folder()
        try:
            import pyopencl  # noqa: F401

            with naming_new_threads():
                devices = _described()
        finally:
            if not is_imported:
                os.environ.pop(_HOME, None) if home is None else os.environ.update({_HOME: home})
    if pools := [device.limits.compute_units for device in devices if device.is_native]:
        pin_driver_threads(max(pools))
    return devices


def _described() -> tuple[Device, ...]:
    import pyopencl as cl

    platforms: list[cl.Platform] = []
    with suppress(cl.Error):  # the loader's way to say that there are none
        platforms += cl.get_platforms()
    devices = []
    for platform_number, platform in enumerate(platforms):
        with suppress(cl.Error):  # a driver that cannot start must not hide the others
            devices += [describe(handle, f"{platform_number}:{n}") for n, handle in enumerate(platform.get_devices())]
    return tuple(devices)
