"""What spares the driver's compiler work changes no result."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.backend.runtime.headers import without_header
from rewrite_halide.engine import Engine
from rewrite_halide.ir.contents import statements
from rewrite_halide.ir.nodes import For, Store
from rewrite_halide.lowering import Target, lower

x, y = hl.Var("x"), hl.Var("y")


def test_the_ends_of_a_long_vector_loop_share_one_body():
    image, out = hl.ImageParam(hl.Int(32), 2, "image"), hl.Func("out")
    edge = hl.BoundaryConditions.repeat_edge(image)
    out[x, y] = edge[x - 5, y] + edge[x, y - 1] * 2 + edge[x + 6, y + 1] * 3
    out.vectorize(x, 4, hl.TailStrategy.GuardWithIf).partition(y, hl.Partition.Never)
    body = dict(out.lower().passes)["partition"]
    assert sum(isinstance(stmt, Store) for stmt in statements(body)) == 2
    for width in (1, 9, 41):  # without a steady state, where the ends meet, and with one
        image.set(hl.Buffer(np.random.default_rng(0).integers(0, 1000, (3, width), np.int32)))
        np.testing.assert_array_equal(out.realize([width + 2, 3]), out.interpret([width + 2, 3]))


@pytest.mark.parametrize(
    ("call", "needs_header"),
    [("own(get_global_id(0))", False), ("as_int(__builtin_fabsf(1))", False), ("sin(1.f)", True), ("WRAPPED(1)", True)],
)
def test_only_a_source_that_calls_the_library_gets_its_header(call, needs_header):
    macro = "#define WRAPPED(a) cos(a)\n" * ("WRAPPED" in call)
    own = "static __attribute__((noinline))\nint own(\n        int a) {\n    return (a);\n}\n"
    source = f"{macro}{own}__kernel void k(__global int *p) {{\n    if (p[0]) p[1] = {call};\n}}\n"
    assert (without_header(source) is None) == needs_header


def test_bounds_that_start_from_a_known_min_are_constants_before_the_egraph_sees_them():
    last = hl.Buffer(np.ones(64, np.int32))
    for number in range(4):
        edge, stage = hl.BoundaryConditions.repeat_edge(last, [(0, 64 >> number)]), hl.Func(f"level{number}")
        stage[x] = edge[2 * x - 1] + edge[2 * x + 1]
        last = stage.compute_root()
    last.output_buffer().dim(0).set_min(0)
    loops = [stmt for stmt in statements(dict(last.lower().passes)["flatten"]) if isinstance(stmt, For)]
    assert [str(loop.min) for loop in loops] == ["0"] * 4


def test_the_cuts_of_a_loop_with_many_cases_stay_out_of_the_egraph():
    """Each of the solver's cases for a mirror under a fused loop is a select, and together they met the row limit."""
    image, fused = hl.ImageParam(hl.Int(32), 2, "image"), hl.Var("fused")
    mirrored, tile, out = hl.BoundaryConditions.mirror_interior(image), hl.Func("tile"), hl.Func("out")
    tile[x, y] = mirrored[x - 1, y - 1]
    out[x, y] = tile[hl.clamp(x - 1, 2, 10), hl.clamp(y, 2, 3)] + tile[hl.clamp(x, 2, 10), hl.clamp(y - 1, 2, 3)]
    tile.compute_at(out, y).store_root().fuse(x, y, fused)
    engine = Engine()
    lower(out._runner().assembly.pipeline, engine, Target())
    assert max(report.nodes for report in engine.reports) < 30_000
