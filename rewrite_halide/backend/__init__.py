"""Lowered programs as OpenCL C, and on OpenCL devices. Importing this loads pyopencl."""

from __future__ import annotations

from dataclasses import replace

import pyopencl as cl

from ..ir.definitions import Program
from ..ir.nodes import Op
from ..ir.traversal import walk
from .codegen.dialect import STANDARD_LANES, Dialect
from .device_arrays import device_for
from .drivers.devices import Device, choose_device, is_pocl_on_cpu, list_devices
from .drivers.pocl_wheel import has_wider_library, unused_features
from .emitted import Emitted
from .runtime.executable import Executable

__all__ = [
    "Device",
    "Executable",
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
    """All that the emitter knows of a device."""
    rounds = bool(device.handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
    features = unused_features(device.handle) if device.is_native else ()
    lanes = 4 if has_wider_library(device.handle) else STANDARD_LANES  # of 64 bits at most, so 256 in all
    return Dialect(device.is_native, not fast_math, rounds, features, is_pocl_on_cpu(device.handle), lanes)


def emit_for(program: Program, dialect: Dialect) -> Emitted:
    """OpenCL's options hold for a whole program, so one strict expression keeps the compiler strict throughout."""
    from .codegen.host import emit_program  # a program from the disk cache runs without the emitter

    if any(isinstance(node, Op) and node.op == "strict_float" for node in walk(program.body)):
        dialect = replace(dialect, exact_floats=True)
    return emit_program(program, dialect)


def build(program: Program, device: Device, *, fast_math: bool = False) -> Executable:
    return Executable(emit_for(program, dialect_of(device, fast_math)), device)
