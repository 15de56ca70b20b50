"""From a device's measurements to the figures of kernels and of Funcs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

from ...backend.emitted import EmittedKernel
from ...backend.measurements import Measurements
from ...backend.profiling import Counted, Legend, Quantity
from ...ir.definitions import Pipeline
from ...ir.names import as_typed
from .funcs import inlined_in
from .report import FuncProfile, KernelProfile, Method, Profile

_LEAST_SAMPLES = 25  # of one kernel. With fewer, a share could be off by more than a fifth of the whole


class Figures:
    def __init__(self, measured: Measurements, legend: Legend) -> None:
        self._measured, self._funcs = measured, legend.funcs
        self._counts = Counter({counted: measured.counts[number] for counted, number in legend.counters.items()})
        self._samples = Counter({key: measured.samples.get(mark, 0) for key, mark in legend.marks.items()})
        self._launched = [number for number, launches in enumerate(measured.launches) if launches]

    def total(self, name: str, quantity: Quantity) -> int:
        return sum(self._counts[Counted(kernel, name, quantity)] for kernel in self._launched)

    def kernels(self, emitted: Sequence[EmittedKernel]) -> tuple[KernelProfile, ...]:
        return tuple(self._kernel(number, emitted[number].name) for number in self._launched)

    def funcs(self, pipeline: Pipeline, computed: set[str]) -> dict[str, FuncProfile]:
        found = {}
        for function in (each for each in pipeline.functions if each.name in computed):
            name, seconds = function.name, 0.0
            methods: list[Method] = ["timed"]
            for kernel in (number for number in self._launched if name in self._funcs[number]):
                method, weights = self._weights(kernel)
                seconds += self._measured.seconds[kernel] * weights[name] / sum(weights.values())
                methods.append(method)
            stored = self.total(name, Quantity.BYTES_STORED)
            found[as_typed(name)] = FuncProfile(
                as_typed(name),
                seconds,
                _worst(*methods),
                self.total(name, Quantity.BYTES_LOADED),
                stored,
                self.total(name, Quantity.BYTES_STORED_AS_VECTORS) / max(stored, 1),
                tuple(map(as_typed, inlined_in(function, pipeline, computed))),
            )
        return found

    def _weights(self, kernel: int) -> tuple[Method, dict[str, int]]:
        """By which its Funcs share a kernel's time."""
        funcs = self._funcs[kernel]
        if not funcs[1:]:
            return "timed", {funcs[0]: 1}
        samples = {func: self._samples[kernel, func] for func in funcs}
        if sum(samples.values()) >= _LEAST_SAMPLES:
            return "sampled", samples
        return "estimated", {func: 1 + self._counts[Counted(kernel, func, Quantity.OPERATIONS)] for func in funcs}

    def _kernel(self, number: int, name: str) -> KernelProfile:
        measured, funcs, (method, weights) = self._measured, self._funcs[number], self._weights(number)
        seconds, is_sampled = measured.seconds[number], method == "sampled"
        return KernelProfile(
            name,
            tuple(map(as_typed, funcs)),
            seconds,
            measured.launches[number],
            measured.tasks[number],
            sum(self._counts[Counted(number, func, Quantity.BYTES_LOADED)] for func in funcs),
            sum(self._counts[Counted(number, func, Quantity.BYTES_STORED)] for func in funcs),
            sum(weights.values()) * is_sampled,
            measured.marked_seconds[number] / seconds if is_sampled and seconds else None,
        )


def joined(first: Profile, second: Profile) -> Profile:
    """The profile of two programs that ran one after the other."""
    funcs = dict(first.funcs)
    for name, func in second.funcs.items():
        funcs[name] = _summed(funcs[name], func) if name in funcs else func
    return replace(
        first,
        runs=min(first.runs, second.runs),
        kernels=first.kernels + second.kernels,
        funcs=funcs,
        loops=tuple(dict.fromkeys(first.loops + second.loops)),
        bytes_to_device=first.bytes_to_device + second.bytes_to_device,
        bytes_to_host=first.bytes_to_host + second.bytes_to_host,
    )


def _summed(a: FuncProfile, b: FuncProfile) -> FuncProfile:
    stored = a.bytes_stored + b.bytes_stored
    return FuncProfile(
        a.name,
        a.seconds + b.seconds,
        _worst(a.method, b.method),
        a.bytes_loaded + b.bytes_loaded,
        stored,
        (a.vectorized * a.bytes_stored + b.vectorized * b.bytes_stored) / max(stored, 1),
        tuple(dict.fromkeys(a.inlined + b.inlined)),
    )


def _worst(*methods: Method) -> Method:
    return max(methods, key=get_args(Method).index)
