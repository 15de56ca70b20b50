"""A program that a driver of this process has built, and its runs on the host's buffers."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from ... import progress
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.errors import HalideError
from ..drivers import Device
from ..drivers.fork import holders
from ..emitted import Emitted, EmittedKernel
from .building import BuiltProgram
from .built_kernel import BuiltKernel
from .connection import BRIEF_SECONDS, connection_to
from .groups import check_group
from .host_code import host_function
from .launching import Run, Watch
from .replay import Replay


class LoadedProgram:
    def __init__(self, emitted: Emitted, device: Device, is_timed: bool = False) -> None:
        self._emitted, self._host, self._device = emitted, host_function(emitted), device
        self._params = [(param.name, np.dtype(param.type.dtype).type) for param in emitted.params]
        self._programs: list[BuiltProgram] = []
        self._brief_numbers: list[Any] | None = None  # the Params and shapes of the last run, if it was brief
        self._has_run = False
        holders.add(self)
        progress.announce("building the OpenCL C")
        try:
            self._connection = connection_to(device, is_timed)
            # Options hold for a whole program, so the kernels that must go without optimisation make one of their own.
            built = self._build(is_optimised=True) | self._build(is_optimised=False)
        except cl.Error as error:
            raise HalideError(f"{device.name} could not compile {emitted.name}: {error}") from error
        self._kernels = [built[kernel.name] for kernel in emitted.kernels]
        for kernel in self._kernels:
            check_group(kernel.source.func, kernel.source.fixed_threads, device, kernel.largest_group)

    def _build(self, is_optimised: bool) -> dict[str, BuiltKernel]:
        emitted, device = self._emitted, self._device
        kernels = [kernel for kernel in emitted.kernels if self._optimises(kernel) == is_optimised]
        if not kernels:
            return {}
        options = ["-w", *["-cl-opt-disable"] * (not is_optimised)]
        if emitted.dialect.exact_floats and emitted.dialect.rounds_division:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        names = [kernel.name for kernel in kernels]
        program = BuiltProgram(self._connection.context, device, emitted.source_of(kernels), options, names)
        self._programs.append(program)
        return {k.name: BuiltKernel.of(k, handle, device) for k, handle in zip(kernels, program.kernels, strict=True)}

    def _optimises(self, kernel: EmittedKernel) -> bool:
        # Oclgrind's optimiser makes instructions that it cannot simulate.
        return not kernel.is_too_long_to_optimise and self._device.platform != "Oclgrind"

    def run(
        self,
        buffers: Mapping[str, HostBuffer],
        params: Mapping[str, Scalar],
        staged: list[Array],
        watch: Watch | None = None,
    ) -> Replay | None:
        program, connection = self._emitted, self._connection
        run = Run(program, connection, self._device, self._kernels, staged, watch)
        arguments = [scalar_type(params[name]).item() for name, scalar_type in self._params]
        numbers, memories = list(arguments), []
        for group, is_output in ((program.inputs, False), (program.outputs, True)):
            for argument in group:
                buffer = buffers[argument.name]
                memory = run.share(argument.name, buffer, is_output)
                shape = (memory.origin, *buffer.mins, *buffer.array.shape, *buffer.strides)
                memories.append(memory)
                arguments += (memory, *shape)
                numbers += shape
        if not self._has_run:
            progress.announce("making machine code, and the first run")
        with connection.lock:
            if connection.abandoned:
                connection.recover()
            run.is_brief, started = numbers == self._brief_numbers, time.monotonic()
            try:
                for memory in memories[len(program.inputs) :] if program.swaps_neighbours else ():
                    run.pad_to_words(memory)
                self._host(run, *arguments)
                run.finish()
            except BaseException as error:
                connection.abandon(self, run, memories, buffers)
                if isinstance(error, cl.Error):
                    raise HalideError(f"{self._device.name} could not run {program.name}: {error}") from error
                raise
            finally:
                connection.trim_pool()
                for built in self._programs if run.has_new_variants else ():
                    built.record_machine_code()
            is_brief, self._has_run = time.monotonic() - started < BRIEF_SECONDS, True
            self._brief_numbers = numbers if is_brief else None
        if run.replay:
            run.replay.is_brief = is_brief
        return run.replay
