"""Lowered programs as OpenCL C, and on OpenCL devices. Importing this loads pyopencl."""

from __future__ import annotations

import pyopencl as cl

from ..ir.definitions import Program
from ..ir.nodes import Op
from ..ir.traversal import walk
from .devices import Device, choose_device, list_devices
from .dialect import Dialect
from .executable import Executable
from .host import Emitted, emit_program
from .pocl_wheel import unused_features

__all__ = ["Device", "Executable", "build", "choose_device", "emit", "list_devices"]


def emit(program: Program, *, fast_math: bool = False, for_gpu: bool = False) -> Emitted:
    """The kernels' `source`, without a device: standard OpenCL C 1.2 for a GPU, and else PoCL's for the CPU."""
    return emit_program(program, Dialect(not for_gpu, _needs_exact_floats(program, fast_math)))


def build(program: Program, device: Device, *, fast_math: bool = False) -> Executable:
    rounds = bool(device.handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT)
    features = unused_features(device.handle) if device.is_native else ()
    dialect = Dialect(device.is_native, _needs_exact_floats(program, fast_math), rounds, features)
    return Executable(program, emit_program(program, dialect), device)


def _needs_exact_floats(program: Program, fast_math: bool) -> bool:
    """OpenCL's options hold for a whole program, so one strict expression keeps the compiler strict throughout."""
    return not fast_math or any(isinstance(node, Op) and node.op == "strict_float" for node in walk(program.body))
