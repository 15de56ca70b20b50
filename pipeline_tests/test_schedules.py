"""Each scheduling call keeps the result, and is accepted or refused as in real Halide."""

from types import SimpleNamespace

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_as_in_halide
from property_tests.lowered_statements import Interpreted

pytestmark = pytest.mark.any_driver

TAILS = ["RoundUp", "GuardWithIf", "Predicate", "ShiftInwards", "Auto"]


def stencils(hl):
    """The chain f, g, h, and `total`, which reads g in its pure stage and f in its update."""
    s = SimpleNamespace(Tail=hl.TailStrategy, r=hl.RDom([(0, 3)], "r"), p=hl.Param(hl.Int(32), "p"))
    vars(s).update({name: hl.Var(name) for name in ("x", "y", "xo", "yo", "xi", "yi", "t")})
    vars(s).update({name: hl.Func(name) for name in ("f", "g", "h", "total")})
    x, y = s.x, s.y
    s.p.set(3)
    s.f[x, y] = x * 7 + y * y
    s.g[x, y] = s.f[x, y] * 3 + s.f[x + 1, y + 1]
    s.h[x, y] = s.g[x - 1, y] * 5 + s.g[x, y + 1]
    s.total[x, y] = s.g[x, y]
    s.total[x, y] = s.total[x, y] * 2 + s.f[x + s.r.x, y]
    return s


def scheduled(hl, calls):
    s = stencils(hl)
    exec(calls, vars(s))
    return s.total if "total" in calls else s.h


LEGAL = [
    "g.compute_root(); f.compute_root()",
    "g.compute_at(h, y); f.compute_at(g, x)",
    "g.compute_at(h, x).store_at(h, y); f.compute_at(h, y)",
    "h.tile(x, y, xo, yo, xi, yi, 4, 2).fuse(xo, yo, t).parallel(t); g.compute_at(h, t).vectorize(x, 2)",
    "h.reorder(y, x).unroll(y, 2); g.compute_at(h, x).reorder_storage(y, x)",
    "h.fuse(y, x, t).split(t, xo, xi, 5, Tail.GuardWithIf); g.compute_at(h, xo)",
    "h.split(x, xo, xi, p); g.compute_at(h, xo)",
    "h.split(x, xo, xi, 4).split(xo, xo, t, 4).split(xi, xi, yi, 3, Tail.GuardWithIf)",
    "h.split(x, xo, xi, 3, Tail.GuardWithIf); g.compute_at(h, xo).unroll(x)",
    "h.split(x, xo, xi, 4).vectorize(xi); g.compute_at(h, xi)",
    "h.bound(x, 0, 8).unroll(x); g.compute_root().bound(y, -2, 12)",
    "g.compute_at(h, x).bound_extent(y, 4).unroll(y)",
    "g.compute_root().fold_storage(y, 2)",
    "h.compute_at(g, x)",
    "f.compute_at(total, x); total.update().unroll(r.x).vectorize(x, 4)",
    "f.compute_root(); total.update().reorder(x, r.x, y).parallel(y)",
]

ILLEGAL = {
    "f.vectorize(x, 4)": "of f cannot be vectorized: f is inlined",
    "f.store_root()": "f is stored at root, but is inlined",
    "f.compute_at(g, x)": "f cannot be computed at x of g: g is inlined",
    "g.compute_at(g, x)": "g cannot be computed at x of g",
    "h.split(x, xo, xi, 4); g.compute_at(h, x)": "g cannot be computed at x of h: h has no such loop",
    "f.compute_at(h, x); g.compute_at(h, y)": "f cannot be computed at x of h: g uses it outside that loop",
    "f.compute_at(total, r.x)": r"f cannot be computed at r\$x of total: total uses it outside",
    "g.compute_at(h, y).store_at(h, x)": "g cannot be stored at x of h",
    "g.compute_at(h, y).store_root(); h.parallel(y)": "g is stored outside the parallel loop over y of h",
    "h.vectorize(x)": "cannot vectorize x of h",
    "h.split(x, xo, xi, p).unroll(xi)": "cannot unroll xi of h",
    "h.split(x, xo, xi, p - 3)": "cannot split x of h by 0",
    "h.split(x, xo, xi, 16)": r"the output h is too small.*\[-8, 7\] x \[0, 4\].*\[0, 7\] x \[0, 4\]",
    "total.update().split(x, xo, xi, 3)": r"the output total is too small.*\[0, 8\]",
    "total.update().split(x, xo, xi, 4).split(xi, xi, t, 3, Tail.RoundUp)": "cannot split xi of total",
    "g.compute_root().bound(x, 0, 8)": r"x of g is bounded to \[0, 7\], but is needed over \[-1, 7\]",
    "g.store_root().compute_at(h, y).fold_storage(y, 1)": "y of g is folded to an extent of 1, but needs 2",
}


@pytest.mark.parametrize("calls", LEGAL)
def test_legal_schedule(calls):
    expected = scheduled(halide, calls).realize([8, 5])
    np.testing.assert_array_equal(Interpreted(scheduled(hl, calls), [8, 5], enlarge=False).outputs[0], expected)


@pytest.mark.parametrize("calls", ILLEGAL)
def test_illegal_schedule(calls):
    with pytest.raises(halide.HalideError):
        scheduled(halide, calls).realize(halide.Buffer(halide.Int(32), [8, 5]))
    with pytest.raises(hl.HalideError, match=ILLEGAL[calls]):
        Interpreted(scheduled(hl, calls), [8, 5], enlarge=False)


@pytest.mark.parametrize("tail", TAILS)
def test_tail_on_the_device_at_every_size(tail):
    update = "Auto" if tail == "ShiftInwards" else tail
    total = scheduled(
        hl,
        f"g.compute_at(total, y).vectorize(x, 4, Tail.{tail}); total.vectorize(x, 4, Tail.{tail});"
        f"total.update().vectorize(x, 4, Tail.{update})",
    )
    for sizes in ([0, 2], [3, 0], [1, 1], [3, 2], [4, 1], [9, 3]):
        np.testing.assert_array_equal(total.realize(sizes), total.interpret(sizes))


@pytest.mark.parametrize(("tail", "stores"), list(zip(TAILS, [12, 10, 10, 12, 12], strict=True)))
def test_points_that_a_tail_computes(tail, stores):
    h = scheduled(hl, f"g.compute_root().split(x, xo, xi, 4, Tail.{tail})")
    assert Interpreted(h, [9, 1]).stores["g"] == stores * 2


def test_tuple_with_an_update_inside_tiles():
    def script(hl):
        s = stencils(hl)
        pair, out = hl.Func("pair"), hl.Func("out")
        pair[s.x, s.y] = (s.f[s.x, s.y], hl.u8(s.x))
        pair[s.x, s.y] = (pair[s.x, s.y][1] + s.r.x, hl.u8(pair[s.x, s.y][0]))
        out[s.x, s.y] = (pair[s.x + 1, s.y][1], pair[s.x, s.y - 1][0])
        out.tile(s.x, s.y, s.xo, s.yo, s.xi, s.yi, 4, 2)
        pair.compute_at(out, s.xo)
        return out, [7, 3]

    assert_as_in_halide(script)


@pytest.mark.parametrize("extent", [-2, 0, 1])
def test_empty_domain_reads_nothing(extent):
    s = stencils(hl)
    pixels, r = hl.Buffer(np.array([5], np.int32)), hl.RDom([(0, s.p)])
    doubled, out = hl.Func("doubled"), hl.Func("out")
    doubled[s.x] = pixels[s.x] * 2
    out[s.x] = s.x
    out[s.x] += doubled[r.x]
    doubled.compute_root()
    s.p.set(extent)
    run = Interpreted(out, [2])
    assert run.stores["doubled"] == max(extent, 0)
    assert run.outputs[0].tolist() == ([10, 11] if extent == 1 else [0, 1])


def masked_sum(limit):
    """It reads the third pixel of an image that has one, wherever `r < limit`."""
    x, r, out = hl.Var("x"), hl.RDom([(0, 4)]), hl.Func("out")
    r.where(r.x < limit)
    out[x] = x
    out[x] += hl.Buffer(np.array([5], np.int32), name="pixels")[hl.i32(2)] * r.x
    return out, x


@pytest.mark.parametrize("is_scheduled", [False, True])
def test_a_domain_that_where_narrows_to_nothing_reads_nothing(is_scheduled):
    limit = hl.Param(hl.Int(32), "limit")
    out, x = masked_sum(limit)
    if is_scheduled:
        out.update().vectorize(x, 4)
    for value in (0, -(2**31)):
        limit.set(value)
        assert np.asarray(out.realize([8])).tolist() == list(range(8))
    limit.set(1)
    with pytest.raises(hl.HalideError, match="pixels is too small"):
        out.realize([8])


def test_a_limit_that_is_loaded_from_outside_its_image_is_refused():
    out, _ = masked_sum(hl.Buffer(np.array([3], np.int32), name="limits")[hl.i32(1)])
    with pytest.raises(hl.HalideError, match="limits is too small"):
        out.realize([8])


def test_loop_nest_is_printed_as_in_halide(capfd):
    calls = (
        "h.tile(x, y, xo, yo, xi, yi, 4, 2).fuse(xo, yo, t).parallel(t).vectorize(xi);"
        "g.compute_at(h, t).unroll(y); f.compute_root()"
    )
    scheduled(hl, calls).print_loop_nest()
    ours = capfd.readouterr().err
    scheduled(halide, calls).print_loop_nest()
    assert ours.strip() == "".join(capfd.readouterr()).strip()


def test_stores_are_traced_in_order(capfd):
    x, f, g = hl.Var("x"), hl.Func("f"), hl.Func("g")
    f[x] = x * x
    g[x] = f[x] + f[x + 1]
    f.store_root().compute_at(g, x).trace_stores()
    g.trace_stores().realize([2])
    assert capfd.readouterr().out.splitlines() == [
        "Begin pipeline g.0()",
        *("Store f.0(0) = 0", "Store f.0(1) = 1", "Store g.0(0) = 1", "Store f.0(2) = 4", "Store g.0(1) = 5"),
        "End pipeline g.0()",
    ]
