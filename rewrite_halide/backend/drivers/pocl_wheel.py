"""Make PoCL's wheel work on CPUs that are newer than its LLVM 14, such as AMD's Zen 4 and Zen 5."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyopencl as cl

_WHEEL = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_OFFSET_OF_LLVM_CPU = 640
_UNKNOWN = b"generic"
# The best first. No name is longer than the one that it overwrites.
_FEATURES_NEEDED = {
    b"skx": {"avx512f", "avx512cd", "avx512bw", "avx512dq", "avx512vl"},
    b"haswell": {"avx2", "fma", "bmi2", "f16c", "movbe"},
    b"x86-64": set(),
}


@cache
def _cpu_features() -> frozenset[str]:
    return frozenset(Path("/proc/cpuinfo").read_text().split())


def is_wheel(device: cl.Device) -> bool:
    return device.platform.version == _WHEEL


def unused_features(device: cl.Device) -> tuple[str, ...]:
    """The parts of AVX-512 that the CPU has. LLVM takes Zen 4 for Zen 3, and elsewhere prefers half the width."""
    if not is_wheel(device) or not _FEATURES_NEEDED[b"skx"] <= _cpu_features():
        return ()
    return tuple(sorted((_FEATURES_NEEDED[b"skx"] | {"avx512vbmi"}) & _cpu_features()))


def has_wider_library(device: cl.Device) -> bool:
    """Whether a built-in function, even `vload8`, looks for a 512-bit vector where kernels do not put it."""
    return bool(unused_features(device)) and device.version.endswith("-znver3")


def name_unknown_cpu(device: cl.Device) -> None:
    """LLVM calls such a CPU "generic", clang refuses that name, and every build fails.

    This PoCL has no setting for the name, so it is overwritten in the device's record, whose layout is known for
    this one build only.
    """
    if not is_wheel(device) or not device.version.endswith("-x86_64-unknown-linux-gnu-generic"):
        return
    address = ctypes.c_size_t.from_address(device.int_ptr + _OFFSET_OF_LLVM_CPU).value
    if ctypes.string_at(address) == _UNKNOWN:
        name = next(name for name, needed in _FEATURES_NEEDED.items() if needed <= _cpu_features())
        ctypes.memmove(address, name + b"\0", len(name) + 1)
