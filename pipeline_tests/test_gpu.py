"""GPU schedules, on the default device and on Oclgrind."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import arrays, assert_equal
from pipeline_tests.simulator import needs_oclgrind, simulate, under_oclgrind
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.contents import inner_statements, statements
from rewrite_halide.ir.traversal import replace as replace_nodes

pytestmark = pytest.mark.any_driver

x, y, xo, yo, xi, yi = map(hl.Var, ["x", "y", "xo", "yo", "xi", "yi"])
SIZES = [37, 19]
PIXELS = np.random.default_rng(0).integers(0, 256, SIZES[::-1], np.uint8)
GUARD = hl.TailStrategy.GuardWithIf


def blurs(count):
    """A chain of stages, which blur across and down in turn."""
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS))
    stages = []
    for number in range(count):
        source, stage, (dx, dy) = (stages or [edge])[-1], hl.Func(f"s{number}"), (1 - number % 2, number % 2)
        stage[x, y] = source[x - dx, y - dy] / 2 + source[x + dx, y + dy]
        stages.append(stage)
    return stages


def tiled(func, *tail):
    return func.gpu_tile(x, y, xo, yo, xi, yi, 8, 4, *tail)


def producer_in_local_memory():
    across, down = blurs(2)
    across.compute_at(tiled(down), xo).gpu_threads(x, y)
    return down


def chain_in_local_memory():
    *producers, last = blurs(4)
    tiled(last, GUARD)
    for producer in producers:
        producer.compute_at(last, xo).gpu_threads(x, y)
    return last


def producer_in_each_thread():
    across, down = blurs(2)
    across.compute_at(tiled(down), xi)
    return down


def barriers_in_a_serial_loop():
    across, down = blurs(2)
    down.split(x, xo, xi, 8, GUARD).reorder(xi, y, xo).gpu_blocks(xo).gpu_threads(xi)
    across.compute_at(down, y).gpu_threads(x)
    return down


def sliding_window_in_a_block():
    across, down = blurs(2)
    down.split(x, xo, xi, 8).reorder(xi, y, xo).gpu_blocks(xo).gpu_threads(xi)
    across.store_at(down, xo).compute_at(down, y).gpu_threads(x)
    return down


def update_in_local_memory():
    (across,), down = blurs(1), hl.Func("down")
    across[x, y] += hl.u8(x + y)
    down[x, y] = across[x, y - 1] + across[x, y + 1]
    across.compute_at(tiled(down), xo).gpu_threads(x, y).update().gpu_threads(y)
    return down


def two_kernels_with_vectors():
    across, down = blurs(2)
    tiled(across.compute_root())
    down.vectorize(x, 4).gpu_tile(x, y, xo, yo, xi, yi, 4, 4)
    return down


def vector_masks():
    image, f = hl.BoundaryConditions.constant_exterior(hl.Buffer(PIXELS), hl.u8(7)), hl.Func("f")
    narrow, wide = image[x - 2, y] > 100, hl.i64(image[x + 2, y]) * x < 999
    f[x, y] = hl.select(hl.select(x % 3 == 0, narrow, wide), hl.u16(image[x, y - 1]) * 300 / 4, hl.u16(1))
    return f.vectorize(x, 4).parallel(y)


def atomic_histogram():
    f, r, ro, ri = hl.Func("f"), hl.RDom(hl.Buffer(PIXELS)), hl.RVar("ro"), hl.RVar("ri")
    value = hl.i32(hl.Buffer(PIXELS)[r.x, r.y])
    f[x, y] = hl.u32(0)
    f[value % 16, value / 16] += hl.u32(1)
    f.update().atomic().split(r.x, ro, ri, 8).gpu_blocks(ro, r.y).gpu_threads(ri)
    return f


SCRIPTS = [
    *(producer_in_local_memory, chain_in_local_memory),
    *(producer_in_each_thread, barriers_in_a_serial_loop, sliding_window_in_a_block, update_in_local_memory),
    *(two_kernels_with_vectors, vector_masks, atomic_histogram),
]


@cache
def made(script):
    return script()


def program(script):
    return made(script).lower().lowered.program


def job(script):
    buffers, params = made(script)._runner().assembly.bind()
    (output,) = program(script).outputs
    result = HostBuffer(np.zeros(SIZES, output.type.dtype, "F"), (0, 0))
    return program(script), buffers | {output.name: result}, params


@pytest.mark.parametrize("script", SCRIPTS)
def test_on_the_default_device(script):
    assert_equal(made(script).realize(SIZES), made(script).interpret(SIZES))


@pytest.mark.parametrize("script", SCRIPTS)
def test_every_thread_reaches_every_barrier(script):
    for stmt in statements(program(script).body):
        is_thread_loop = isinstance(stmt, ir.For) and stmt.kind is ir.ForKind.GPU_THREAD
        holds_block_loop = any(getattr(part, "kind", None) is ir.ForKind.GPU_BLOCK for part in statements(stmt))
        if is_thread_loop or (isinstance(stmt, ir.IfThenElse | ir.LetStmt) and not holds_block_loop):
            assert ir.BARRIER not in statements(stmt)


def test_producers_live_in_local_memory_between_barriers():
    source = made(producer_in_local_memory).compile_to_opencl()
    assert "__local uchar *" in source and source.count("barrier(") == 1
    assert "__local" not in made(producer_in_each_thread).compile_to_opencl()


def test_the_copies_that_partitioning_makes_share_their_local_memory():
    kernel = next(s for s in statements(program(chain_in_local_memory).body) if ir.BARRIER in inner_statements(s))
    shared = [s for s in statements(program(chain_in_local_memory).body) if isinstance(s, ir.Allocate)]
    assert kernel.stmts.count(ir.BARRIER) == 3
    assert len(shared) <= 3 and all(s.memory is ir.MemoryType.GPUShared for s in shared)


@needs_oclgrind
def test_oclgrind_has_nothing_to_report():
    results, report = simulate([job(script) for script in SCRIPTS])
    assert report == ""
    for script, buffers in zip(SCRIPTS, results, strict=True):
        (expected,) = arrays(made(script).interpret(SIZES))
        np.testing.assert_array_equal(buffers[program(script).outputs[0].name].array.T, expected, script.__name__)


@needs_oclgrind
def test_oclgrind_catches_a_missing_barrier():
    sound, buffers, params = job(producer_in_local_memory)
    planted = replace(sound, body=replace_nodes(sound.body, {ir.BARRIER: ir.NO_OP}))
    assert "data race" in simulate([(planted, buffers, params)])[1]


@needs_oclgrind
def test_a_pipeline_with_no_schedule_runs_on_a_gpu():
    script = (
        "from pipeline_tests.test_gpu import *\n"
        "f = blurs(2)[-1]\n"
        "assert_equal(f.realize(SIZES), f.interpret(SIZES))\n"
        "print('get_local_id' in f.compile_to_opencl())"
    )
    assert under_oclgrind("-c", script) == (b"True\n", "")


def test_too_many_threads_are_refused():
    f = hl.Func("f")
    f[x, y] = x + y
    with pytest.raises(hl.HalideError, match="the blocks of f have 256x256 threads"):
        f.gpu_tile(x, y, xo, yo, xi, yi, 256, 256).realize([256, 256])


def test_too_much_local_memory_is_refused():
    f, g, reach = hl.Func("f"), hl.Func("g"), hl.Param(hl.Int(32), "reach", 1 << 26)
    g[x] = x
    f[x] = g[x] + g[x + reach]
    g.compute_at(f.gpu_tile(x, xo, xi, 8), xo)
    with pytest.raises(hl.HalideError, match=r"g\S* needs \d+ bytes of local memory"):
        f.realize([8])


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda f: f.gpu_threads(x), "thread loop over x of f is not inside any GPU block loop"),
        (lambda f: f.gpu_blocks(x).gpu_threads(y), "y of f"),
    ],
)
def test_misplaced_gpu_loops_are_refused(schedule, message):
    f = hl.Func("f")
    f[x, y] = x + y
    with pytest.raises(hl.HalideError, match=message):
        schedule(f).realize([4, 4])
