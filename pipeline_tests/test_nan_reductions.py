"""A reduction that says what becomes of a NaN keeps that meaning under rfactor and atomic."""

from itertools import product

import numpy as np
import pytest

import rewrite_halide as hl

y, u = hl.vars("y u")
ROWS = np.float32([[1, np.nan, 3, 2], [4, 9, 2, 1], *product([-np.inf, 1, 2, np.inf, np.nan], repeat=4)])

STEPS = {
    "max that keeps NaN": lambda old, v: hl.select((old > v) | hl.is_nan(old), old, v),
    "min that takes NaN": lambda old, v: hl.select((v < old) | (v != v), v, old),
    "max that skips NaN": lambda old, v: hl.select(hl.is_nan(v), old, hl.max(old, v)),
    "min that replaces NaN": lambda old, v: hl.select(hl.is_nan(old) | (v < old), v, old),
    "sometimes": lambda old, v: hl.select((v != 2) & ~hl.is_nan(old), hl.max(old, v), old),
}
SEARCHES = {
    "first NaN": lambda old, v: ~((old >= v) | hl.is_nan(old)),
    "last NaN": lambda old, v: hl.is_nan(v) | (v <= old),
    "first number": lambda old, v: (v > old) | (hl.is_nan(old) & ~hl.is_nan(v)),
    "last number": lambda old, v: (v <= old) | hl.is_nan(old),
}


def reduction(step, start):
    r, f = hl.RDom([(0, 2), (0, 2)]), hl.Func()
    place = r.x + 2 * r.y
    f[y] = start
    f[y] = step(f[y], hl.Buffer(ROWS)[place, y], place)
    return f, r


@pytest.mark.parametrize("start", [-np.inf, 1.0, np.nan])
@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_rfactor(step, start):
    f, r = reduction(lambda old, v, place: step(hl.Expr(old), v), start)
    expected = f.interpret([len(ROWS)])
    f.update().rfactor(r.x, u)
    np.testing.assert_array_equal(f.interpret([len(ROWS)]), expected)


@pytest.mark.parametrize("start", [-np.inf, np.nan])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("wins", SEARCHES.values(), ids=SEARCHES)
def test_rfactor_of_a_search(wins, axis, start):
    f, r = reduction(lambda old, v, place: hl.select(wins(old[0], v), (v, place), tuple(old)), (start, -1))
    expected = f.interpret([len(ROWS)])
    f.update().rfactor(r[axis], u)
    np.testing.assert_array_equal(f.interpret([len(ROWS)]), expected)


def test_on_a_device():
    f, r = reduction(lambda old, v, place: STEPS["max that keeps NaN"](hl.Expr(old), v), -np.inf)
    f.update().rfactor(r.y, u).compute_root().update().parallel(u)
    np.testing.assert_array_equal(f.realize([2]), [np.nan, 9])


def test_a_nan_that_starts_afresh_is_refused():
    f, r = reduction(lambda old, v, place: hl.select((old != old) | (v != v), v, hl.max(old, v)), 0.0)
    with pytest.raises(hl.HalideError, match="associative"):
        f.update().rfactor(r.y, u)
