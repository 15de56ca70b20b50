"""PoCL's first build in a process spends most of a second loading its library, which can overlap with lowering."""

from __future__ import annotations

import threading
from contextlib import suppress
from functools import cache

import pyopencl as cl

from ..drivers import Device
from ..drivers.host_state import host_preserved
from .connection import connection_to
from .executable import can_run_here
from .headers import NO_HEADER

# It fails to link, and so PoCL's cache never answers in the linker's place.
_UNLINKABLE = "void missing(void); __kernel void warm_up(void) { missing(); }"


@cache
def warm_up_compiler(device: Device) -> None:
    if device.is_native and can_run_here(device):
        threading.Thread(target=_link, args=[connection_to(device).context], name="OpenCL warm-up").start()


def _link(context: cl.Context) -> None:
    with host_preserved(), suppress(cl.Error):
        cl.Program(context, _UNLINKABLE).build(["-w", NO_HEADER])
