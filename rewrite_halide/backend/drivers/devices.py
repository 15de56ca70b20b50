"""What the compiler and the runtime know of an OpenCL device. It is read once, so a forked child has it too."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from .pocl_wheel import has_wider_library, is_wheel, name_unknown_cpu, unused_features

if TYPE_CHECKING:
    import pyopencl as cl


class Limits(NamedTuple):
    compute_units: int
    allocation: int  # the bytes of one buffer
    local_memory: int
    group_size: int  # work-items in all
    group_extents: tuple[int, ...]


@dataclass(frozen=True)
class Device:
    handle: cl.Device
    selector: str  # `platform:device` by number, as PYOPENCL_CTX takes it; empty if the device is in no list
    name: str
    platform: str
    version: str  # of the driver and of the device, which together decide the machine code
    is_gpu: bool
    is_native: bool  # it gets clang's extensions, and the host's arrays in place
    is_pocl_on_cpu: bool
    extensions: frozenset[str]
    rounds_division: bool  # of float32, and square roots
    cpu_features: tuple[str, ...]  # that the driver's compiler must be told of
    has_wider_library: bool
    limits: Limits
    shortcoming: str | None  # why the generated code cannot run here at all
    merit: tuple[int, ...]  # among the devices of its kind
    context: cl.Context | None = None  # the user's
    native_floats: int = 1  # in one of its vectors

    @property
    def kind(self) -> str:
        """Which rules and costs it gets."""
        return "gpu" if self.is_gpu else "cpu" if self.is_native else "other_cpu"

    @property
    def is_llvmpipe(self) -> bool:
        """Mesa's software device."""
        return self.name.startswith("llvmpipe")

    def __hash__(self) -> int:
        return hash(self.selector)

    def __str__(self) -> str:
        return f"{self.name} ({self.platform})"


def describe(handle: cl.Device, selector: str) -> Device:
    import pyopencl as cl

    name_unknown_cpu(handle)
    platform, extensions = handle.platform.name.strip(), frozenset(handle.extensions.split())
    is_gpu, is_cpu = bool(handle.type & cl.device_type.GPU), bool(handle.type & cl.device_type.CPU)
    is_pocl = is_cpu and platform == "Portable Computing Language"
    units, memory = handle.max_compute_units, (handle.max_mem_alloc_size, handle.local_mem_size)
    # A simulator claims to be of every kind. An integrated GPU shares the host's memory.
    merit = (not is_cpu, not handle.host_unified_memory) if is_gpu else (is_cpu, is_pocl, is_wheel(handle))
    return Device(
        handle,
        selector,
        handle.name.strip(),
        platform,
        f"{handle.platform.version}; {handle.driver_version}; {handle.version}",
        is_gpu,
        is_pocl,
        is_pocl,
        extensions,
        bool(handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT),
        unused_features(handle),
        has_wider_library(handle),
        Limits(units, *memory, handle.max_work_group_size, tuple(handle.max_work_item_sizes)),
        _shortcoming(handle, extensions),
        (*merit, units),
        native_floats=handle.native_vector_width_float,
    )


def _shortcoming(handle: cl.Device, extensions: frozenset[str]) -> str | None:
    import pyopencl as cl

    ieee_floats = cl.device_fp_config.ROUND_TO_NEAREST | cl.device_fp_config.INF_NAN  # optional if it is embedded
    if not (handle.available and handle.compiler_available):
        return "is not available, or has no compiler"
    if handle.opencl_c_version.split()[2:3] in (["1.0"], ["1.1"]):
        return f"has only {handle.opencl_c_version.strip()}, and 1.2 is needed"
    if bool(handle.endian_little) != (sys.byteorder == "little"):
        return "stores numbers in another byte order than the host"
    if handle.profile == "EMBEDDED_PROFILE" and "cles_khr_int64" not in extensions:
        return "has no 64-bit integers"
    if handle.single_fp_config & ieee_floats != ieee_floats:
        return "does not round float32 to the nearest, or lacks infinities and NaN"
    return None
