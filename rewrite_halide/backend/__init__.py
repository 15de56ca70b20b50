"""Lowered programs as OpenCL C, and on OpenCL devices. pyopencl is loaded when a device is first asked for."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..ir.definitions import Program
from ..ir.nodes import Op
from ..ir.traversal import walk
from .device_arrays import device_for
from .drivers import Device, choose_device, list_devices
from .emitted import STANDARD_LANES, Dialect, Emitted
from .runtime.executable import Executable
from .runtime.groups import GroupTooLarge

if TYPE_CHECKING:
    from .codegen.statements import StatementsMaker

__all__ = [
    "Device",
    "Executable",
    "GroupTooLarge",
    "build",
    "choose_device",
    "device_for",
    "dialect_of",
    "emit",
    "emit_for",
    "list_devices",
]


def emit(program: Program, *, fast_math: bool = False, for_gpu: bool = False) -> Emitted:
    """The kernels' `source`, without a device: standard OpenCL C 1.2 for a GPU, and else PoCL's for the CPU."""
    return emit_for(program, Dialect(not for_gpu, exact_floats=not fast_math))


def dialect_of(device: Device, fast_math: bool) -> Dialect:
    return Dialect(
        device.is_native,
        not fast_math,
        device.rounds_division,
        "cl_khr_fp64" in device.extensions,
        device.cpu_features if device.is_native else (),
        device.is_pocl_on_cpu,
        4 if device.has_wider_library else STANDARD_LANES,  # of 64 bits at most, so 256 in all
        device.is_llvmpipe,
    )


def emit_for(program: Program, dialect: Dialect, writer: StatementsMaker | None = None) -> Emitted:
    """OpenCL's options hold for a whole program, so one strict expression keeps the compiler strict throughout."""
    from .codegen.host import emit_program  # a program from the disk cache runs without the emitter
    from .codegen.statements import Statements

    if any(isinstance(node, Op) and node.op == "strict_float" for node in walk(program.body)):
        dialect = replace(dialect, exact_floats=True)
    return emit_program(program, dialect, writer or Statements)


def build(program: Program, device: Device, *, fast_math: bool = False) -> Executable:
    return Executable(emit_for(program, dialect_of(device, fast_math)), device)
