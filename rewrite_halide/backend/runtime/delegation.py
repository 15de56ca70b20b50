"""Runs programs in a helper process, for a process whose own drivers are of no use. `helper` is the other side.

Requests and answers go over a socket. The elements of the buffers go through memory that both processes map.
"""

from __future__ import annotations

import mmap
import os
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import replace
from multiprocessing.connection import Pipe
from multiprocessing.util import Finalize
from typing import NamedTuple

import numpy as np

from ... import progress
from ...ir.buffers import Array, HostBuffer, Scalar
from ...ir.errors import HalideError
from ...ir.locks import fork_safe_lock
from ...ir.records import to_json
from ...process import keep_for_good
from ..drivers import Device
from ..drivers.fork import drivers, refusal
from ..drivers.pocl_folder import current_folder
from ..emitted import Emitted
from ..measurements import Measurements, Probed

_ALIGNMENT = 64
_SECONDS_TO_END = 5


class Placement(NamedTuple):
    """Where a buffer lies in the shared memory. It keeps its strides, for which the code was compiled."""

    offset: int
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    mins: tuple[int, ...]

    def buffer_in(self, memory: mmap.mmap) -> HostBuffer:
        return HostBuffer(np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides), self.mins)


class Request(NamedTuple):
    program: str
    device: Device
    placements: dict[str, Placement] | None  # None: only build it
    params: dict[str, Scalar]
    probed: str | None = None  # if it is to be measured, not run


class Answer(NamedTuple):
    printed: str
    staged: list[Array]
    error: HalideError | None
    measurements: Measurements | None = None


class _Helper:
    def __init__(self) -> None:
        self._file = os.fdopen(os.memfd_create("rewrite-halide buffers"), "r+b")
        self._memory: mmap.mmap | None = None
        self._socket, theirs = Pipe()
        shared = (theirs.fileno(), self._file.fileno())
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.helper", *map(str, shared)],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                stdin=subprocess.DEVNULL,
                pass_fds=shared,
                start_new_session=True,  # Ctrl-C is for the program, which decides what becomes of the run
            )
        Finalize(None, self.end, exitpriority=0)

    def memory(self, size: int) -> mmap.mmap:
        if self._memory is None or len(self._memory) < size:
            self._file.truncate(size)
            self._memory = mmap.mmap(self._file.fileno(), size)
        return self._memory

    def ask(self, request: Request) -> Answer:
        try:
            self._socket.send(request)
            answer: Answer = self._socket.recv()
        except (EOFError, ConnectionError):
            status = self._process.wait()
            raise HalideError(f"the helper process that runs OpenCL for this one ended with status {status}") from None
        return answer

    def disconnect(self) -> None:
        """The helper ends as soon as no process has its socket, even in the middle of a kernel."""
        self._socket.close()
        self._file.close()
        self._memory = None

    def end(self) -> None:
        self.disconnect()
        try:
            self._process.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


_helpers: list[_Helper] = []  # at most one
_lock = fork_safe_lock()


def _in_child() -> None:
    for helper in _helpers:
        helper.disconnect()
        keep_for_good(helper)  # its process is the parent's to wait for
    _helpers.clear()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_in_child)


class DelegatedProgram:
    def __init__(self, emitted: Emitted, device: Device) -> None:
        if device.context or not device.selector or sys.platform != "linux":
            raise _refusal("A pyopencl array" if device.context else device.name)
        self._emitted, self._text = emitted, to_json(emitted)
        self._device = replace(device, handle=None)  # type: ignore[arg-type]

    def build(self) -> None:
        progress.announce("building the OpenCL C")
        with _lock:
            self._ask(None, {})

    def run(self, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar], staged: list[Array]) -> None:
        with _lock:
            placements, memory = self._place(buffers)
            staged += self._ask(placements, dict(params)).staged
            for output in self._emitted.outputs:
                buffers[output.name].array[...] = placements[output.name].buffer_in(memory).array

    def measure(self, probed: Probed, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]) -> Measurements:
        with _lock:
            measurements = self._ask(self._place(buffers)[0], dict(params), to_json(probed)).measurements
        assert measurements
        return measurements

    def _place(self, buffers: Mapping[str, HostBuffer]) -> tuple[dict[str, Placement], mmap.mmap]:
        """Copy what the program reads to the shared memory."""
        inputs, outputs = ([each.name for each in group] for group in (self._emitted.inputs, self._emitted.outputs))
        placements, size = {}, _ALIGNMENT
        for name in inputs + outputs:
            array, (span, origin) = buffers[name].array, buffers[name].flat()
            start = size + origin * array.itemsize
            placements[name] = Placement(start, array.dtype.str, array.shape, array.strides, buffers[name].mins)
            size += -(-span.nbytes // _ALIGNMENT) * _ALIGNMENT
        memory = _helper().memory(size)
        for name in inputs if self._emitted.overwrites_outputs else placements:
            placements[name].buffer_in(memory).array[...] = buffers[name].array
        return placements, memory

    def _ask(
        self, placements: dict[str, Placement] | None, params: dict[str, Scalar], probed: str | None = None
    ) -> Answer:
        helper = _helper()
        try:
            answer = helper.ask(Request(self._text, self._device, placements, params, probed))
        except BaseException:  # its answer must not pass for that of the next request
            _helpers.clear()
            helper.end()
            raise
        if answer.printed:
            progress.erase()
            print(answer.printed, end="")
        if answer.error:
            raise answer.error
        return answer


def _helper() -> _Helper:
    if not _helpers:
        _helpers.append(_Helper())
    return _helpers[0]


def _refusal(subject: str) -> HalideError:
    if drivers.are_inherited:
        return refusal(subject)
    return HalideError(f"PoCL needs room to write in {current_folder()}. Free some, or set POCL_CACHE_DIR")
