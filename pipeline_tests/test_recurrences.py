"""Funcs that are computed by a promised step, against the interpreter of their definitions."""

import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.simulator import needs_oclgrind, simulate
from property_tests.lowered_statements import Interpreted
from rewrite_halide.engine import Engine
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.lowering import Target, lower

x, y, xo, xi, yo, yi = map(hl.Var, ["x", "y", "xo", "xi", "yo", "yi"])
Tail = hl.TailStrategy


def picture(width, height, dtype=np.uint8):
    return hl.Buffer(np.random.default_rng(0).integers(0, 256, (height, width)).astype(dtype))


def func(name, value):
    made = hl.Func(name)
    made[x, y] = value
    return made


def window(source, n, along=y, descends=False, name="sums"):
    def at(f, offset):
        return f[x + offset, y] if along is x else f[x, y + offset]

    r, sums = hl.RDom([(0, n)]), func(name, hl.u32(0))
    sums[x, y] += at(source, r.x)
    if descends:
        return sums.promise_step(along, at(sums, 1) + (at(source, 0) - at(source, n)))
    return sums.promise_step(along, at(sums, -1) + (at(source, n - 1) - at(source, -1)))


def scan(source, n, along=x, join=lambda a, b: a + b, descends=False, name="scan"):
    def at(f, place):
        return f[place, y] if along is x else f[x, place]

    r, zero = hl.RDom([(0, n)]), hl.cast(source.type(), 0)
    r.where(along <= r.x if descends else r.x <= along)
    total = func(name, zero)
    total[x, y] = join(total[x, y], at(source, r.x))
    term = hl.select((along >= 0) & (along < n), at(source, hl.clamp(along, 0, n - 1)), zero)
    return total.promise_step(along, join(at(total, along + (1 if descends else -1)), term))


def column_sums(n=5, descends=False, row=y):
    """The picture has just the rows that 11 rows of sums read."""
    wide = func("wide", hl.u32(picture(6, 15)[x, y]) * 3)
    sums = window(wide, n, descends=descends)
    sums.use_step()
    return wide, sums, func("out", sums[x, row] + 1)


def agrees(out, sizes):
    run = Interpreted(out, sizes)
    np.testing.assert_array_equal(run.outputs[0], out.interpret(sizes))
    return run


@pytest.mark.parametrize("descends", [False, True])
@pytest.mark.parametrize("height", [1, 11])
def test_the_definitions_compute_one_slice_and_the_step_the_rest(descends, height):
    _, sums, out = column_sums(descends=descends)
    sums.compute_root().use_step().vectorize(x, 4).unroll(y, 3)
    assert agrees(out, [4, height]).stores["sums"] == 4 * (1 + 5 + height - 1)


@pytest.mark.parametrize("descends", [False, True])
@pytest.mark.parametrize("producer", ["inlined", "sliding", "afresh", "in strips"])
def test_a_run_goes_on_while_its_window_slides(producer, descends):
    wide, sums, out = column_sums(descends=descends, row=10 - y if descends else y)
    out.split(y, yo, yi, 6, Tail.GuardWithIf).parallel(yo)
    sums.store_at(out, yo).compute_at(out, yi)
    if producer != "inlined":
        wide.compute_at(out, yo if producer == "in strips" else yi)
        wide.store_at(out, yi if producer == "afresh" else yo)
    run = agrees(out, [6, 11])
    assert run.stores["sums"] == 6 * (11 + 2 * 5) and run.storage("sums") == [6, 2]
    assert producer != "sliding" or run.stores["wide"] == 6 * (11 + 2 * 4)


@pytest.mark.parametrize("n", [2, 4])
def test_runs_feed_each_other_through_rings_that_keep_the_row_before(n):
    wide = func("wide", hl.u32(picture(3, 19 + 2 * n)[x, y]))
    first = window(wide, n, name="first")
    second = window(first, n, name="second")
    out = func("out", second[x, y] + second[x, y + 1])
    for each in (wide, first, second):
        each.store_root().compute_at(out, y)
    first.use_step(), second.use_step()
    assert agrees(out, [3, 20]).stores["second"] == 3 * (21 + n)


@pytest.mark.parametrize("row", [2 * y, 10 - 2 * y, y / 2, hl.clamp(y - 2, 0, 2)], ids=repr)
def test_a_window_that_jumps_goes_back_or_waits(row):
    wide, sums, out = column_sums(row=row)
    for each in (wide, sums):
        each.store_root().compute_at(out, y)
    agrees(out, [2, 6])


def test_a_producer_between_the_levels_has_only_the_rows_of_one_iteration():
    wide, sums, out = column_sums()
    out.split(x, xo, xi, 2)
    wide.compute_at(out, y)
    sums.store_root().compute_at(out, xo)
    agrees(out, [6, 11])


def test_a_tail_before_the_region_does_not_spoil_a_run():
    wide = func("wide", hl.u32(picture(8, 3)[x, y])).compute_root()
    wide_enough = func("cut", hl.select(x >= 0, wide[x, y], 0))
    r, most = hl.RDom([(0, 2)]), func("most", hl.u32(0))
    most[x, y] += wide_enough[x, y + r.x]
    most.promise_step(y, most[x, y - 1] + (wide_enough[x, y + 1] - wide_enough[x, y - 1])).use_step()
    reader = func("reader", most[x, y]).compute_root().split(y, yo, yi, 8, Tail.ShiftInwards)
    most.compute_at(reader, yo)
    assert agrees(func("out", reader[x, y]), [8, 2]).stores["most"] == 8 * (1 + 2 + 1)


@pytest.mark.parametrize("length", [-1, 0, 1, 5])
def test_a_domain_may_be_empty(length):
    n = hl.Param(hl.Int(32), "n", length)
    wide = func("wide", hl.u32(picture(6, 10 + max(length, 0))[x, y])).compute_root()
    sums, totals = window(wide, n).compute_root(), scan(wide, n, y).compute_root()
    sums.use_step(), totals.use_step()
    agrees(func("out", sums[x, y] + totals[x, y - 2]), [6, 11])


def test_scans_take_vectors_of_terms():
    image, parts = picture(150, 2), []
    for number, (type_, join) in enumerate(
        [(hl.i32, lambda a, b: a + b), (hl.u16, hl.max), (hl.u8, lambda a, b: a ^ b)]
    ):
        total = scan(func(f"term{number}", type_(image[x, y])), 150, join=join, descends=number == 1)
        total.compute_root().use_step()
        parts.append(total[x - 2, y])
    out = func("out", tuple(parts))
    for found, expected in zip(out.realize([155, 2]), out.interpret([155, 2]), strict=True):
        np.testing.assert_array_equal(found, expected)
    assert repr(out.lower().lowered.program.body).count("allocate scan") >= 6


@pytest.mark.parametrize("schedule", ["automatic", "plain"])
def test_no_long_reduction_is_left_quadratic(schedule):
    n, image = hl.Param(hl.Int(32), "n", 1001), hl.ImageParam(hl.UInt(32), 2, "image")
    pixels = np.random.default_rng(0).integers(0, 1 << 32, (1100, 500), np.uint32)
    image.set(hl.Buffer(pixels))
    out = scan(window(image, n), image.width())
    expected = np.cumsum(np.pad(pixels, ((1, 0), (0, 0))), 0, np.uint32)
    expected = np.cumsum(expected[1001:] - expected[:-1001], 1, np.uint32)
    np.testing.assert_array_equal(out.realize([500, 100], schedule=schedule), expected)
    stages = out.lower(schedule=schedule).lowered.tree.root.stages_inside()
    assert sum(stage.is_step for stage in stages) == 2


@needs_oclgrind
def test_a_gpu_gives_each_line_of_a_scan_a_thread():
    out = scan(scan(func("wide", hl.u32(picture(300, 300)[x, y])), 300, name="rows"), 300, y, name="out")
    assembly = out._runner().assembly
    lowered = lower(assembly.pipeline, Engine(), Target(is_gpu=True, group_size=64))
    steps = [stage for stage in lowered.tree.root.stages_inside() if stage.is_step]
    assert [stage.definition.has_gpu_loops for stage in steps] == [True, True] and not lowered.set_aside
    buffers, params = assembly.bind()
    result = HostBuffer(np.zeros((9, 5), np.uint32, "F"), (0, 0))
    (found,), report = simulate([(lowered.program, buffers | {"out": result}, params)])
    assert report == ""
    np.testing.assert_array_equal(found["out"].array.T, np.asarray(picture(300, 300))[:5, :9].cumsum(0).cumsum(1))


def test_a_printed_schedule_takes_the_steps_again(capsys):
    edged = func("edged", hl.u32(hl.BoundaryConditions.repeat_edge(picture(70, 50))[x, y]))
    out = func("out", hl.u8(window(window(edged, 101, name="columns"), 101, x)[x, y] / 101**2))
    names = {"hl": hl, "pipeline": hl.Pipeline(out)}
    out.print_schedule()
    exec(script := capsys.readouterr().out, names)
    assert "columns.use_step()" in script and "sums.use_step()" in script
    padded = np.pad(np.asarray(picture(70, 50)), (0, 100), "edge").astype(int)
    table = np.pad(padded.cumsum(0).cumsum(1), (1, 0))
    expected = table[101:, 101:] - table[:-101, 101:] - table[101:, :-101] + table[:-101, :-101]
    np.testing.assert_array_equal(names["pipeline"].realize([70, 50]), expected // 101**2)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda f, g: f[x, y - 2], "at one point"),
        (lambda f, g: f[x - 1, y - 1], "at one point"),
        (lambda f, g: f[x, y - 1] + f[x, y + 1], "at one point"),
        (lambda f, g: g[x, y], "at one point"),
        (lambda f, g: hl.u8(f[x, y - 1]), "type uint8"),
        (lambda f, g: f[x, y - 1] + g[xo, y], "xo is not one of"),
        (lambda f, g: f[x, y - 1] + func("other", g[x, y])[x, y], "reads other"),
        (lambda f, g: f[x, y - 1] + hl.random_uint(), "random"),
    ],
)
def test_the_form_of_a_step_is_checked(step, message):
    wide, sums, _ = column_sums()
    with pytest.raises(hl.HalideError, match=f"step of Func sums.*{message}"):
        sums.promise_step(y, step(sums, wide))


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda step: step.parallel(y), "cannot be parallel"),
        (lambda step: step.vectorize(y, 4), "cannot be vectorized"),
        (lambda step: step.split(y, yo, yi, 4).reorder(yo, yi), "must keep theirs"),
        (lambda step: step.fuse(x, y, xo), "cannot be fused"),
        (lambda step: step.atomic(), "only its loops"),
    ],
)
def test_a_step_keeps_its_order(schedule, message):
    _, sums, out = column_sums()
    with pytest.raises(hl.HalideError, match=message):
        schedule(sums.compute_root().use_step())
        out.realize([6, 11])


def test_a_promise_ends_the_updates_and_comes_before_its_use():
    sums = window(func("ones", hl.u32(1)), 3)
    with pytest.raises(hl.HalideError, match="step has been promised"):
        sums[x, y] += 1
    with pytest.raises(hl.HalideError, match="no step to use"):
        func("plain", x).use_step()
