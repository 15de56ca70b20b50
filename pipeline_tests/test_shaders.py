"""Shaders on the device, against the interpreter."""

import importlib
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from pipeline_tests.simulator import needs_oclgrind, simulate
from rewrite_halide.ir import nodes as ir
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.ir.contents import buffers_read, statements
from rewrite_halide.ir.traversal import walk

EXAMPLES = Path(__file__).parent.parent / "examples"
PIXELS = np.random.default_rng(0).integers(0, 256, (45, 70)).astype(np.uint8)
# As mins, then extents.
REGIONS = [([0, 0], [37, 9]), ([-5, 1000], [33, 5]), ([7, -3], [1, 1]), ([3, 4], [1, 6]), ([-40, 2], [65, 1])]

x, y, c = hl.Var("x"), hl.Var("y"), hl.Var("c")


def defined(value):
    f = hl.Func("f")
    f[x, y] = value
    return f


def image():
    return hl.BoundaryConditions.repeat_edge(hl.Buffer(PIXELS))


def both(f, mins, extents, **keywords):
    """What the device gives, and the interpreter."""
    found, expected = (hl.Buffer(f.type(), extents).translated(mins) for _ in range(2))
    f.realize(found, **keywords)
    f.interpret(expected)
    return np.asarray(found), np.asarray(expected)


def assert_exact(f, regions=REGIONS, **keywords):
    for region in regions:
        np.testing.assert_array_equal(*both(f, *region, **keywords), str(region))


def expressions(f, **keywords):
    return [attribute.expression for attribute in f.varying_attributes(**keywords)]


def kernel(f, **keywords):
    blocks = (s for s in statements(f.lower(**keywords).statement) if getattr(s, "kind", None) == "gpu_block")
    return list(blocks)[-1]


def test_maximal_expressions_are_taken_and_equal_ones_share_a_slot():
    edge, p = image(), hl.Param(hl.Int(32), "p", 3)
    f = defined(edge[(x + 1) * (x + 1) - x * x, y] + edge[2 * x + 1, p * y - x] + (x + y) / 2 + x * y).shader(x, y)
    assert expressions(f) == ["(x + 1)*(x + 1) - x*x", "p*y - x", "x + y"]
    assert [attribute.slot for attribute in f.varying_attributes()] == [2, 3, 4]
    assert_exact(f)
    p.set(-2)
    assert_exact(f)


def test_the_vertex_buffer():
    f = defined(hl.min(4 * x + 2 * y + 1, x - y) * (3 * y)).shader(x, y)
    assert expressions(f) == ["4*x + 2*y + 1", "3*y", "x - y"]
    (vertices,) = f.vertex_buffers(hl.Buffer(hl.Int(32), [5, 1]).translated([10, -2]))
    corners = [(-1, -1, 9.5, -2.5), (1, -1, 14.5, -2.5), (-1, 1, 9.5, -1.5), (1, 1, 14.5, -1.5)]
    assert vertices.dtype == np.float32
    assert vertices.tolist() == [[s, t, 4 * u + 2 * v + 1, 3 * v, u - v, 0, 0, 0] for s, t, u, v in corners]


def test_the_kernel_interpolates_and_no_longer_computes():
    f = defined(hl.sqrt(hl.sin(hl.Param(hl.Float(32), "p", 1.0)) * x + 12345.0 * y)).shader(x, y)
    for is_fast in False, True:
        body = kernel(f, fast_math=is_fast)
        assert (buffers_read(body) == {"f.s0.vertices"}) is is_fast
        assert any(isinstance(node, ir.Const) and node.value == 12345 for node in walk(body)) is not is_fast
        assert not any(isinstance(node, ir.Op) and node.op == "sin" for node in walk(body))


def test_only_the_most_costly_62_are_taken():
    p = hl.Param(hl.Int(32), "p", 5)
    cheap, costly = [x + k for k in range(1, 31)], [p * x + k * y for k in range(2, 42)]
    total = hl.u32(0)
    for linear in cheap + costly:
        total = (total ^ hl.u32(linear)) * 31
    f = defined(total).shader(x, y)
    taken = expressions(f)
    assert len(taken) == 62 and all("p*x" in text for text in taken[:40])
    assert f.vertex_buffers([3, 3])[0].shape == (4, 64)
    assert_exact(f)


def test_unused_attributes_are_pruned():
    f = hl.Func("f")
    f[x, y, c] = hl.select(c == 0, (2 * x) % 7, c == 1, (x + y) % 7, (5 * y) % 7)
    f.bound(c, 0, 2).shader(x, y, c)
    assert expressions(f) == ["2*x", "x + y"]
    assert_exact(f, [([-4, 3, 0], [9, 5, 2])])


@pytest.mark.parametrize(("factor", "method"), [(2_000, "snapped"), (2_101, "stepped"), (2_000_003, "stepped")])
def test_integers_are_snapped_only_where_float32_is_exact(factor, method):
    f = defined(factor * x - 7 * y + 1).bound(x, -3, 1003).bound(y, 5, 3).shader(x, y)
    assert [attribute.method for attribute in f.varying_attributes()] == [method]
    assert_exact(f, [([-3, 5], [1003, 3])])


def test_a_steep_integer_across_one_pixel_is_not_snapped():
    f = defined(100_000_001 * y + x).bound(x, 0, 9).bound(y, 0, 1).shader(x, y)
    assert_exact(f, [([0, 0], [9, 1])])


def test_integers_are_exact_across_their_whole_range():
    assert_exact(defined(x * 2_000_000_011 + y).shader(x, y), [([-1, -9], [3, 7])])
    assert_exact(defined(hl.i64(x) * 2_000_000_011 * 1_000_003 - y).shader(x, y), [([-4000, 2**31 - 9], [70, 7])])


def test_floats_keep_to_the_error_bound():
    a, b, offset = (hl.Param(hl.Float(32), name, 0.0) for name in ("a", "b", "offset"))
    f = defined((x - offset) * a + y * b).shader(x, y)
    assert expressions(f) == [] and len(expressions(f, fast_math=True)) == 1
    rng = np.random.default_rng(1)
    for mins, extents in [*REGIONS, ([1_000_000, -77], [3001, 41])]:
        values = rng.normal(size=3).astype(np.float32) + np.float32([0, 0, mins[0]])
        for param, value in zip((a, b, offset), values.tolist(), strict=True):
            param.set(value)
        v, u = np.mgrid[mins[1] : mins[1] + extents[1], mins[0] : mins[0] + extents[0]]
        real = (u - float(values[2])) * float(values[0]) + v * float(values[1])
        found = hl.Buffer(hl.Float(32), extents).translated(mins)
        (vertices,) = f.vertex_buffers(found, fast_math=True)
        assert np.abs(np.asarray(found) - real).max() <= 2**-19 * np.abs(vertices[:, 2]).max()


def test_halves_are_interpolated_exactly_and_strict_floats_not_at_all():
    f = defined(image()[hl.i32(x * 0.5), hl.i32(y * 0.25 + 1)] + hl.floor(hl.strict_float(x * 0.1))).shader(x, y)
    assert len(expressions(f, fast_math=True)) == 2
    assert_exact(f, fast_math=True)


def test_a_rounded_coordinate_stays_inside_its_image():
    f = defined(hl.Buffer(PIXELS[:1, :4])[hl.i32(x * 0.1), 0]).shader(x, y)
    loads = [node for node in walk(kernel(f, fast_math=True)) if isinstance(node, ir.Load) and node.type.bits == 8]
    assert loads and all(any(getattr(node, "op", "") == "min" for node in walk(load)) for load in loads)


def inner_loops():
    edge, r, f = image(), hl.RDom([(0, hl.Param(hl.Int(32), "n", 5))]), hl.Func("f")
    f[x, y] = hl.sum(hl.i32(edge[2 * x + y + r, y + 1]) * (x - y)) + (x - y) / 3
    return f.shader(x, y)


def producer_in_each_pixel():
    g, f = hl.Func("g"), hl.Func("f")
    g[x, y] = image()[x, 2 * y] + x
    f[x, y] = g[x - 1, y] + g[x + 1, y] + (x + 1) / 3
    g.compute_at(f, x)
    return f.shader(x, y)


def shader_in_a_loop():
    g, f, yo, yi = hl.Func("g"), hl.Func("f"), hl.Var("yo"), hl.Var("yi")
    g[x, y] = image()[x + y, 3 * y]
    f[x, y] = g[x, y - 1] + g[x, y + 1]
    f.split(y, yo, yi, 4, hl.TailStrategy.GuardWithIf).parallel(yo)
    g.compute_at(f, yo).shader(x, y)
    return f


def coefficients_from_a_func():
    steps, f = hl.Func("steps"), hl.Func("f")
    steps[c] = c * c + 2
    f[x, y] = (steps[0] * x + steps[1] * y) % 11
    steps.compute_root()
    return f.shader(x, y)


def update_with_a_predicate():
    f, r = defined(x + 2 * y), hl.RDom([(0, 9)])
    r.where(image()[x + 3, r] > 99)
    f[x, y] += (y - x) * r
    f.shader(y, x).update().shader(x, y)
    return f


def vectorized_pixels():
    return defined(image()[x, y + 2] + y * 3).shader(x, y).vectorize(x, 4, hl.TailStrategy.GuardWithIf)


SCHEDULES = [
    inner_loops,
    producer_in_each_pixel,
    shader_in_a_loop,
    coefficients_from_a_func,
    update_with_a_predicate,
    vectorized_pixels,
]


@pytest.mark.parametrize("script", SCHEDULES)
def test_a_shader_among_other_schedules(script):
    f = script()
    assert f.varying_attributes()
    assert_exact(f)


def test_a_loop_around_the_shader_is_in_scope():
    f = hl.Func("f")
    f[x, y, c] = ((c + 1) * x + y) % 13
    f.shader(x, y)
    assert [vertices[:2, 2].tolist() for vertices in f.vertex_buffers([4, 2, 2])] == [[-1, 3], [-1.5, 6.5]]
    assert_exact(f, [([1, 2, 3], [4, 5, 6])])


def test_a_tuple_with_any_number_of_channels():
    f = hl.Func("f")
    f[x, y, c] = (3 * x + y + c, hl.u8(x - y))
    f.shader(x, y, c)
    assert expressions(f) == ["3*x + y", "x - y"]
    assert_equal(f.realize([9, 5, 7]), f.interpret([9, 5, 7]))


def test_partitioning_leaves_a_shader_alone():
    f = defined(image()[x - 1, y] + image()[x + 1, y]).shader(x, y).always_partition_all()
    assert sum(isinstance(stmt, ir.Store) for stmt in statements(kernel(f))) == 1


@pytest.mark.parametrize("without", ["order", "pixel_order"])
def test_there_are_no_attributes_without_the_analysis(without):
    f = defined((2 * x + y) % 7).shader(x, y)
    assert expressions(f, without=without) == []
    assert_exact(f, without=without)


def between_the_pixel_loops():
    g, f = defined(x + y), hl.Func("outer")
    f[x, y] = g[x, y]
    g.compute_at(f.shader(x, y), y)
    return f


def inside_a_kernel():
    g, f = defined(x + y), hl.Func("outer")
    f[x, y] = g[x, y]
    g.compute_at(f.gpu_blocks(y), y).shader(x, y)
    return f


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (lambda: defined(x).shader(x, x), "different variables"),
        (lambda: defined(x).shader(x, c), "no loop over c"),
        (lambda: defined(x).shader(x, y).split(x, x, c, 4), "is inside the two of a shader"),
        (lambda: defined(x).shader(x, y).serial(x), "pixel loop over y of f"),
        (between_the_pixel_loops, "pixel loop over y of outer"),
        (inside_a_kernel, "a shader is a kernel of its own"),
    ],
)
def test_a_mistake_is_named(script, message):
    with pytest.raises(hl.HalideError, match=message):
        script().lower()


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return lambda name: getattr(importlib.import_module(name), name)


@pytest.mark.parametrize(("name", "count"), [("affine_warp", 2), ("perspective_warp", 3)])
def test_a_warp_agrees_with_the_interpreter(example, name, count):
    f = example(name)(PIXELS)
    assert len(f.varying_attributes(fast_math=True)) == count
    for region in ([0, 0], [70, 45]), ([-5, 20], [33, 1]):
        # A coordinate is off by 2**-19 of about 100 at most, and a pixel differs from the next by up to 255.
        np.testing.assert_allclose(*both(f, *region, fast_math=True), atol=0.1)
        np.testing.assert_allclose(*both(f, *region), atol=0.01)


def test_the_gradient_equals_the_interpreter(example):
    f = example("colour_gradient")(70, 45)
    assert [attribute.method for attribute in f.varying_attributes()] == ["snapped"] * 3
    assert_exact(f, [([0, 0, 0], [70, 45, 3])])


@pytest.mark.parametrize("name", ["affine_warp", "perspective_warp", "colour_gradient"])
def test_an_example_runs_as_a_script(example, name, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert "[2] = " in capsys.readouterr().out and list(tmp_path.glob("*.png"))


@needs_oclgrind
def test_a_simulated_gpu_gets_the_vertex_buffer():
    f = defined((3 * x - y) % 7).bound(x, 0, 35).bound(y, 0, 5).shader(x, y)
    program = f.lower().lowered.program
    name = program.outputs[0].name
    (buffers,), report = simulate([(program, {name: HostBuffer(np.zeros((5, 35), np.int32).T, (0, 0))}, {})])
    assert report == ""
    np.testing.assert_array_equal(buffers[name].array.T, f.interpret([35, 5]))
