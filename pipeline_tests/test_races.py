"""Which RVars may be parallel or reordered, and what the refusals say."""

import numpy as np
import pytest

import rewrite_halide as hl

LONG = 30_000  # too many points to take one by one
x, y = hl.Var("x"), hl.Var("y")
n = hl.Param(hl.Int(32), "n")
g = hl.ImageParam(hl.UInt(8), 1, "g")


def updated(domain, store, load=None, where=None):
    """Each of the last three is a function of the Func and the RVars."""
    f, r = hl.Func("f"), hl.RDom(domain, "r")
    rvars = [hl.Expr(rvar) for rvar in r]
    sample = store(g, *rvars)
    f[(x, y) if isinstance(sample, tuple) else x] = x
    if where:
        r.where(where(f, *rvars))
    f[store(f, *rvars)] = f[(load or store)(f, *rvars)] * 3 + rvars[0]
    return f, r


SAFE = {
    "affine": ([(0, n)], lambda f, r: 3 * r - n),
    "strided loads": ([(0, n)], lambda f, r: 2 * r, lambda f, r: 4 * r + 1),
    "halves": ([(0, n)], lambda f, r: r, lambda f, r: r + n),
    "remainder": ([(5, LONG)], lambda f, r: r % LONG),
    "rotation": ([(0, LONG)], lambda f, r: (r + n) % LONG),
    "rotation by a Param": ([(0, n)], lambda f, r: (r + 1) % n),
    "multiplier": ([(0, 10_007)], lambda f, r: (r * 3) % 10_007),
    "quotient and remainder": ([(0, n)], lambda f, r: (r / 8, r % 8)),
    "quotient and remainder by a Param": ([(0, LONG)], lambda f, r: (r / hl.max(n, 1), r % hl.max(n, 1))),
    "transposition": ([(0, 80_000)], lambda f, r: r % 8 * 10_000 + r / 8),
    "rows of a Param's width": ([(0, n), (0, LONG)], lambda f, i, j: i + j * n),
    "square": ([(0, n)], lambda f, r: r * r),
    "falling parabola": ([(0, LONG)], lambda f, r: r * r - 2 * LONG * r),
    "triangular numbers": ([(0, n)], lambda f, r: r * (r + 1) / 2),
    "cubic": ([(-100, n)], lambda f, r: r * r * r - 3 * r * r + 4 * r),
    "between squares": ([(1, n)], lambda f, r: r * r, lambda f, r: r * r + 1),
    "parity": ([(0, n)], lambda f, r: r, lambda f, r: r + 1, lambda f, r: r % 2 == 0),
    "parity under a quotient": ([(0, n)], lambda f, r: r / 2, None, lambda f, r: r % 2 == 1),
    "one point": ([(0, n)], lambda f, r: 0, None, lambda f, r: r == 3),
    "triangle": ([(0, n), (0, n)], lambda f, i, j: (i, j), lambda f, i, j: (j, i), lambda f, i, j: i < j),
    "bit reversal": ([(0, 8)], lambda f, r: ((r & 1) << 2) | (r & 2) | (r >> 2)),
    "exchange of neighbours": ([(0, 4096)], lambda f, r: r ^ 1),
    "shift": ([(0, LONG)], lambda f, r: (r << 3) + 1),
    "bit fields": ([(0, n)], lambda f, r: (r >> 2, r & 3)),
    "data within a slot": ([(0, n)], lambda f, r: 256 * r + g[r]),
    "offset that is never stored to": ([(1, n)], lambda f, r: r + hl.clamp(f[0], 0, 9)),
    "own element in the predicate": ([(0, n)], lambda f, r: r, None, lambda f, r: f[r] > 0),
}

RACY = {
    "scan": ([(1, n)], lambda f, r: r, lambda f, r: r - 1),
    "histogram": ([(0, n)], lambda f, r: g[r]),
    "remainder that wraps": ([(0, 1001)], lambda f, r: r % 1000),
    "quotient alone": ([(0, 9)], lambda f, r: r / 2),
    "parabola past its vertex": ([(-1, LONG)], lambda f, r: r * r),
    "rows that overlap": ([(0, 9), (0, 9)], lambda f, i, j: i + j * 8),
    "wrong parity": ([(0, n)], lambda f, r: r, lambda f, r: r + 2, lambda f, r: r % 2 == 0),
    "narrow index": ([(0, 257)], lambda f, r: hl.u8(r)),
    "load in the index": ([(0, 9)], lambda f, r: 2 * r + hl.clamp(f[2 * r + 2], 0, 1)),
    "offset that is stored to": ([(0, 9)], lambda f, r: r + hl.clamp(f[0], 0, 1)),
    "load in the predicate": ([(0, 9)], lambda f, r: r, None, lambda f, r: f[r + 1] > 0),
    "load in a predicate that fails": ([(0, 2)], lambda f, r: r, None, lambda f, r: (f[0] == 1) & (r == 0)),
}


@pytest.mark.parametrize("name", SAFE)
def test_safe(name):
    f, r = updated(*SAFE[name])
    assert hl.can_parallelize_rvar(r.x, f)


@pytest.mark.parametrize("name", RACY)
def test_racy_with_two_iterations_that_show_it(name):
    f, r = updated(*RACY[name])
    assert not hl.can_parallelize_rvar(r.x, f.update())
    with pytest.raises(hl.HalideError, match=r"f.update.0.: .* the iteration \(r.x = .* stores to f\["):
        f.update().parallel(r.x)


def test_a_proof_needs_the_rules(monkeypatch):
    monkeypatch.setenv("REWRITE_HALIDE_WITHOUT", "linear,points")
    f, r = updated([(0, 9)], lambda f, r: 3 * r + 1)
    with pytest.raises(hl.HalideError, match="was not proved"):
        f.update().parallel(r)


@pytest.mark.parametrize("name", ["remainder", "transposition"])
def test_a_safe_update_runs_in_parallel(name):
    f, r = updated(*SAFE[name])
    expected = f.interpret([80_000])
    f.update().parallel(r, 1024)
    np.testing.assert_array_equal(f.realize([80_000]), expected)


def test_a_safe_update_runs_in_lanes():
    f, r = updated([(0, 101)], lambda f, r: r, lambda f, r: r + 1, lambda f, r: r % 2 == 0)
    expected = f.interpret([102])
    f.update().vectorize(r, 8)
    np.testing.assert_array_equal(f.realize([102]), expected)


@pytest.mark.parametrize(
    "schedule",
    [
        lambda stage, r: stage.vectorize(r.y, 4),
        lambda stage, r: stage.gpu_blocks(r.y),
        lambda stage, r: stage.gpu_tile(r.y, hl.RVar("block"), hl.RVar("thread"), 4),
        lambda stage, r: stage.rename(r.y, hl.RVar("s")).parallel(hl.RVar("s")),
        lambda stage, r: stage.fuse(r.x, r.y, hl.RVar("s")).parallel(hl.RVar("s")),
        lambda stage, r: stage.parallel(r.x).fuse(r.x, r.y, hl.RVar("s")),
    ],
)
def test_every_way_to_a_concurrent_loop_is_checked(schedule):
    def column_sums():
        return updated([(0, 8), (1, 8)], lambda f, i, j: (i, j), lambda f, i, j: (i, j - 1))

    f, r = column_sums()
    with pytest.raises(
        hl.HalideError, match=r"\(r.x = 0, r.y = 1\) stores to f\[0, 1\], which \(r.x = 0, r.y = 2\) loads"
    ):
        schedule(f.update(), r)
    f, r = column_sums()
    schedule(f.update().allow_race_conditions(), r)


def test_a_load_in_the_predicate():
    f, r = hl.Func("f"), hl.RDom([(0, 10)])
    f[x] = 1
    r.where(f[0] == 1)
    f[r] = 2
    with pytest.raises(hl.HalideError, match=r"stores to f\[0\], which .* loads"):
        f.update().parallel(r)
    for result in (f.interpret([10]), f.realize([10])):
        assert np.asarray(result).tolist() == [2] + [1] * 9


@pytest.mark.parametrize("offset", [(0, -1), (-1, -1)])
def test_a_reordering_that_keeps_every_dependence(offset):
    f, r = updated([(1, 8), (1, 8)], lambda f, i, j: (i, j), lambda f, i, j: (i + offset[0], j + offset[1]))
    expected = f.interpret([9, 9])
    f.update().reorder(r.y, r.x)
    np.testing.assert_array_equal(f.realize([9, 9]), expected)


def test_a_reordering_that_reverses_a_dependence():
    f, r = updated([(1, 8), (1, 8)], lambda f, i, j: (i, j), lambda f, i, j: (i + 1, j - 1))
    with pytest.raises(hl.HalideError, match=r"could change the result.* stores to f\[2, 1\]"):
        f.update().reorder(r.y, r.x)
    with pytest.raises(hl.HalideError, match="could change the result"):
        f.update().fuse(r.y, r.x, hl.RVar("s"))


def test_a_sum_may_be_reordered_but_a_search_with_ties_may_not():
    total, best, r = hl.Func("total"), hl.Func("best"), hl.RDom([(0, 4), (0, 4)])
    total[()] += r.x * r.y
    total.update().reorder(r.y, r.x)
    assert total.realize()[()] == 36
    best[()] = (0, 0)
    best[()] = hl.select(g[r.x + r.y] > best[()][0], (hl.i32(g[r.x + r.y]), r.x), (best[()][0], best[()][1]))
    with pytest.raises(hl.HalideError, match="could change the result"):
        best.update().reorder(r.y, r.x)
