"""Which device runs a pipeline."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from ...ir.errors import HalideError
from .devices import Device, describe
from .pocl_folder import current_folder, is_usable
from .start import list_devices

if TYPE_CHECKING:
    import pyopencl as cl

_ADVICE = (
    "For the CPU, run `pip install 'pyopencl[pocl]'` (x86-64 Linux), `apt install pocl-opencl-icd` or "
    "`conda install -c conda-forge pocl`. For a GPU, install its vendor's driver"
)
_UNTRUSTED = "miscompiles some programs. Install PoCL, or name the device in device= to use it all the same"


def choose_device(device: Device | cl.Device | str | None = None, *, wants_gpu: bool = False) -> Device:
    """The given device, or the one that PYOPENCL_CTX names, or else the best of the kind that is wanted.

    Text is `platform` or `platform:device`, each a number or part of a name.
    """
    if isinstance(device, Device):
        return device
    wanted = os.environ.get("PYOPENCL_CTX", "") if device is None else device
    try:
        return _find(wanted, wants_gpu)
    except TypeError:  # it cannot be hashed
        raise _not_a_device(wanted) from None


def best_device(devices: list[Device], wants_gpu: bool) -> Device:
    """The first of the best. One of the other kind is better than one that cannot run the code."""
    devices = [replace(d, shortcoming=d.shortcoming or _UNTRUSTED) if d.is_llvmpipe else d for d in devices]
    return max(devices, key=lambda device: (not device.shortcoming, device.is_gpu == wants_gpu, device.merit))


@cache
def _find(wanted: cl.Device | str, wants_gpu: bool) -> Device:
    devices = list_devices()
    import pyopencl as cl

    if isinstance(wanted, cl.Device):
        return next((device for device in devices if device.handle == wanted), None) or describe(wanted, "")
    if not isinstance(wanted, str):
        raise _not_a_device(wanted)
    if not devices:
        problem = "" if is_usable(current_folder()) else f"PoCL needs room to write, as in {current_folder()}. "
        raise HalideError(f"there is no OpenCL device. {problem}{_ADVICE}")
    if not wanted.strip():
        return best_device(devices, wants_gpu)
    platform, _, name = wanted.strip().lower().partition(":")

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


def _not_a_device(wanted: object) -> HalideError:
    return HalideError(f"a device is chosen by a pyopencl.Device or by text such as '0:0', not by {wanted!r}")
