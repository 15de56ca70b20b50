"""Runs a program, and its probed copies, again and again on outputs of their own."""

from __future__ import annotations

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from statistics import median

import numpy as np
import pyopencl as cl
from numpy.lib.stride_tricks import as_strided

from ...ir.buffers import Array, HostBuffer, Scalar
from ..drivers import Device
from ..emitted import Emitted
from ..measurements import MARK_STRIDE, ROWS, Measurements, Probed
from .connection import connection_to
from .launching import Watch
from .loaded import LoadedProgram

_MOST_TIMED_RUNS, _SECONDS_TO_TIME = 15, 0.2
_ENOUGH_SAMPLES, _SECONDS_TO_SAMPLE = 1000, 1.0
_MEAN_NAP = 1e-4  # between samples. Naps are random, or they could keep step with a loop


def measure(
    emitted: Emitted, probed: Probed, device: Device, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]
) -> Measurements:
    """The buffers are left as they are, and nothing is printed."""
    bench = _Bench(emitted, device, buffers, params)
    try:
        watch = bench.run(emitted)  # a driver may make machine code at the first launch
        timed: list[list[float]] = []
        deadline = time.monotonic() + _SECONDS_TO_TIME
        while not timed or (len(timed) < _MOST_TIMED_RUNS and time.monotonic() < deadline):
            timed.append(bench.seconds(bench.run(emitted)))
        launches = Counter(name for name, _ in watch.events)
        # Host memory stands in for an output that is a pyopencl array, which a real run would not copy.
        resident = {name for name, buffer in buffers.items() if buffer.device}
        on_host = (watch.bytes_to_device.keys() | watch.bytes_to_host.keys()) - resident
        return Measurements(
            _medians(timed),
            [launches[kernel.name] for kernel in emitted.kernels],
            [watch.tasks[kernel.name] for kernel in emitted.kernels],
            len(timed),
            sum(watch.bytes_to_device[name] for name in on_host),
            sum(watch.bytes_to_host[name] for name in on_host),
            bench.counts(probed),
            *(bench.samples(probed.marking) if probed.marking and bench.connection.works_in_place else ({}, [])),
        )
    finally:
        with bench.connection.lock:
            bench.connection.pool.free_held()


@lru_cache(maxsize=12)
def _loaded(emitted: Emitted, device: Device) -> LoadedProgram:
    return LoadedProgram(emitted, device, is_timed=True)


class _Bench:
    def __init__(
        self, emitted: Emitted, device: Device, buffers: Mapping[str, HostBuffer], params: Mapping[str, Scalar]
    ) -> None:
        self._emitted, self._device, self._params = emitted, device, params
        self.connection = connection_to(device, is_timed=True)
        self._before = {output.name: buffers[output.name].on_host() for output in emitted.outputs}
        self._buffers = {**buffers, **{name: _laid_out_as(buffers[name]) for name in self._before}}

    def run(self, program: Emitted, probes: cl.Buffer | None = None) -> Watch:
        for name, before in () if program.overwrites_outputs else self._before.items():
            self._buffers[name].array[...] = before.array
        watch = Watch(probes)
        _loaded(program, self._device).run(self._buffers, self._params, [], watch)
        return watch

    def seconds(self, watch: Watch) -> list[float]:
        nanoseconds = Counter[str]()
        for name, event in watch.events:
            nanoseconds[name] += event.profile.end - event.profile.start
        return [nanoseconds[kernel.name] * 1e-9 for kernel in self._emitted.kernels]

    def counts(self, probed: Probed) -> list[int]:
        table = np.zeros((max(probed.counters, 1), ROWS, 2), np.uint32)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        probes = cl.Buffer(self.connection.context, flags, hostbuf=table)
        self.run(probed.counting, probes)
        cl.enqueue_copy(self.connection.queue, table, probes)
        return [low + (high << 32) for low, high in table.sum(1, np.uint64).tolist()]

    def samples(self, marking: Emitted) -> tuple[dict[int, int], list[float]]:
        table = np.zeros((ROWS, MARK_STRIDE), np.uint32)
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        probes = cl.Buffer(self.connection.context, flags, hostbuf=table)
        self.run(marking, probes)
        timed: list[list[float]] = []
        deadline = time.monotonic() + _SECONDS_TO_SAMPLE
        with _sampling(table[:, 0]) as seen:
            while not timed or (len(seen) < _ENOUGH_SAMPLES and time.monotonic() < deadline):
                timed.append(self.seconds(self.run(marking, probes)))
        return Counter(seen), _medians(timed)


@contextmanager
def _sampling(marks: Array) -> Iterator[list[int]]:
    """Collects the marks of the tasks that are running, at random moments."""
    seen: list[int] = []
    is_over, chance = threading.Event(), random.Random(0)

    def sample() -> None:
        while not is_over.wait(chance.expovariate(1 / _MEAN_NAP)):
            seen.extend(filter(None, marks.tolist()))

    thread = threading.Thread(target=sample, name="rewrite-halide profile", daemon=True)
    thread.start()
    try:
        yield seen
    finally:
        is_over.set()
        thread.join()


def _laid_out_as(buffer: HostBuffer) -> HostBuffer:
    """New memory with the strides for which the code was compiled."""
    span, origin = buffer.flat()
    array = as_strided(np.zeros(span.size, span.dtype)[origin:], buffer.array.shape, buffer.array.strides)
    return HostBuffer(array, buffer.mins)


def _medians(runs: list[list[float]]) -> list[float]:
    return [median(seconds) for seconds in zip(*runs, strict=True)]
