"""Specializations, shared loops, clones, aligned and hoisted storage, blended tails and traces, held to Halide."""

import re
from types import SimpleNamespace

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.ir.contents import statements
from rewrite_halide.ir.nodes import For, Load, Op, Realize, Store, Variable
from rewrite_halide.ir.traversal import walk

SIZES = [8, 5]


def diamond(hl, calls="", p=3):
    """`out` reads `f` and `g` over different regions, and both of those read `base`. `g` has an update."""
    s = SimpleNamespace(Tail=hl.TailStrategy, Align=hl.LoopAlignStrategy, hl=hl, p=hl.Param(hl.Int(32), "p"))
    vars(s).update({name: hl.Var(name) for name in ("x", "y", "xo", "yo", "xi", "yi")})
    vars(s).update({name: hl.Func(name) for name in ("base", "f", "g", "out")})
    x, y = s.x, s.y
    s.p.set(p)
    s.base[x, y] = x * 7 + y * y
    s.f[x, y] = s.base[x, y] * 3 + s.base[x + 1, y + 1]
    s.g[x, y] = s.base[x, y - 1] + s.p
    s.g[x, y] = s.g[x, y] * 2 + x
    s.out[x, y] = s.f[x - 1, y] * 5 + hl.select(s.p > 2, s.g[x + 2, y + 2] + 0, s.g[x, y] + 0)
    exec(calls, vars(s))
    return s


ROOTS = "f.compute_root(); g.compute_root(); "
TILES = "[k.tile(x, y, xo, yo, xi, yi, 4, 2, Tail.GuardWithIf) for k in (f, g)]; "
LEGAL = [
    "out.specialize(p > 2).vectorize(x, 4).specialize(p == 3).parallel(y); base.compute_at(out, y)",
    "out.specialize(p == 4).vectorize(x, 16); out.specialize(p < 9).unroll(x, 2); out.specialize_fail('no')",
    "out.specialize(p == 3).split(x, xo, xi, p).vectorize(xi)",
    "g.compute_at(out, y).update().specialize(p * p > 4).vectorize(x, 4)",
    ROOTS + "g.compute_with(f, y)",
    ROOTS + "g.compute_with(f, x, Align.AlignStart); base.compute_at(f, x)",
    ROOTS + "f.compute_with(g.update(), y, Align.AlignEnd)",
    ROOTS + "g.compute_with(f, y); base.store_root().compute_at(f, y); f.vectorize(x, 4)",
    ROOTS + TILES + "g.compute_with(f, xo, [(xo, Align.AlignEnd), (yo, Align.AlignStart)]); base.compute_at(f, yo)",
    ROOTS + "f.vectorize(y, 2); g.vectorize(y, 2); g.compute_with(f, y); f.specialize(p > 0).unroll(x, 2)",
    ROOTS + "f.parallel(y); g.parallel(y).compute_with(f, y); base.in_(g).compute_at(g, x).store_at(g, y)",
    "f.compute_at(out, y).store_root(); g.compute_at(out, y).compute_with(f, x)",
    "f.compute_at(out, x).hoist_storage(out, y); base.compute_at(out, x).hoist_storage_root()",
    "f.compute_at(out, x).store_at(out, y).hoist_storage_root()",
    "f.compute_at(out, y).align_bounds(x, 4, 1).align_extent(y, 3).align_storage(x, p).vectorize(x, 4)",
    "f.store_root().compute_at(out, y).align_bounds(y, 2); base.compute_root().bound_storage(y, 12)",
    "base.clone_in(g).compute_at(g, y); base.compute_at(f, y); " + ROOTS,
    "g.clone_in(out).compute_root().update().unroll(x, 2)",
    "out.vectorize(x, 3, Tail.PredicateStores); f.compute_root().vectorize(x, 3, Tail.PredicateLoads)",
    "g.compute_root().update().vectorize(x, 3, Tail.RoundUpAndBlend).unroll(y, 2, Tail.ShiftInwardsAndBlend)",
    "g.compute_root().update().vectorize(x, 16, Tail.ShiftInwardsAndBlend)",
    "f.compute_root().memoize(); g.compute_root().async_(); out.prefetch(f, y, y, 2, hl.PrefetchBoundStrategy.Clamp)",
    "level = hl.LoopLevel(); f.compute_at(level).vectorize(x, 2); level.set(hl.LoopLevel(out, y))",
]

ILLEGAL = {
    "out.specialize(x > 0)": r"the condition \(x > 0\) depends on x",
    "out.specialize(p)": "takes a condition of type bool",
    "f.specialize(p > 0)": "f is specialized, but is inlined",
    "out.specialize(p == 4); out.specialize_fail('p is %2E$1')": r"no specialization of out applies: p is %2E\$1",
    "out.specialize_fail('a'); out.specialize(p == 4)": "no specialization can follow",
    "out.specialize(p == 3).split(x, xo, xi, 2); f.compute_at(out, xo)": "f cannot be computed at xo of out",
    "out.specialize(p == 3).vectorize(x, 16)": "the output out is too small",
    "g.compute_root().compute_with(f, y)": "g cannot be computed with f: f is inlined",
    "f.compute_root(); g.compute_at(out, y).compute_with(f, y)": "one is computed at y of out, and the other at root",
    ROOTS + "base.compute_root(); f.compute_with(base, y)": "f depends on base",
    ROOTS + "f.parallel(y); g.compute_with(f, x)": r"alike, but are \(for y, for x\) and \(parallel y, for x\)",
    ROOTS + "g.compute_with(f, xo)": "g has no loop over xo",
    ROOTS + "g.compute_with(f, y); f.compute_with(g, y)": "cannot each be computed with the other",
    ROOTS + "g.specialize(p > 0); g.compute_with(f, y)": "since it has specializations",
    "f.hoist_storage_root()": "f is hoisted to root, but is inlined",
    "f.compute_at(out, y).hoist_storage(out, x)": "f cannot be hoisted to x of out",
    "f.compute_at(out, x).store_root().hoist_storage(out, y)": "that is inside where it is stored",
    "f.compute_at(out, x).hoist_storage_root(); out.parallel(y)": "f is hoisted outside the parallel loop over y",
    "f.compute_at(out, y).bound_storage(x, 7)": "storage of x of f is bounded to an extent of 7, but needs 8",
    "f.compute_root().align_bounds(xo, 4)": "xo is not one of its arguments",
    "f.copy_to_host()": "is a copy",
}


@pytest.mark.parametrize("calls", LEGAL)
def test_legal_schedule(calls):
    for p in (3, 1):
        expected = diamond(halide, calls, p).out.realize(SIZES) if p == 3 else diamond(hl, "", p).out.interpret(SIZES)
        np.testing.assert_array_equal(Interpreted(diamond(hl, calls, p).out, SIZES, enlarge=False).outputs[0], expected)


@pytest.mark.parametrize("calls", ILLEGAL)
def test_illegal_schedule(calls):
    with pytest.raises(halide.HalideError):
        diamond(halide, calls).out.realize(halide.Buffer(halide.Int(32), SIZES))
    with pytest.raises(hl.HalideError, match=ILLEGAL[calls]):
        Interpreted(diamond(hl, calls).out, SIZES, enlarge=False)


ON_THE_DEVICE = [
    ROOTS + "f.parallel(y); g.parallel(y).compute_with(f, y); base.compute_at(f, y).align_bounds(x, 4).vectorize(x, 4);"
    "g.update().vectorize(x, 4, Tail.ShiftInwardsAndBlend); out.specialize(hl.sqrt(p) > 1.5).vectorize(x, 4)",
    "f.compute_at(out, x).hoist_storage_root(); g.compute_at(out, y).update().vectorize(x, 4, Tail.RoundUpAndBlend);"
    "out.specialize(out.output_buffer().width() >= 4).unroll(x, 4)",
    ROOTS + "[k.gpu_tile(x, y, xo, yo, xi, yi, 4, 2) for k in (f, g)]; g.compute_with(f, xo);"
    "base.compute_at(f, xo).specialize(p == 3).gpu_lanes(x); out.specialize(p > 2).gpu_tile(x, xo, xi, 4)",
]


@pytest.mark.parametrize("calls", ON_THE_DEVICE)
def test_each_branch_on_the_device(calls):
    s = diamond(hl, calls)
    for p, sizes in ((3, [9, 5]), (1, [9, 5]), (3, [2, 1])):
        s.p.set(p)
        np.testing.assert_array_equal(s.out.realize(sizes), s.out.interpret(sizes))


def test_the_same_condition_gives_the_same_specialization(capsys):
    s = diamond(hl, "out.specialize(p > 0).split(x, xo, xi, 2); out.specialize(p > 0).unroll(xi); out.parallel(y)")
    s.out.print_loop_nest()
    loops = re.findall(r"(for|unrolled|parallel) (\S+?)(?: in .*)?:", capsys.readouterr().err)
    assert [kind for kind, var in loops if var in ("x.xi", "y")] == ["for", "unrolled", "parallel"]


def test_a_condition_gives_constants_and_dense_loads():
    x, scale, flip = hl.Var("x"), hl.Param(hl.Int(32), "scale"), hl.Param(hl.Bool(), "flip")
    image, f = hl.ImageParam(hl.Int(32), 1, "image"), hl.Func("f")
    image.dim(0).set_stride(hl.Expr())
    f[x] = hl.select(flip, -image[x], image[x]) / scale
    f.specialize((image.dim(0).stride() == 2) & (scale == 3) & flip).vectorize(x, 8)
    f.specialize_fail("too general")
    data = np.arange(64, dtype=np.int32)[::2]
    image.set(data), scale.set(3), flip.set(True)
    np.testing.assert_array_equal(f.realize([32]), -data // 3)
    passes = dict(f.lower().passes)
    loops = [part for part in statements(passes["vectorize"]) if isinstance(part, For)]
    assert {"scale", "flip", "image.stride.0"}.isdisjoint(n.name for n in walk(*loops) if isinstance(n, Variable))
    strides = [
        n.index.args[1].value for n in walk(passes["accesses"]) if isinstance(n, Load) and isinstance(n.index, Op)
    ]
    assert strides and set(strides) == {1}
    flip.set(False)
    with pytest.raises(hl.HalideError, match="too general"):
        f.realize([32])


def test_a_branch_needs_only_the_inputs_that_it_reads():
    def script(hl):
        x, use, f = hl.Var("x"), hl.Param(hl.Bool(), "use"), hl.Func("f")
        f[x] = hl.select(use, hl.Buffer(np.zeros(1, np.int32))[x], x)
        f.specialize(use)
        use.set(False)
        return f

    for library in (halide, hl):
        np.testing.assert_array_equal(script(library).realize([6]), np.arange(6))


def test_shared_loops_compute_a_common_producer_once(capsys):
    s = diamond(hl, ROOTS + "g.compute_with(f, y); base.store_root().compute_at(f, y)")
    run = Interpreted(s.out, SIZES)
    assert (run.stores["base"], run.storage("base")[1]) == (11 * 7, 4)
    s.out.print_loop_nest()
    assert "  produce f:\n    produce g:\n" in (nest := capsys.readouterr().err) and nest.count("for fused.y") == 1


def test_outputs_share_loops():
    s = diamond(hl, ROOTS + "g.compute_with(f, y); base.compute_at(f, y)")
    buffers = [hl.Buffer(hl.Int(32), sizes) for sizes in ([4, 6], [7, 3])]
    hl.Pipeline([s.f, s.g]).realize(buffers)
    np.testing.assert_array_equal(buffers[0], s.f.interpret([4, 6]))
    np.testing.assert_array_equal(buffers[1], s.g.interpret([7, 3]))


@pytest.mark.parametrize(
    ("calls", "stores", "storage"),
    [
        ("align_bounds(x, 4)", 12 * 5, [12, 5]),
        ("align_bounds(x, 4, 3)", 8 * 5, [8, 5]),
        ("align_extent(y, 4)", 8 * 8, [8, 8]),
        ("align_storage(x, 5)", 8 * 5, [10, 5]),
        ("bound_storage(y, 9)", 8 * 5, [8, 9]),
    ],
)
def test_what_is_computed_and_stored(calls, stores, storage):
    run = Interpreted(diamond(hl, f"f.compute_root().{calls}").out, SIZES)
    assert (run.stores["f"], run.storage("f")) == (stores, storage)


@pytest.mark.parametrize("tail", ["RoundUpAndBlend", "ShiftInwardsAndBlend"])
def test_a_blend_stores_whole_vectors_and_selects_only_in_the_last(tail):
    f = hl.lambda_func(x := hl.Var("x"), x)
    f[x] *= 3
    f.update().vectorize(x, 8, getattr(hl.TailStrategy, tail))
    stores = [part for part in statements(dict(f.lower().passes)["vectorize"]) if isinstance(part, Store)]
    assert [(s.value.type.lanes, "select" in str(s.value)) for s in stores[1:]] == [(8, False), (8, True)]


def test_hoisted_storage_is_allocated_outside_the_loops_and_reuses_nothing():
    run = Interpreted(diamond(hl, "base.compute_at(out, x).hoist_storage_root()").out, SIZES)
    loops = [part for part in statements(run.body) if isinstance(part, For)]
    assert not any(isinstance(part, Realize) for loop in loops for part in statements(loop))
    assert run.stores["base"] == Interpreted(diamond(hl, "base.compute_at(out, x)").out, SIZES).stores["base"]


@pytest.mark.parametrize(
    ("calls", "places"),
    [
        (
            "f.compute_at(out, y); g.compute_at(out, x); base.compute_at(f, x)",
            "root(), at(out, Var.outermost()), at(out, y)",
        ),
        ("f.compute_at(out, xo)", "root(), at(out, Var.outermost()), at(out, y), at(out, x)"),
        ("f.compute_at(out, x).store_root(); out.parallel(y)", "at(out, y), at(out, x)"),
    ],
)
def test_a_refusal_lists_the_legal_places(calls, places):
    with pytest.raises(hl.HalideError) as refusal:
        Interpreted(diamond(hl, calls).out, SIZES)
    assert re.sub(r"\w+\.(compute|store)_", "", str(refusal.value)).endswith(f"The legal places are: {places}")


def test_unnamed_funcs_are_shown_with_their_lines():
    script = "x = hl.Var('x')\nf, g = hl.Func(), hl.Func()\nf[x] = x\ng[x] = f[x]\n"
    for mistake, lines in (
        ("f.unroll(hl.Var('y'))", {"3"}),
        ("f.compute_at(g, hl.Var('y')); g.realize([2])", {"3", "4"}),
        ("f.compute_root().bound(x, 0, 1); g.realize([2])", {"3"}),
    ):
        with pytest.raises(hl.HalideError) as refusal:
            exec(compile(script + mistake, "mine.py", "exec"), {"hl": hl})
        assert set(re.findall(r"defined at mine\.py:(\d+)", str(refusal.value))) == lines


def test_traces_are_those_of_halide(capfd):
    def trace(hl):
        x, image, f, g = hl.Var("x"), hl.ImageParam(hl.Int(32), 1, "image"), hl.Func("traced"), hl.Func("tracing")
        image.set(hl.Buffer(np.arange(4, dtype=np.int32)))
        f[x] = image[x] * 2
        f[x] += 1
        g[x] = f[x] + f[x + 1]
        f.compute_at(g, x).trace_loads().trace_stores().trace_realizations().add_trace_tag("100%2E")
        g.trace_realizations(), image.trace_loads()
        g.realize([2])
        lines = re.sub(r"\$\d+", "", "".join(capfd.readouterr())).splitlines()
        return [line for line in lines if "func_type_and_dim" not in line]

    assert trace(hl) == trace(halide)


def test_evaluate_on_the_device():
    assert hl.evaluate_may_gpu((hl.i16(-7) / 2, hl.f32(1) / 4)) == (-4, 0.25)
