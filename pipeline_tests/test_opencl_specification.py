"""What OpenCL 1.2 leaves to a driver, the runtime does not take for granted."""

import re
import weakref
from dataclasses import replace
from itertools import combinations, starmap

import numpy as np
import pyopencl as cl
import pytest

import rewrite_halide as hl
from pipeline_tests.programs import device_for, host_buffers, program_of
from pipeline_tests.simulator import needs_oclgrind, under_oclgrind
from rewrite_halide import backend
from rewrite_halide.backend.drivers.devices import describe
from rewrite_halide.backend.runtime.connection import connection_to
from rewrite_halide.backend.runtime.launching import Run
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.types import F32, I32

pytestmark = pytest.mark.any_driver

i = build.variable("i")
PIXELS = np.arange(100, dtype=np.int32)


def doubling():
    store = build.store("out", build.mul(build.load(I32, "a", i), 2), i)
    body = ir.For("i", build.i32(0), build.i32(PIXELS.size), store, ir.ForKind.PARALLEL)
    arrays = {"a": PIXELS, "out": np.zeros_like(PIXELS)}
    return program_of(body, arrays), arrays


class Handle:
    """A real device's answers, but for some."""

    def __init__(self, **answers):
        self.__dict__ |= answers

    def __getattr__(self, name):
        return getattr(device_for("own").handle, name)


def test_a_driver_that_caches_host_pointers_gets_copies(monkeypatch):
    class Cached(cl.Buffer):
        def __init__(self, context, flags, size=0, hostbuf=None):
            if flags & cl.mem_flags.USE_HOST_PTR:
                flags ^= cl.mem_flags.USE_HOST_PTR | cl.mem_flags.COPY_HOST_PTR
            super().__init__(context, flags, size, hostbuf)

    monkeypatch.setattr(cl, "Buffer", Cached)
    program, arrays = doubling()
    backend.build(program, replace(device_for("own"), selector="")).run(host_buffers(arrays))
    np.testing.assert_array_equal(arrays["out"], PIXELS * 2)


def test_on_the_cpu_nothing_is_copied(monkeypatch):
    if not device_for("own").is_native:
        pytest.skip("the default device is not PoCL's for the CPU")
    monkeypatch.setattr(cl, "enqueue_copy", None)
    x, f, out = hl.Var("x"), hl.Func("f"), np.zeros(60, np.int32)
    f[x] = hl.Buffer(PIXELS[::-2])[x] * 2
    f.compute_root().realize(hl.Buffer(out[1:51]))
    np.testing.assert_array_equal(out[1:51], PIXELS[::-2] * 2)


def test_memory_that_the_host_fills_lives_as_long_as_the_run():
    device = device_for("own")
    run = Run(backend.emit(doubling()[0]), connection_to(device), device, [], [])
    watched = weakref.ref(run.stage("vertices", 16, F32).span)
    assert watched() is not None


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        ({"opencl_c_version": "OpenCL C 1.1 "}, "1.2 is needed"),
        ({"endian_little": not np.little_endian}, "byte order"),
        ({"compiler_available": False}, "no compiler"),
        ({"profile": "EMBEDDED_PROFILE", "extensions": ""}, "64-bit integers"),
        ({"single_fp_config": cl.device_fp_config.ROUND_TO_ZERO}, "nearest"),
    ],
)
def test_a_device_that_cannot_keep_the_semantics_is_refused(answers, cause):
    with pytest.raises(hl.HalideError, match=cause):
        backend.build(doubling()[0], describe(Handle(**answers), ""))


def test_a_work_group_fits_the_first_dimension(monkeypatch):
    groups, enqueue, device = [], cl.enqueue_nd_range_kernel, device_for("standard")
    device = replace(device, is_gpu=True, limits=device.limits._replace(group_extents=(8, 8, 8), compute_units=2))
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda *args: groups.append(args[3]) or enqueue(*args))
    program, arrays = doubling()
    backend.build(program, device).run(host_buffers(arrays))
    assert groups == [(8,)]
    np.testing.assert_array_equal(arrays["out"], PIXELS * 2)


@pytest.mark.parametrize("inputs", [40, 63, 100])
def test_the_arguments_of_a_kernel_fit_1024_bytes(inputs):
    names = [f"in{number}" for number in range(inputs)]
    stores = [build.store("out", build.load(I32, name, i), build.add(i, n)) for n, name in enumerate(names)]
    body = ir.For("i", build.i32(0), build.i32(1), build.block(*stores))
    source = backend.emit(program_of(body, dict.fromkeys([*names, "out"], PIXELS)), for_gpu=True).source
    parameters = re.search(r"__kernel void \w+\((.*?)\)", source, re.DOTALL)[1].split(",")
    by_value = 0 if "*" in parameters[-1] else 8 * len(re.findall(r"^    long \w+;", source, re.MULTILINE))
    assert 8 * len(parameters) + by_value <= 1024
    assert bool(by_value) == (inputs == 40)


COUNT_IN_BYTES = """
import numpy as np, pyopencl as cl, pyopencl.array, rewrite_halide as hl
from rewrite_halide.backend import choose_device

queue = cl.CommandQueue(cl.Context([choose_device("oclgrind").handle]))
x, r, counts = hl.Var("x"), hl.RDom([(0, 20)]), hl.Func("counts")
counts[x] = hl.u8(0)
counts[r.x % 5] += hl.u8(1)
counts.update().atomic().parallel(r.x)
out = cl.array.to_device(queue, np.ones(5, np.uint8))
counts.realize(out)
print(out.get())
"""


@needs_oclgrind
def test_an_atomic_update_of_a_last_byte_stays_inside_a_pyopencl_array():
    printed, report = under_oclgrind("-c", COUNT_IN_BYTES)
    assert (printed.strip(), report) == (b"[4 4 4 4 4]", "")


def test_local_memory_for_bytes_is_aligned_for_words():
    x, xo, xi, g, f = hl.Var("x"), hl.Var("xo"), hl.Var("xi"), hl.Func("g"), hl.Func("f")
    g[x] = hl.u8(x)
    f[x] = g[x] + g[x + 1]
    f.gpu_tile(x, xo, xi, 4)
    g.compute_at(f, xo).gpu_threads(x)
    assert re.findall(r"^ +__local (\w+) \*\w+[,)]", f.compile_to_opencl(), re.MULTILINE) == ["uint"]
    np.testing.assert_array_equal(f.realize([8]), np.arange(8) * 2 + 1)


@pytest.mark.parametrize(
    "views",
    [lambda a: (a[:40], a[:40]), lambda a: (a[:40], a[20:60]), lambda a: (a[:80:2], a[79::-2])],
    ids=["the same", "shifted", "interleaved"],
)
def test_no_two_buffers_of_a_run_have_overlapping_host_pointers(views, monkeypatch):
    x, a, b = hl.Var("x"), hl.ImageParam(hl.Int(32), 1, "a"), hl.ImageParam(hl.Int(32), 1, "b")
    f = hl.lambda_func(x, a[x] * 1000 + b[x] * b.dim(0).stride())
    first, second = views(PIXELS)
    a.set(hl.Buffer(first))
    b.set(hl.Buffer(second.copy()))
    f.realize([40])  # a run that could be repeated
    spans, make = [], cl.Buffer

    def watched(context, flags, size=0, hostbuf=None):
        spans.extend([hostbuf] * bool(flags & cl.mem_flags.USE_HOST_PTR))
        return make(context, flags, size, hostbuf)

    monkeypatch.setattr(cl, "Buffer", watched)
    b.set(hl.Buffer(second))
    np.testing.assert_array_equal(f.realize([40]), first * 1000 + second * (second.strides[0] // 4))
    assert len(spans) == 3 * connection_to(device_for("own")).works_in_place
    assert not any(starmap(np.may_share_memory, combinations(spans, 2)))
