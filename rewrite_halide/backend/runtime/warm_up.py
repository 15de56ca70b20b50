"""PoCL's first build in a process spends most of a second loading its library, which can overlap with lowering."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import cache

import pyopencl as cl

from ..drivers.devices import Device

# It fails to link, and so PoCL's cache never answers in the linker's place.
_UNLINKABLE = "void missing(void); __kernel void warm_up(void) { missing(); }"


@cache
def warm_up_compiler(device: Device) -> None:
    if device.is_native:
        threading.Thread(target=_link, args=[device.connection.context], name="OpenCL warm-up").start()


def _link(context: cl.Context) -> None:
    with suppress(cl.Error):
        cl.Program(context, _UNLINKABLE).build(["-w"])
