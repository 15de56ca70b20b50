"""Unrolling makes no copy that a guard rules out."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.ir.nodes import Store
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering import unroll

x, y, yo, yi, inner, middle, outer = hl.vars("x y yo yi inner middle outer")


def unrolled_stores(f):
    return sum(isinstance(node, Store) for node in walk(dict(f.lower().passes)["unroll"]))


def test_the_work_does_not_grow_with_the_dead_copies(monkeypatch):
    asked, bounds, counts = [], unroll.Bounds, {}
    monkeypatch.setattr(unroll, "Bounds", lambda ranges: asked.append(1) or bounds(ranges))
    for factor in (2, 4096):
        f = hl.Func("f")
        f[x, y] = x + 10 * y
        f.split(y, yo, yi, 8, hl.TailStrategy.GuardWithIf).unroll(yi)
        f.split(yi, middle, inner, 8, hl.TailStrategy.RoundUp)
        f.split(middle, outer, middle, factor, hl.TailStrategy.RoundUp)
        assert unrolled_stores(f) == 8
        counts[factor] = len(asked)
        asked.clear()
    assert 0 < counts[4096] < counts[2] + 30
    assert np.array_equal(f.realize([3, 11]), np.arange(3) + 10 * np.arange(11)[:, None])


@pytest.mark.parametrize("holds", [lambda i, j: i == j, lambda i, j: i + 64 * j < 70, lambda i, j: (i > 60) & (j < 2)])
def test_a_predicate_on_two_counters_leaves_only_its_points(holds):
    r, f = hl.RDom([(0, 64), (0, 32)]), hl.Func("f")
    r.where(holds(r.x, r.y))
    f[x] = x
    f[x] += r.x * 3 + r.y + 1
    f.update().unroll(r.x).unroll(r.y)
    terms = [i * 3 + j + 1 for i in range(64) for j in range(32) if holds(i, j)]
    assert unrolled_stores(f) == 1 + len(terms)
    assert np.asarray(f.realize([2])).tolist() == [sum(terms), sum(terms) + 1]
