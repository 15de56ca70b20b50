"""The interpreter's shortcuts, against plain indexing and against one iteration at a time in Python."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rewrite_halide as hl
from rewrite_halide.interpreter import Overflow
from rewrite_halide.interpreter.indexing import gather, scatter


@st.composite
def grids(draw, unique):
    """Coordinates in [0, 9) for each of three dimensions, each along an axis that others may share."""
    progressions = st.builds(range, st.integers(0, 4), st.integers(5, 9), st.integers(1, 3)).map(list)
    values = st.one_of(progressions, st.lists(st.integers(0, 8), min_size=1, max_size=4, unique=unique))
    axes = draw(st.permutations(range(4)))
    index = [np.reshape(draw(values), [-1] + [1] * axis) for axis in axes[:3]]
    return tuple(index[:2] + index[:1] if draw(st.booleans()) else index)


@given(grids(unique=False))
def test_gather_is_indexing(index):
    array = np.arange(729).reshape(9, 9, 9)
    found = gather(array, index)
    assert np.array_equal(found, array[index])
    assert not np.shares_memory(found, array)


@given(grids(unique=True))
def test_scatter_is_assignment(index):
    found, expected = np.zeros((2, 9, 9, 9), int)
    value = np.arange(1, 1 + expected[index].size).reshape(expected[index].shape)
    expected[index] = value
    scatter(found, index, value)
    assert np.array_equal(found, expected)


PYTHON = SimpleNamespace(min=min, max=max, select=lambda condition, a, b: a if condition else b)

# Each is written for `m`, which is rewrite_halide or plain Python: `f` reads the Func and `d` is the point's datum.
SITES = {
    "one cell": lambda m, f, i, j, d: 2,
    "a row": lambda m, f, i, j, d: i,
    "a diagonal": lambda m, f, i, j, d: i - j,
    "by data": lambda m, f, i, j, d: d % 5,
    "by itself": lambda m, f, i, j, d: f(j) % 4,
}
VALUES = {
    "sum": lambda m, f, at, i, d: f(at) + d,
    "difference": lambda m, f, at, i, d: f(at) - d,
    "reversed difference": lambda m, f, at, i, d: d - f(at),
    "greatest": lambda m, f, at, i, d: m.max(d, f(at)),
    "search": lambda m, f, at, i, d: m.select(d < f(at), d + 1, f(at)),
    "scan": lambda m, f, at, i, d: (f(at - 1) + f(at + 2) + d) % 100,
    "sum of another cell": lambda m, f, at, i, d: f(at) + f(i) % 3,
    "last": lambda m, f, at, i, d: d,
}
PREDICATES = {
    "none": lambda f, i, x, d: i >= 0,
    "of data": lambda f, i, x, d: d % 2 == 0,
    "of the pure variable": lambda f, i, x, d: i != x,
    "of itself": lambda f, i, x, d: f(2) % 3 != 0,
}


@pytest.mark.parametrize(("site", "value"), list(itertools.product(SITES, VALUES)))
def test_updates_run_as_if_in_order(site, value):
    rng = np.random.default_rng(0)
    for predicate, (width, height) in itertools.product(PREDICATES.values(), [(1, 1), (7, 6), (0, 3)]):
        data = rng.integers(-20, 20, (height, width), np.int32)
        expected = [in_python(SITES[site], VALUES[value], predicate, data, x) for x in range(3)]
        assert in_the_interpreter(SITES[site], VALUES[value], predicate, data) == expected


def in_the_interpreter(site, value, predicate, data):
    x, k, r, f = hl.Var("x"), hl.Var("k"), hl.RDom(hl.Buffer(data)), hl.Func("f")
    f[k, x] = k + 2 * x
    datum = hl.Buffer(data)[r.x, r.y]
    r.where(predicate(lambda at: f[at, x], r.x, x, datum))
    at = site(hl, lambda at: f[at, x], r.x, r.y, datum)
    f[at, x] = value(hl, lambda at: f[at, x], at, r.x, datum)
    return np.asarray(f.interpret([4, 3])).tolist()


def in_python(site, value, predicate, data, x):
    cells = {k: k + 2 * x for k in range(-10, 10)}
    for (j, i), datum in np.ndenumerate(data):
        if predicate(cells.get, i, x, int(datum)):
            at = site(PYTHON, cells.get, i, j, int(datum))
            cells[at] = value(PYTHON, cells.get, at, i, int(datum))
    return [cells[k] for k in range(4)]


def reduced(reduction, values):
    r = hl.RDom([(0, len(values))])
    return hl.evaluate(reduction(hl.Buffer(values)[r]))


def test_a_float_sum_rounds_after_each_term():
    values = np.random.default_rng(0).random(1_500_000, np.float32)
    assert reduced(hl.sum, values) == values.cumsum()[-1] != values.sum()


def test_a_sum_that_overflows_on_the_way_is_reported():
    big = 2**31 - 1
    assert reduced(hl.sum, np.array([big, -big, big], np.int32)) == big
    with pytest.raises(Overflow):
        reduced(hl.sum, np.array([big, big, -big], np.int32))


def test_a_search_of_a_million_points_keeps_the_first_best():
    values = np.random.default_rng(0).integers(0, 50_000, 1_000_000).astype(np.float32)
    assert reduced(hl.argmax, values) == (values.argmax(), values.max())


def test_a_search_is_not_faulted_for_values_that_it_never_sees():
    r, f = hl.RDom([(0, 100)]), hl.Func("f")
    f[()] = 2**30
    f[()] = hl.select(r == 10, 0, f[()] * hl.select(r > 10, 4, 1))
    assert f.interpret()[()] == 0


def test_a_func_is_faulted_only_at_the_points_that_are_asked_of_it():
    x, y = hl.vars("x y")
    row = hl.Buffer(np.arange(4, dtype=np.int32), "row")
    sheared = hl.lambda_func(x, y, hl.lambda_func(x, y, row[x - y])[x, y] + 1)
    assert np.asarray(hl.lambda_func(x, y, sheared[x + y, y]).interpret([4, 2])).tolist() == [[1, 2, 3, 4]] * 2
    with pytest.raises(hl.HalideError, match="row is read out of bounds"):
        hl.lambda_func(x, y, sheared[x + y, y]).interpret([5, 2])
