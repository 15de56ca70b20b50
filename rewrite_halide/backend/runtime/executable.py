"""Building a program for a device, and running it on the host's buffers."""

from __future__ import annotations

import warnings
from collections.abc import Mapping

import numpy as np
import pyopencl as cl

from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.errors import HalideError
from ..drivers.devices import Device
from ..emitted import Emitted
from .launching import BuiltKernel, Limits, Run
from .replay import Replay

_MOST_BYTES_KEPT = 1 << 30  # of intermediate buffers, for the next run
_PURPOSES = {"cl_khr_fp64": "float64", "cl_khr_int64_base_atomics": "64-bit atomic updates"}


class Executable:
    def __init__(self, emitted: Emitted, device: Device) -> None:
        if shortcoming := device.shortcoming:
            raise HalideError(f"{emitted.name} cannot run on {device.name}, which {shortcoming}")
        for extension in sorted(emitted.extensions - device.extensions):
            need = _PURPOSES[extension]
            if extension == "cl_khr_fp64" and emitted.dialect.exact_floats and not emitted.dialect.rounds_division:
                need += " (as do exact float32 division and square roots there, without fast_math)"
            raise HalideError(f"{emitted.name} needs {need}, and {device.name} lacks {extension}")
        self.source = emitted.source
        self._program, self._host, self._device = emitted, emitted.host(), device
        self._connection, self._limits = device.connection, Limits.of(device)
        self._params = [(param.name, np.dtype(param.type.dtype).type) for param in emitted.params]
        self._kernels = self._compile(emitted) if emitted.kernels else []

    def _compile(self, emitted: Emitted) -> list[BuiltKernel]:
        options = ["-w"]
        if emitted.dialect.exact_floats and emitted.dialect.rounds_division:
            options.append("-cl-fp32-correctly-rounded-divide-sqrt")
        # Oclgrind's optimiser makes instructions that it cannot simulate.
        if self._device.platform == "Oclgrind" or any(k.is_too_long_to_optimise for k in emitted.kernels):
            options.append("-cl-opt-disable")
        try:
            with self._connection.lock, warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                program = cl.Program(self._connection.context, self.source)
                program.build(options, [self._device.handle])
                return [BuiltKernel.of(source, program, self._device) for source in emitted.kernels]
        except cl.Error as error:
            raise HalideError(f"{self._device.name} could not compile {self._program.name}: {error}") from error

    def run(
        self,
        buffers: Mapping[str, HostBuffer],
        params: Mapping[str, Scalar] = {},
        staged: list[Array] | None = None,
    ) -> Replay | None:
        """The buffers have the program's types and ranks, and no two on the host overlap.

        The buffers that the host fills are added to `staged`. Gives a way to repeat the run, if it has one.
        """
        program, connection = self._program, self._connection
        run = Run(program.name, connection, self._limits, self._kernels)
        run.staged = [] if staged is None else staged
        arguments = [scalar_type(params[name]).item() for name, scalar_type in self._params]
        memories = []
        for group, is_output in ((program.inputs, False), (program.outputs, True)):
            for argument in group:
                buffer = buffers[argument.name]
                memory = run.share(argument.name, buffer, is_output)
                memories.append(memory)
                arguments += (memory, memory.origin, *buffer.mins, *buffer.array.shape, *buffer.strides)
        with connection.lock:
            try:
                for memory in memories[len(program.inputs) :] if program.swaps_neighbours else ():
                    run.pad_to_words(memory)
                self._host(run, *arguments)
                run.finish()
            except cl.Error as error:
                raise HalideError(f"{self._device.name} could not run {program.name}: {error}") from error
            finally:
                connection.queue.finish()  # nothing may outlive the arrays that it works on
                if connection.pool.managed_bytes > _MOST_BYTES_KEPT:
                    connection.pool.free_held()
        return run.replay
