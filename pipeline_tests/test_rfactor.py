"""Parallel reductions to one cell, on the device, against the serial update and against Halide."""

import halide
import numpy as np
import pytest

import rewrite_halide as hl

DATA = np.random.default_rng(1).integers(-4, 5, (13, 21)).astype(np.int32)  # few values, so that there are ties


def arrays(result):
    return [np.array(buffer) for buffer in (result if isinstance(result, tuple | list) else [result])]


def assert_same(got, expected):
    for ours, theirs in zip(arrays(got), arrays(expected), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def total(hl, f, r, value):
    f[hl.Var("x")] = 5
    f[1] += value


def histogram(hl, f, r, value):
    f[hl.Var("x")] = hl.u8(1)
    f[hl.clamp(value, 0, 3)] += hl.u8(3)


def moments(hl, f, r, value):
    x = hl.Var("x")
    f[x] = (hl.f32(0), 100)
    f[x] = (f[x][0] - hl.f32(value * x), hl.min(f[x][1], value + x))


def first_best(hl, f, r, value):
    x = hl.Var("x")
    f[x] = (x + 2, -1, -1)
    f[x] = hl.select(value > f[x][0], (value, r.x, r.y), (f[x][0], f[x][1], f[x][2]))


def last_best(hl, f, r, value):
    x = hl.Var("x")
    worst = hl.Int(32).min()
    key = hl.select(x == 0, worst, value)
    f[x] = (worst, -1, -1)
    f[x] = hl.select(key >= f[x][0], (key, r.x, r.y), (f[x][0], f[x][1], f[x][2]))


def rolling_hash(hl, f, r, value):
    x = hl.Var("x")
    f[x] = (hl.u32(1), hl.u32(x))
    f[x] = (f[x][0] * 31, f[x][1] * 31 + hl.u32(value))


def last_written(hl, f, r, value):
    f[hl.Var("x")] = -1
    f[hl.clamp(value, 0, 2)] = r.x + 100 * r.y


def by_rows(hl, stage, r):
    u = hl.Var("u")
    stage.rfactor(r.y, u).compute_root().update().parallel(u)


def by_columns(hl, stage, r):
    u = hl.Var("u")
    stage.rfactor([(r.x, u)]).compute_root().update().vectorize(u, 8)


def by_serial_columns(hl, stage, r):
    stage.rfactor(r.x, hl.Var("u")).compute_root()


def by_strips_of_both(hl, stage, r):
    u, fused, outer, inner = hl.Var("u"), hl.RVar("fused"), hl.RVar("outer"), hl.RVar("inner")
    stage.fuse(r.x, r.y, fused).split(fused, outer, inner, 50).rfactor(outer, u).compute_root().update().parallel(u)


def by_lanes_and_rows(hl, stage, r):
    u, v, outer, inner = hl.Var("u"), hl.Var("v"), hl.RVar("outer"), hl.RVar("inner")
    partials = stage.split(r.x, outer, inner, 4).rfactor([(r.y, v), (inner, u)])
    partials.compute_root().update().vectorize(u).parallel(v)


def twice(hl, stage, r):
    u, v, outer, inner = hl.Var("u"), hl.Var("v"), hl.RVar("outer"), hl.RVar("inner")
    rows = stage.rfactor(r.y, u).compute_root()
    rows.update().split(r.x, outer, inner, 8).rfactor(outer, v)


def on_gpu_loops(hl, stage, r):
    u, block, thread = hl.Var("u"), hl.Var("block"), hl.Var("thread")
    stage.rfactor(r.x, u).compute_root().update().gpu_tile(u, block, thread, 8)


def atomically(hl, stage, r):
    stage.atomic().parallel(r.y)


def atomically_in_lanes(hl, stage, r):
    stage.atomic().vectorize(r.x, 4).parallel(r.y)


def atomically_on_gpu_loops(hl, stage, r):
    stage.atomic().gpu_blocks(r.y).gpu_threads(r.x)


def scheduled(hl, update, schedule=None, *, is_masked=False, width=20):
    f, r = hl.Func("f"), hl.RDom([(1, width), (2, 11)])
    if is_masked:
        r.where((r.x + r.y < 17) & (r.y != 5))
    update(hl, f, r, hl.Buffer(DATA)[r.x, r.y])
    if schedule:
        schedule(hl, f.update(), r)
    return f


@pytest.mark.parametrize(
    ("update", "schedule"),
    [
        (total, by_rows),
        (total, by_columns),
        (histogram, by_strips_of_both),
        (total, by_lanes_and_rows),
        (total, atomically_in_lanes),
        (histogram, atomically),
        (moments, atomically),
    ],
)
def test_equals_halide(update, schedule):
    their_schedule = schedule if update in (total, histogram) else None  # it does not recognise the others
    f, expected = scheduled(hl, update, schedule), scheduled(halide, update, their_schedule).realize([4])
    assert_same(f.interpret([4]), expected)
    assert_same(f.realize([4]), expected)


@pytest.mark.parametrize(
    ("update", "schedule"),
    [
        (histogram, on_gpu_loops),
        (histogram, atomically_on_gpu_loops),
        (first_best, by_serial_columns),
        (rolling_hash, by_strips_of_both),
        (last_written, by_rows),
    ],
)
def test_equals_the_serial_update_under_a_predicate(update, schedule):
    expected = scheduled(hl, update, is_masked=True).interpret([4])
    assert_same(scheduled(hl, update, schedule, is_masked=True).realize([4]), expected)


@pytest.mark.parametrize("update", [total, histogram, moments, first_best, last_best, rolling_hash, last_written])
@pytest.mark.parametrize("schedule", [by_rows, by_columns, by_strips_of_both, by_lanes_and_rows, twice])
def test_keeps_the_meaning_or_is_refused(update, schedule):
    if update in (rolling_hash, last_written) and schedule in (by_columns, by_lanes_and_rows):
        with pytest.raises(hl.HalideError, match="not commutative"):
            scheduled(hl, update, schedule)
    else:
        expected = scheduled(hl, update, is_masked=True).interpret([4])
        assert_same(scheduled(hl, update, schedule, is_masked=True).interpret([4]), expected)


@pytest.mark.parametrize("schedule", [by_columns, by_strips_of_both])
def test_an_extent_that_is_known_only_at_run_time(schedule):
    width = hl.Param(hl.Int(32), "width")
    f = scheduled(hl, total, schedule, width=width)
    for value in (20, 7, 1, 0, -3):
        width.set(value)
        assert f.realize([2])[1] == 5 + DATA[2:, 1 : 1 + max(value, 0)].sum()


def test_partial_results_can_be_computed_inside_the_merge():
    f, r, u = hl.Func("f"), hl.RDom([(0, 21), (0, 13)]), hl.Var("u")
    total(hl, f, r, hl.Buffer(DATA)[r.x, r.y])
    partials = f.update().rfactor(r.y, u).compute_at(f, r.y)
    assert (partials.name(), [var.name() for var in partials.args()]) == ("f_intm", ["x", "u"])
    assert f.realize([2])[1] == 5 + DATA.sum()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stage, r, x: stage.rfactor(r.x, x), "x is already in use"),
        (lambda stage, r, x: stage.rfactor(x, hl.Var("u")), "takes RVars, but x is a Var"),
        (lambda stage, r, x: stage.rfactor([(r.x, hl.Var("u")), (r.x, hl.Var("v"))]), "twice"),
        (lambda stage, r, x: stage.rfactor(hl.RVar("other"), hl.Var("u")), "no loop over other"),
        (lambda stage, r, x: stage.rfactor(r.x), "an RVar and a Var"),
        (
            lambda stage, r, x: stage.fuse(r.y, x, hl.RVar("s")).rfactor(r.x, hl.Var("u")),
            "fuses a Var with an RVar",
        ),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(call, message):
    f, r = hl.Func("f"), hl.RDom([(0, 21), (0, 13)])
    moments(hl, f, r, hl.Buffer(DATA)[r.x, r.y])
    expected = f.interpret([3])
    with pytest.raises(hl.HalideError, match=f"f.update.0.: .*{message}"):
        call(f.update(), r, hl.Var("x"))
    assert_same(f.interpret([3]), expected)


def test_an_update_that_is_not_associative():
    def decay(hl, f, r, value):
        f[hl.Var("x")] = 0
        f[0] = f[0] / 2 + value

    with pytest.raises(hl.HalideError, match="needs an associative update"):
        scheduled(hl, decay, by_rows)
    for update in (decay, rolling_hash):
        with pytest.raises(hl.HalideError, match="override_associativity_test"):
            scheduled(hl, update, atomically)


def test_atomic_takes_the_word_of_the_user():
    def capped(hl, f, r, value):
        f[hl.Var("x")] = 0
        f[0] = (f[0] + value) % 1009

    f = scheduled(hl, capped, lambda hl, stage, r: stage.atomic(True).parallel(r.y))
    assert f.realize([1])[0] == DATA[2:, 1:].sum() % 1009
