"""print, require and undef: in the interpreter and on a device."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y, xo, xi = hl.vars("x y xo xi")
UNDEF = hl.undef(hl.Int(32))

SCHEDULES = {
    "automatic": lambda f: f,
    "vectors": lambda f: f.split(x, xo, xi, 4, hl.TailStrategy.GuardWithIf).vectorize(xi).parallel(xo),
    "gpu": lambda f: f.gpu_tile(x, xo, xi, 4, hl.TailStrategy.GuardWithIf),
}
each_schedule = pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)


def runs(f):
    return f.interpret, f.realize


def test_print_formats_as_halide_does_and_keeps_text_as_text(capsys):
    f, text = hl.Func(), '%d %2E "*/ \\ $1 é'
    f[x] = hl.print(hl.u8(x), x > 0, x / 4.0, hl.f64(x) + 1234.5, hl.f64(0.5), hl.u64(x) - 1, -1 / hl.f32(x), text)
    for run in runs(f):
        assert np.asarray(run([2])).tolist() == [0, 1]
        assert capsys.readouterr().out.splitlines() == [
            f"0 false 0.000000 1.234500e+03 0.500000 18446744073709551615 -inf {text}",
            f"1 true 0.250000 1.235500e+03 0.500000 0 -1.000000 {text}",
        ]


@each_schedule
def test_each_point_prints_once_whatever_the_rules_make_of_its_value(schedule, capsys):
    g, f = hl.Func(), hl.Func()
    g[x] = hl.print(x, "g")
    lookup = hl.Buffer(np.arange(20, dtype=np.int32))[hl.print_when(x % 3 == 0, x + 1, hl.print(-x, "inner"))]
    f[x] = g[2 * x] * 0 + g[2 * x] - g[2 * x] + lookup
    schedule(f)
    expected = [f"{2 * i} g" for i in range(7)] + [t for i in (0, 3, 6) for t in (f"{-i} inner", f"{i + 1} {-i}")]
    for run in runs(f):
        assert np.asarray(run([7])).tolist() == list(range(1, 8))
        assert sorted(capsys.readouterr().out.splitlines()) == sorted(expected)


def test_a_print_in_an_update_sees_each_step(capsys):
    f, r = hl.Func(), hl.RDom([(0, 4)])
    r.where(hl.print_when(x == 0, r != 2, "at", r))
    f[x] = x
    f[x] = hl.print(f[x] + r, "for", x)
    lines = "true at 0|0 for 0|true at 1|1 for 0|false at 2|true at 3|4 for 0|1 for 1|2 for 1|5 for 1"
    for run in runs(f):
        assert np.asarray(run([2])).tolist() == [4, 5]
        assert capsys.readouterr().out.splitlines() == lines.split("|")


def test_a_stored_func_prints_once_and_still_bounds_a_coordinate(capsys):
    g, f = hl.Func(), hl.Func()
    g[x] = hl.print(x % 3)
    f[x] = hl.Buffer(np.int32([10, 20, 30]))[g[x]] + g[x + 1]
    g.compute_root()
    for run in runs(f):
        assert np.asarray(run([3])).tolist() == [11, 22, 30]
        assert capsys.readouterr().out == "0\n1\n2\n0\n"


@each_schedule
def test_require_fails_only_at_a_point_that_is_read(schedule):
    limit, g, f = hl.Param(hl.Int(32), "limit"), hl.Func(), hl.Func()
    g[x] = hl.require((x % 2 == 0) & (x < limit), x, "is too much for", limit, x / 8.0)
    f[x] = g[2 * x] + g[2 * x + 2]
    schedule(f)
    for run in runs(f):
        limit.set(19)
        assert np.asarray(run([9])).tolist() == [4 * i + 2 for i in range(9)]
        limit.set(18)
        with pytest.raises(hl.HalideError, match=r"Requirement Failed: \(.*limit.*\) 18 is too much for 18 2.250000$"):
            run([9])


def test_require_in_a_reduction_is_evaluated_only_inside_its_domain():
    size, r, f = hl.Param(hl.Int(32)), hl.RDom([(0, 9)]), hl.Func()
    r.where(r < size)
    total = hl.Func()
    total[x] = hl.sum(hl.require((r < 3) & (x % 2 == 0), r + x))
    f[x] = total[2 * x]
    for run in runs(f):
        size.set(3)
        assert np.asarray(run([5])).tolist() == [3, 9, 15, 21, 27]
        size.set(4)
        with pytest.raises(hl.HalideError, match="Requirement Failed"):
            run([5])


def test_require_of_data_at_one_point():
    data, f = np.float32([2]), hl.Func()
    value = hl.Buffer(data)[hl.Expr(0)]
    f[()] = hl.require(value > 0, value)
    assert f.realize()[()] == 2
    data[0] = -1.5
    with pytest.raises(hl.HalideError, match=r"-1\.500000"):
        f.realize()


@each_schedule
def test_an_output_keeps_what_it_held_where_it_is_undefined(schedule):
    g, f = hl.Func(), hl.Func()
    g[x] = hl.select(x % 3 == 0, UNDEF, x < 7, x, UNDEF)
    f[x] = g[x] * 2, UNDEF, hl.select(x % 3 == 0, -1, g[x])
    f[x][1] += x
    schedule(f)
    for run in runs(f):
        held = [np.full(9, 100, np.int32) for _ in range(3)]
        run(held)
        assert held[0].tolist() == [100, 2, 4, 100, 8, 10, 100, 100, 100]
        assert held[1].tolist() == list(range(100, 109))
        assert held[2].tolist() == [-1, 1, 2, -1, 4, 5, -1, 100, 100]
        for _ in range(3):  # a repeated run takes a shorter way
            dirty = [np.full(9, 77, np.int32) for _ in range(8)]
            del dirty
            assert np.asarray(run([9])[1]).tolist() == list(range(9))


def test_updates_alone_change_a_buffer_in_place():
    f, r = hl.Func(), hl.RDom([(1, 5)])
    f[x] = UNDEF
    f[r] += f[r - 1]
    f[x] = hl.select(f[x] > 3, f[x] * 10, UNDEF)
    for run in runs(f):
        held = np.ones(8, np.int32)
        run(hl.Buffer(held))
        assert held.tolist() == [1, 2, 3, 40, 50, 60, 1, 1]


def test_a_producer_holds_zero_where_it_is_undefined():
    g, f, r = hl.Func(), hl.Func(), hl.RDom([(0, 6)])
    g[x] = UNDEF
    g[hl.select(r % 2 == 0, r, UNDEF)] = hl.require(r % 2 == 0, r + 1)
    f[x] = g[x]
    for run in runs(f):
        assert np.asarray(run([7])).tolist() == [1, 0, 3, 0, 5, 0, 0]


def test_one_element_of_a_tuple_is_updated_alone():
    f, r = hl.Func(), hl.RDom([(1, 3)])
    f[x] = x, 0.5
    f[r][0] = f[r - 1][0] * 2 + 1
    f[x][1] += f[x][0]
    assert isinstance(f[x][1], hl.FuncTupleElementRef) and f[x][1].index() == 1
    assert [np.asarray(part).tolist() for part in f.interpret([5])] == [[0, 1, 3, 7, 4], [0.5, 1.5, 3.5, 7.5, 4.5]]


def test_a_dropped_store_does_not_undo_another_lanes():
    f, r = hl.Func(), hl.RDom([(0, 8)])
    f[x] = 0
    f[r / 2] = hl.select(r % 2 == 0, r + 1, UNDEF)
    f.update().allow_race_conditions().vectorize(r, 8)
    assert np.asarray(f.realize([4])).tolist() == [1, 3, 5, 7]


def test_rfactor_leaves_an_undefined_element_alone():
    f, r = hl.Func(), hl.RDom([(0, 4), (0, 3)])
    f[()] = 0, 7
    f[()] = f[()][0] + r.x + r.y, UNDEF
    f.update().rfactor(r.y, y)
    assert [part[()] for part in f.interpret()] == [30, 7]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: hl.print(),
        lambda: hl.print("text", x),
        lambda: hl.require(x, x),
        lambda: hl.print(x, None),
        lambda: hl.RDom([(0, hl.print(3))]),
    ],
)
def test_mistakes(mistake):
    with pytest.raises(hl.HalideError):
        mistake()
