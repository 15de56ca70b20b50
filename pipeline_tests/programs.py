"""Hand-built programs, run on the device in both dialects."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from pipeline_tests.simulator import simulate
from rewrite_halide import backend
from rewrite_halide.interpreter import run_program
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.contents import buffers_written
from rewrite_halide.ir.definitions import BufferArgument, Program
from rewrite_halide.ir.traversal import free_variables
from rewrite_halide.ir.types import SCALAR_TYPES

TYPE_OF = {np.dtype(type_.dtype): type_ for type_ in SCALAR_TYPES}
both_dialects = pytest.mark.parametrize("dialect", ["own", "standard"])


@cache
def device_for(dialect):
    """`standard` treats the device as any other would be: OpenCL C 1.2, and copies of the buffers."""
    device = backend.choose_device()
    return device if dialect == "own" else replace(device, is_native=False)


def program_of(body, arrays, params=()):
    written = buffers_written(body)
    arguments = [BufferArgument(name, TYPE_OF[array.dtype], array.ndim) for name, array in arrays.items()]
    inputs = tuple(argument for argument in arguments if argument.name not in written)
    outputs = tuple(argument for argument in arguments if argument.name in written)
    return Program("test", inputs, outputs, tuple(v for v in free_variables(body) if v.name in params), body)


def host_buffers(arrays):
    return {name: HostBuffer(array, (0,) * array.ndim) for name, array in arrays.items()}


def on_device(body, arrays, params=None, dialect="own", **options):
    """Copies of the arrays, after the statement has run."""
    arrays, params = {name: array.copy() for name, array in arrays.items()}, params or {}
    if dialect == "oclgrind":
        (buffers,), report = simulate([(program_of(body, arrays, params), host_buffers(arrays), params)])
        assert not report, report
        return {name: buffer.array for name, buffer in buffers.items()}
    executable = backend.build(program_of(body, arrays, params), device_for(dialect), **options)
    executable.run(host_buffers(arrays), params)
    return arrays


def interpreted(body, arrays, params=None):
    arrays, params = {name: array.copy() for name, array in arrays.items()}, params or {}
    run_program(program_of(body, arrays, params), host_buffers(arrays), params)
    return arrays


def same_bits(a, b):
    """For each element. Any NaN is as good as another."""
    return (a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | ((a != a) & (b != b))


def assert_same(got, expected):
    for name, array in expected.items():
        wrong = np.flatnonzero(~same_bits(got[name], array))[:5]
        assert not wrong.size, f"{name} at {wrong}: {got[name].flat[wrong]}, not {array.flat[wrong]}"
