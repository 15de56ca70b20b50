"""A compiled program as plain data, for the disk cache. Running it needs neither the passes nor the emitter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..ir import build
from ..ir.definitions import BufferArgument
from ..ir.nodes import Call, CallKind, Evaluate, Expr, Stmt, Variable
from ..ir.types import HANDLE, I64
from .messages import Message

STANDARD_LANES = 16
LAUNCH = "launch"  # the intrinsic that stands for a kernel in the host's statement; its argument numbers the kernel


@dataclass(frozen=True)
class Dialect:
    """All that the emitter knows of a device."""

    native: bool  # for PoCL's CPU device, where vloadN is slow and 16 lanes do not fill a register
    exact_floats: bool = True
    rounds_division: bool = True  # whether the device can round float32 division and square roots correctly
    has_float64: bool = True
    cpu_features: tuple[str, ...] = ()
    loops_over_threads: bool = False  # PoCL on a CPU makes a loop of the code between two barriers
    standard_lanes: int = STANDARD_LANES
    cuts_loops_short: bool = False  # llvmpipe silently ends every loop once a work-item has made 65,535 iterations

    @property
    def widest(self) -> int:
        return 64 if self.native else self.standard_lanes


class Area(NamedTuple):
    """Local or scratch memory."""

    name: str
    element_size: int  # in bytes
    elements: Expr  # for one work-group, or one work-item


@dataclass(frozen=True)
class EmittedKernel:
    """A kernel, whose parameters are: buffers, local memory, scratch memory, log, counter, stop flag and scalars."""

    name: str
    func: str  # what it computes, for messages
    text: str
    tasks: tuple[Expr, ...]  # the extent of each axis
    threads: tuple[Expr, ...]
    buffers: tuple[str, ...]
    local: tuple[Area, ...]
    scratch: tuple[Area, ...]
    messages: tuple[Message, ...]  # there is a log only if there are any
    has_counter: bool
    is_stoppable: bool
    scalars: tuple[Expr, ...]
    layout: str  # of the scalars, as `struct` spells it
    scalars_in_buffer: bool
    is_too_long_to_optimise: bool

    @property
    def fixed_threads(self) -> tuple[int, ...]:
        return fixed_extents(self.threads)


@dataclass(frozen=True)
class Emitted:
    name: str
    inputs: tuple[BufferArgument, ...]
    outputs: tuple[BufferArgument, ...]
    params: tuple[Variable, ...]
    prelude: str  # the pragmas and functions that the kernels share
    kernels: tuple[EmittedKernel, ...]
    host: Stmt  # the checks, allocations and loops around the launches
    extensions: frozenset[str]  # that the device must have
    dialect: Dialect
    swaps_neighbours: bool  # whether an atomic update of a narrow element rewrites the word around it
    overwrites_outputs: bool

    @property
    def source(self) -> str:
        return self.source_of(self.kernels)

    def source_of(self, kernels: Iterable[EmittedKernel]) -> str:
        return "\n\n".join([self.prelude, *(kernel.text for kernel in kernels)]) + "\n"


RECORD_CLASSES = (Area, BufferArgument, Dialect, Emitted, EmittedKernel, Message)


def fixed_extents(threads: Iterable[Expr]) -> tuple[int, ...]:
    """The shape of a work-group, or nothing if it is known only at run time."""
    extents = [build.constant_of(extent) for extent in threads]
    return () if None in extents else tuple(max(1, int(extent or 0)) for extent in extents)


def launch_of(number: int) -> Stmt:
    return Evaluate(Call(HANDLE, LAUNCH, (build.i32(number),), CallKind.INTRINSIC))


def origin_of(buffer: str) -> Variable:
    """Where index 0 of an input or an output lies in its memory."""
    return Variable(I64, f"{buffer}.$origin")
