"""A load from an image at a place that no loop changes is a parameter."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.fuzz.comparisons.passes import Arguments

x, y = hl.Var("x"), hl.Var("y")


def func(name, value, args=x):
    result = hl.Func(name)
    result[args] = value
    return result


def squares():
    return func("h", x * x).compute_root()


def image(name, array):
    parameter = hl.ImageParam(hl.Buffer(array).type(), array.ndim, name)
    parameter.set(array)
    return parameter


def assert_gives(f, expected):
    assert np.asarray(f.realize([len(expected)])).tolist() == expected
    assert np.asarray(f.interpret([len(expected)])).tolist() == expected


def test_it_bounds_a_region_and_is_read_anew_by_each_run():
    period = np.array(5, np.int32)
    f = func("f", squares()[x % image("im", period)[()]])
    for value in (5, 5, 5, 3000, 2):
        period[()] = value
        assert_gives(f, [(i % value) ** 2 for i in range(12)])
    arguments = Arguments(f, [(0, 4)])
    for _, body in f.lower().passes:
        assert arguments.interpret(body)[0].tolist() == [0, 1, 0, 1]


def test_its_place_may_come_from_params_shapes_and_other_loads():
    table = hl.Buffer(np.arange(12, dtype=np.int32).reshape(3, 4)[::-1, ::2]).translated([-1, 10])
    row, im = hl.Param(hl.Int(32), "row", 10), hl.ImageParam(hl.Int(32), 2, "im")
    im.set(table)
    column = image("column", np.array([7, -1], np.int64))
    f = func("f", squares()[x + im[hl.i32(column[column.width() - 1]), row]])
    assert_gives(f, [64, 81])
    row.set(11)
    assert_gives(f, [16, 25])


@pytest.mark.parametrize("is_stored", [False, True])
def test_it_may_reach_a_coordinate_through_a_func(is_stored):
    scale, flip = image("scale", np.array([0, 1.5], np.float32)), image("flip", np.array(True))
    weights = func("weights", scale[x])
    place = func("place", hl.i32(x % 8 * weights[1]) * hl.select(flip[()], -1, 1) + 1)
    if is_stored:
        place.compute_root()
    assert_gives(func("f", squares()[place[x]]), [1, 0, 4, 9])


@pytest.mark.parametrize("schedule", ["automatic", "by hand"])
def test_it_bounds_a_domain_and_what_that_reads(schedule):
    count, data = np.array([4], np.int32), hl.Buffer(np.arange(100, dtype=np.int32))
    n = image("count", count)[0]
    r, f = hl.RDom([(0, n)]), func("f", 0)
    f[x] += data[x + r.x]
    if schedule == "by hand":
        f.update().split(r.x, hl.RVar("ro"), hl.RVar("ri"), n / 2 + 1).atomic().parallel(hl.RVar("ro"))
    for count[0] in (4, 0, 99):
        assert_gives(f, [sum(range(i, i + count[0])) for i in range(2)])
    count[0] = 100
    with pytest.raises(hl.HalideError, match=r"too small: it is read over \[0, 100\]"):
        f.realize([2])


def test_it_narrows_a_domain_in_a_predicate():
    r, f = hl.RDom([(0, 1000)]), func("f", 0)
    r.where(r.x < image("count", np.array(4, np.int32))[()])
    f[x] += hl.Buffer(np.arange(5, dtype=np.int32))[x + r.x]
    assert_gives(f, [6, 10])


def test_it_is_checked_first_and_only_if_its_stage_runs():
    im, steps = image("im", np.array([1, 2], np.int32)), hl.Param(hl.Int(32), "steps", 0)
    r, f = hl.RDom([(0, steps)]), func("f", x)
    f[x] += squares()[r.x + im[2]]
    assert_gives(f, [0, 1])
    steps.set(1)
    split = func("split", x).split(x, x, y, im[-1])
    for refused, place in ((f, 2), (split, -1)):
        with pytest.raises(hl.HalideError, match=rf"input im is too small: it is read over \[{place}, {place}\]"):
            refused.realize([2])


def test_a_value_that_overflows_a_coordinate_is_refused():
    f = func("f", squares()[x + image("im", np.array(2**31 - 2, np.int32))[()]])
    with pytest.raises(hl.HalideError, match="overflow"):
        f.realize([8])


def test_regions_that_rest_on_it_are_inferred_and_enlarged():
    offset, source = image("offset", np.array([0, 7], np.int32)), hl.ImageParam(hl.Int(32), 1, "source")
    unset = hl.ImageParam(hl.Int(32), 1, "unset")
    func("f", source[x + offset[1] + unset[3]]).infer_input_bounds([4])
    regions = [(each.get().dim(0).min(), each.get().dim(0).extent()) for each in (source, unset)]
    assert regions == [(7, 4), (3, 1)]
    g = func("g", x)
    g[offset[1]] = -1
    assert_gives(g, [0, 1])
    assert_gives(g, [0, 1, 2, 3, 4, 5, 6, -1])


def test_a_clamp_around_it_still_gives_a_constant_extent():
    h = func("h", x * x).compute_root().vectorize(x)
    assert_gives(func("f", h[hl.clamp(x * image("step", np.array(3, np.int32))[()], 0, 7)]), [0, 9, 36, 49])
