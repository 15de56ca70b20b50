"""Choosing a device, the checks before a launch, and what the kernels' text holds."""

import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.programs import assert_same, both_dialects, device_for, interpreted, on_device, program_of
from rewrite_halide import backend
from rewrite_halide.backend.runtime.connection import connection_to
from rewrite_halide.engine import Engine
from rewrite_halide.ir import build
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.traversal import walk
from rewrite_halide.ir.types import F64, I32, U8, U16, U64
from rewrite_halide.lowering.cleanup.sharing import share_subexpressions
from rewrite_halide.lowering.vector.accesses import densify_accesses
from rewrite_halide.lowering.vector.interleaving import interleave_accesses
from rewrite_halide.lowering.vector.widening import vectorize_loops

pytestmark = pytest.mark.any_driver

i, zero = build.variable("i"), build.i32(0)


def loop(body, extent, kind=ir.ForKind.SERIAL, name="i"):
    return ir.For(name, zero, build.i32(extent), body, kind)


def test_a_device_is_chosen_by_number_by_name_or_by_the_environment(monkeypatch):
    device = backend.list_devices()[-1]
    for choice in (device.selector, f"{device.platform.upper()}:{device.name}", device.handle, device):
        assert backend.choose_device(choice) is device
    monkeypatch.setenv("PYOPENCL_CTX", "abacus")
    with pytest.raises(hl.HalideError, match=f"no OpenCL device matches 'abacus'.* {device.selector} for "):
        backend.choose_device()


def test_with_no_device_the_message_says_what_to_install(tmp_path):
    script = "from rewrite_halide.backend import choose_device; choose_device()"
    nowhere = os.environ | {"OCL_ICD_VENDORS": str(tmp_path / "none.icd"), "OCL_ICD_FILENAMES": ""}
    error = subprocess.run([sys.executable, "-c", script], env=nowhere, capture_output=True, text=True).stderr
    assert "HalideError: there is no OpenCL device" in error and "pocl-opencl-icd" in error


def test_float64_is_refused_where_the_device_lacks_it():
    program = program_of(build.store("a", build.const(F64, 0.1), zero), {"a": np.zeros(1)})
    with pytest.raises(hl.HalideError, match=r"needs float64, and .* lacks cl_khr_fp64"):
        backend.build(program, replace(device_for("own"), extensions=frozenset()))


@pytest.mark.parametrize(
    ("type_", "extents", "message"),
    [(U8, (1 << 16, 1 << 16), "big needs 4294967296 elements"), (U64, (I32.highest,), "big needs")],
)
def test_a_large_allocation_is_refused_before_any_store(type_, extents, message):
    device, array = device_for("own"), np.zeros(1, np.int32)
    if np.prod(extents) <= I32.highest and device.handle.max_mem_alloc_size >= 8 * I32.highest:
        pytest.skip("this device can allocate any buffer")
    use = build.store("big", build.const(type_, 1), zero)
    body = build.block(
        build.store("a", build.i32(1), zero), ir.Allocate("big", type_, (*map(build.i32, extents),), use)
    )
    with pytest.raises(hl.HalideError, match=message):
        backend.build(program_of(body, {"a": array}), device).run({"a": HostBuffer(array, (0,))})
    assert array[0] == 0


def test_too_many_lanes_are_refused():
    with pytest.raises(hl.HalideError, match="it has 2048 lanes, and the limit is 1024"):
        vectorize_loops(loop(build.store("a", i, i), 2048, ir.ForKind.VECTORIZED))


def test_a_cpu_works_in_the_arrays_themselves():
    device = replace(device_for("own"), selector="")  # with a pool of its own
    if not device.is_native:
        pytest.skip("the default device is not PoCL's CPU")
    arrays = {"a": np.ones(1 << 20, np.uint8)[1:], "b": np.zeros(1 << 20, np.uint8)[1:]}
    body = loop(build.store("b", build.load(U8, "a", i), i), len(arrays["a"]))
    executable = backend.build(program_of(body, arrays), device)
    tracemalloc.start()
    executable.run({name: HostBuffer(array, (0,)) for name, array in arrays.items()})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert arrays["b"].all() and peak < 1 << 18 and connection_to(device).pool.managed_bytes == 0


@both_dialects
def test_the_gaps_of_a_reversed_view_are_left_alone(dialect):
    array = np.zeros(9, np.int32)
    body = loop(build.store("a", build.add(i, 1), build.mul(i, -3)), 3)
    backend.build(program_of(body, {"a": array}), device_for(dialect)).run({"a": HostBuffer(array[7::-3], (0,))})
    assert list(array) == [0, 3, 0, 0, 2, 0, 0, 1, 0]


@both_dialects
def test_names_are_distinct_and_harmless(dialect):
    names = ["local", "a.b", "a_b", "x */ y", "изображение", "画像", "INLINE", "t0", "{0}", "9", "", "scalars"]
    total = build.i32(0)
    for number, name in enumerate(names):
        total = build.add(total, build.mul(build.load(I32, f"{name}.", i), build.variable(name)))
        total = build.add(total, number)
    arrays = {f"{name}.": np.int32([number, 1]) for number, name in enumerate(names)} | {"out": np.int32([0, 0])}
    body = loop(ir.ProducerConsumer("x */ y\n#error", True, build.store("out", total, i)), 2)
    params = {name: 3**number for number, name in enumerate(names)}
    assert_same(on_device(body, arrays, params, dialect), interpreted(body, arrays, params))


def test_a_long_scalar_chain_is_built_without_optimisation():
    value = build.load(U16, "a", i)
    for _ in range(700):
        value = build.add(build.mul(value, value), build.div(value, 3))
    body, arrays = share_subexpressions(loop(build.store("a", value, i), 2)), {"a": np.uint16([7, 1234])}
    assert backend.emit(program_of(body, arrays)).kernels[0].is_too_long_to_optimise
    assert_same(on_device(body, arrays), interpreted(loop(build.store("a", value, i), 2), arrays))


def vectorized(lanes, *stores):
    """Stores over i, in three vectors."""
    start = build.add(build.mul(build.variable("outer"), lanes + 1), 1)
    inner = ir.For("i", start, build.i32(lanes), build.block(*stores), ir.ForKind.VECTORIZED)
    scalar = loop(inner, 3, name="outer")
    return scalar, share_subexpressions(densify_accesses(interleave_accesses(vectorize_loops(scalar), Engine())))


INDICES = {
    "backwards": build.sub(300, i),
    "strided": build.add(build.mul(i, 3), 1),
    "sparse": build.mul(i, 7),
    "upsampled": build.add(build.div(build.sub(i, 5), 2), 9),
    "pairs": build.add(build.mul(build.div(i, 4), 5), build.mod(i, 2)),
    "clamped": build.add(build.clamp(build.sub(i, 4), 0, 60), 2),
    "clamped twice": build.maximum(build.sub(build.minimum(40, i), 3), 7),
    "wrapped": build.mod(i, 37),
    "looked up": build.cast(I32, build.load(U16, "a", i)),
}


@pytest.mark.parametrize(("dialect", "lanes"), [("own", 4), ("own", 24), ("standard", 8)])
def test_vector_loads_of_every_shape(dialect, lanes):
    stores = [build.store(name, build.load(U16, "a", index), i) for name, index in INDICES.items()]
    arrays = {name: np.zeros(100, np.uint16) for name in INDICES}
    arrays["a"] = np.random.default_rng(0).permutation(800).astype(np.uint16)
    scalar, vector = vectorized(lanes, *stores)
    assert_same(on_device(vector, arrays, dialect=dialect), interpreted(scalar, arrays))


@pytest.mark.parametrize("shape", ["backwards", "strided", "upsampled", "clamped"])
def test_regular_loads_are_no_gathers(shape):
    _, vector = vectorized(16, build.store("b", build.load(U16, "a", INDICES[shape]), i))
    source = backend.emit(program_of(vector, dict.fromkeys("ab", np.zeros(1, np.uint16)))).source
    assert "gather" not in source and "(ushort16)(a_[" not in source


@both_dialects
def test_the_channels_of_a_pixel_are_stored_together(dialect):
    stores = [build.store("rgb", build.cast(U8, build.mul(i, c + 2)), build.add(build.mul(i, 3), c)) for c in (2, 0, 1)]
    scalar, vector = vectorized(8, *stores)
    assert sum(isinstance(node, ir.Store) for node in walk(vector)) == 1
    arrays = {"rgb": np.zeros(90, np.uint8)}
    assert_same(on_device(vector, arrays, dialect=dialect), interpreted(scalar, arrays))
