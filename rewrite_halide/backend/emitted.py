"""A compiled program as plain data, for the disk cache. Running it needs neither the IR nor the emitter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..ir.definitions import BufferArgument
from ..ir.nodes import Variable
from .codegen.dialect import Dialect
from .codegen.log import Message


class Area(NamedTuple):
    """Local or scratch memory."""

    name: str
    element_size: int  # in bytes


@dataclass(frozen=True)
class Signature:
    """A kernel's parameters, in order: buffers, local memory, scratch memory, log, counter and scalars."""

    name: str
    func: str  # what it computes, for messages
    has_threads: bool
    local: tuple[Area, ...]
    scratch: tuple[Area, ...]
    messages: tuple[Message, ...]  # there is a log only if there are any
    has_counter: bool
    scalars_in_buffer: bool
    is_too_long_to_optimise: bool


@dataclass(frozen=True)
class Emitted:
    name: str
    inputs: tuple[BufferArgument, ...]
    outputs: tuple[BufferArgument, ...]
    params: tuple[Variable, ...]
    source: str
    kernels: tuple[Signature, ...]
    host_source: str
    host_constants: dict[str, Any]
    extensions: frozenset[str]  # that the device must have
    dialect: Dialect
    swaps_neighbours: bool  # whether an atomic update of a narrow element rewrites the word around it

    def host(self) -> Callable[..., None]:
        """It takes a Run, the params, and then each buffer's memory, origin, mins, extents and strides."""
        namespace = dict(self.host_constants)
        exec(compile(self.host_source, "<host code>", "exec"), namespace)
        host: Callable[..., None] = namespace["host"]
        return host
