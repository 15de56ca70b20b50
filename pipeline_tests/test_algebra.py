"""The laws turn plain formulas into definitions that take less work, and mean the same."""

from dataclasses import replace
from math import comb

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import run_pipeline
from rewrite_halide.ir.buffers import HostBuffer
from rewrite_halide.rules.language import parse_rules
from rewrite_halide.rules.library import builtin_rules
from rewrite_halide.schedule.algebra import rewritings
from rewrite_halide.schedule.automatic.accumulators import redirected
from rewrite_halide.schedule.plain import Census
from rewrite_halide.schedule.target import Target

x, y = hl.Var("x"), hl.Var("y")
SIDE = 24
_random = np.random.default_rng(17)
ARRAYS = {
    "u8": _random.integers(0, 256, (SIDE, SIDE), np.uint8),
    "other": _random.integers(0, 256, (SIDE, SIDE), np.uint8),
    "f32": _random.random((SIDE, SIDE), np.float32) + 1,
    # Each window's running total fits, but a column's does not.
    "wide": np.tile(np.int32([2**30, -(2**30)]), (2 * SIDE, SIDE)),
    "taps": _random.integers(-9, 9, 9, np.int32),
}
IMAGES = {name: hl.Buffer(array, name=name) for name, array in ARRAYS.items()}
U8, OTHER, F32 = (hl.BoundaryConditions.repeat_edge(IMAGES[name]) for name in ("u8", "other", "f32"))


def defined(value):
    f = hl.Func("f")
    f[x, y] = value
    return f


def window(side=9):
    return hl.RDom([(-(side // 2), side)] * 2)


def around(image, r):
    return image[x + r.x, y + r.y]


def forms(f, fast_math=False, added="", **target):
    pipeline = f._runner().assembly.pipeline
    target = Target(**{"has_long_rows": True, **target})
    engine = Engine([*builtin_rules(), *parse_rules(added)] if added else None, fast_math=fast_math)
    with engine.reading_directly():
        return pipeline, [form for form, _ in rewritings(pipeline, Census(pipeline, target), target, engine)]


def interpreted(pipeline):
    """It raises if anything overflows, or reads outside an image."""
    buffers = {name: HostBuffer(array.T, (0,) * array.ndim) for name, array in ARRAYS.items()}
    out = buffers[pipeline.name] = HostBuffer(np.zeros((7, 5), pipeline.outputs[0].types[0].dtype), (1, 2))
    run_pipeline(pipeline, buffers, {"sigma": 2.0})
    return out.array


def by_one_step(pipeline):
    """Each Func that has a recurrence is its step, from the defined value at its neighbour."""
    functions = []
    for f in pipeline.functions:
        if f.recurrence:
            functions.append(
                replace(redirected(f, f.name, f"{f.name}.direct"), name=f"{f.name}.direct", recurrence=None)
            )
            f = replace(f, stages=(replace(f.stages[0], values=(f.recurrence.step,)),), recurrence=None)
            f = redirected(f, f.name, f"{f.name}.direct")
        functions.append(f)
    return replace(pipeline, functions=tuple(functions))


def box(r):
    return hl.sum(hl.i32(around(U8, r)))


def added_up():
    f, r = hl.Func("f"), window()
    f[x, y] = hl.u16(3)
    f[x, y] -= hl.u16(around(hl.BoundaryConditions.mirror_image(IMAGES["u8"]), r)) * 300
    return f


def weighted():
    r, taps = hl.RDom([(0, 9)] * 2), IMAGES["taps"]
    return defined(hl.sum(taps[r.x] * hl.i32(around(U8, r)) * taps[r.y]))


def gaussian():
    r, sigma, weight = window(), hl.Param(hl.Float(32), "sigma", 2.0), hl.Func("weight")
    weight[x, y] = hl.exp(-(x * x + y * y) / (2 * sigma * sigma))
    return defined(hl.sum(weight[r.x, r.y] * around(F32, r)) / hl.sum(weight[r.x, r.y]))


def parabolic_erosion():
    r = window()
    return defined(hl.minimum(hl.i32(around(U8, r)) + r.x * r.x + r.y * r.y))


def block_matching():
    r, d = window(), hl.RDom([(0, 4)])
    return defined(hl.argmin(d, hl.sum(r, hl.u16(hl.absd(around(U8, r), OTHER[x + r.x + d, y + r.y]))))[0])


def non_local_means():
    r, s = window(7), window(3)
    gap = around(F32, r) - F32[x + s.x + r.x, y + s.y + r.y]
    weight = hl.exp(hl.sum(r, gap * gap) * -0.1)
    return defined(hl.sum(s, weight * around(F32, s)) / hl.sum(s, weight))


def variance():
    r = window()
    gap = hl.i32(around(U8, r)) - box(r) / 81
    return defined(hl.sum(r, gap * gap))


def binomial():
    taps = [(i, j) for i in range(7) for j in range(7)]
    return defined(sum(hl.i32(U8[x + i, y - j]) * (comb(6, i) * comb(6, j) * (j - 3)) for i, j in taps))


def float_stencil(error=0.0):
    g = np.exp(-(np.arange(-3, 4) ** 2) / 5)
    weights = np.outer(g, g + 1) * (1 + error * _random.random((7, 7)))
    return defined(sum(F32[x + i, y + j] * float(weights[i, j]) for i in range(7) for j in range(7)))


def cancelling_columns():
    r = hl.RDom([(0, 8), (0, 9)])
    return defined(hl.sum(around(IMAGES["wide"], r)))


def matrix_chain():
    j, k, first = hl.RDom([(0, SIDE)]), hl.RDom([(0, SIDE)]), hl.Func("first")
    first[x, y] = hl.sum(hl.i32(U8[j, y]) * hl.i32(OTHER[x, j]))
    f = defined(hl.sum(first[k, y] * hl.i32(U8[x, k])))
    return f.set_estimates([(0, 2), (0, 2048)])


def summed_area():
    r = hl.RDom([(0, 2048), (0, 40)])
    r.where(r.x <= x)
    r.where(y > r.y)
    return defined(hl.sum(hl.i32(IMAGES["u8"][r.x, r.y])))


def suffix_sum():
    r = hl.RDom([(0, SIDE)])
    return defined(hl.sum(hl.select(r >= y, F32[x, r], 0)))


def running_maximum():
    r = hl.RDom([(0, SIDE)])
    r.where(x - r.x >= 0)
    return defined(hl.maximum(U8[r, y]))


def masked_sum():
    r = hl.RDom([(0, SIDE)])
    return defined(hl.sum(hl.i32(r < y) * hl.i32(U8[x, r])))


def laplacian_weights():
    r = window()
    return defined(hl.sum(hl.exp(-hl.f32(hl.abs(r.x) + hl.abs(r.y)) / 3) * around(F32, r)))


def narrow_deviations():
    deviation = hl.i32(hl.i16(around(U8, window())) - hl.i16(OTHER[x, y]))
    return defined(hl.sum(deviation * deviation))


def table_of_weights():
    r, table = hl.RDom([(0, 9)] * 2), hl.Func("table")
    table[x] = hl.mux(x, [comb(8, n) for n in range(9)])
    return defined(hl.sum(table[r.x] * table[r.y] * hl.i32(around(U8, r))))


def clipped():
    r = window()
    r.where((x + r.x >= 0) & (y + r.y >= 0))
    return defined(hl.maximum(around(IMAGES["u8"], r)))


# Each with the laws that it must use, and the factor by which its operations must fall.
GAINS = {
    "box": (lambda: defined(box(window())), {"sum_slides"}, 10),
    "added up": (added_up, {"sum_slides"}, 10),
    "weighted": (weighted, {"sum_factor", "regroup_product"}, 4),
    "gaussian": (gaussian, {"sum_factor", "exp_of_losses"}, 4),
    "laplacian weights": (laplacian_weights, {"convert_magnitudes", "exp_of_losses"}, 4),
    "dilation": (lambda: defined(hl.maximum(around(U8, window()))), {"maximum_in_three"}, 6),
    "parabolic erosion": (parabolic_erosion, {"minimum_term"}, 4),
    "block matching": (block_matching, {"sum_slides"}, 10),
    "non-local means": (non_local_means, {"(joined loops)"}, 4),
    "variance": (variance, {"expand_minus", "sum_of_constant"}, 10),
    "narrow deviations": (narrow_deviations, {"widen_difference", "expand_minus"}, 5),
    "table of weights": (table_of_weights, {"sum_factor"}, 3),
    "binomial": (binomial, {"gather_factor"}, 3),
    "float stencil": (float_stencil, {"gather_factor"}, 3),
    "cancelling columns": (cancelling_columns, {"sum_slides"}, 5),
    "matrix chain": (matrix_chain, {"weighted_exchange"}, 5),
    "summed area": (summed_area, {"sum_so_far", "sum_if"}, 1000),
    "suffix sum": (suffix_sum, {"sum_to_come"}, 5),
    "running maximum": (running_maximum, {"maximum_so_far"}, 4),
    "masked sum": (masked_sum, {"mask_selects", "sum_so_far"}, 4),
    "clipped": (clipped, set(), 3),
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.egglog] * (name == "gaussian")) for name in GAINS]
)
def test_a_plain_formula_takes_less_work_and_means_the_same(name):
    make, laws, factor = GAINS[name]
    pipeline, found = forms(make(), fast_math=True)
    best = min(found, key=lambda form: form.operations_after)
    assert laws <= set(best.laws) and best.operations_after * factor < best.operations_before
    expected = interpreted(pipeline)
    for form in found:
        for each in {form.pipeline, by_one_step(form.pipeline)}:
            np.testing.assert_allclose(interpreted(each), expected, rtol=1e-5 * (expected.dtype.kind == "f"))


def least_operations(reduction, side):
    r = hl.RDom([(0, side)])
    return min(form.operations_after for form in forms(defined(reduction(hl.i16(U8[x, y + r]))))[1])


def test_a_long_sum_costs_what_a_short_one_does_and_a_long_maximum_its_logarithm():
    assert least_operations(hl.sum, 243) < 1.25 * least_operations(hl.sum, 27)
    assert least_operations(hl.maximum, 243) < 2 * least_operations(hl.maximum, 27) < 54


@pytest.mark.parametrize(("rows", "is_stored"), [(4, False), (1000, True)])
def test_the_arms_of_a_mux_are_stored_only_if_its_coordinate_is_too_long_to_unroll(rows, is_stored):
    f = defined(hl.mux(y, [hl.sin(F32[x, row]) for row in range(4)]))
    _, found = forms(f, usual=(("f.extent.0", 1000), ("f.extent.1", rows)))
    assert bool(found) == is_stored


def test_floats_keep_their_order_without_fast_math():
    r = window()
    for f in (defined(hl.sum(around(F32, r))), defined(hl.maximum(around(F32, r))), float_stencil(), suffix_sum()):
        assert not forms(f)[1]
    assert not forms(defined(hl.sum(hl.strict_float(around(F32, r)))), fast_math=True)[1]


def test_fast_math_gets_nothing_that_can_cancel_or_overflow():
    r, mean, top = window(), hl.Func("mean"), hl.Func("top")
    mean[x, y], top[x, y] = F32[x, y] + 0.5, F32[x, y] * 100
    assert not any(
        f.recurrence for form in forms(defined(hl.sum(around(F32, r))), True)[1] for f in form.pipeline.functions
    )
    assert not forms(defined(hl.sum((around(F32, r) - mean[x, y]) * (around(F32, r) - mean[x, y]))), True)[1]
    assert not forms(defined(hl.sum(hl.exp(around(F32, r) - top[x, y]))), True)[1]
    assert not forms(defined(sum(F32[x + i, y + j] - F32[x, y] for i in range(7) for j in range(7))), True)[1]
    assert not forms(float_stencil(error=1e-4), True)[1]


def test_a_sum_that_could_overflow_is_not_made_under_a_minimum():
    r, wide = hl.RDom([(0, 9)] * 2), IMAGES["wide"]
    assert not forms(defined(hl.minimum(around(wide, r) + (wide[r.x + 1, 0] + wide[r.y, 1]))))[1]


def test_what_may_fail_is_assumed_only_where_a_run_can_be_refused():
    side = hl.Param(hl.Int(32), "side")
    f = defined(box(hl.RDom([(0, side)] * 2)))
    assert all(form.assumed for form in forms(f)[1]) and forms(f)[1]
    assert not forms(f, has_long_rows=False)[1] and not forms(clipped(), has_long_rows=False)[1]


@pytest.mark.egglog
def test_an_added_law_is_used_unless_it_reads_further():
    r = hl.RDom([(0, 24)])
    f = defined(hl.product(U8[x + r, y]))
    halves = "product(r, m, c0 / 2, f(r)) * product(r, m + c0 / 2, c0 / 2, f(r))"
    assert not forms(f)[1]
    pipeline, (form,) = forms(f, added=f"halves: product(r, m, c0, f(r)) => {halves} if c0 > 0 && c0 % 2 == 0 for u8")
    assert form.laws == ("halves",) and np.array_equal(interpreted(form.pipeline), interpreted(pipeline))
    further = "further: product(r, m, c0, f(r)) => product(r, m + 1, 2, f(r)) * f(m - 1) if c0 == 24 for u8"
    assert not forms(f, added=further)[1]


def test_why_says_that_a_law_cannot_look_into_a_part_that_no_reduction_moves(tmp_path):
    rules = tmp_path / "mine.rules"
    rules.write_text("inside: maximum(r, m, n, f(r) ^ (a + b)) => maximum(r, m, n, f(r) ^ (b + a)) for u8")
    f = defined(hl.maximum(around(U8, window()) ^ (OTHER[x, y] + U8[x, y])))
    assert "only a wildcard can match" in str(f.lower(rules=rules).why("inside"))


def test_laws_that_never_saturate_are_cut_short():
    endless = "peel: sum(r, m, n, f(r)) => sum(r, m, n - 1, f(r)) + f(m + n - 1) if n > 0 for u16"
    r = hl.RDom([(0, 500)])
    assert forms(defined(hl.sum(hl.u16(U8[x, y + r]))), added=endless)[1]


def test_on_the_device_a_radius_may_change_and_be_empty_and_the_input_is_no_larger_than_what_is_read():
    side, image = hl.Param(hl.Int(32), "side"), hl.ImageParam(hl.Int(32), 2, "image")
    f = defined(hl.sum(around(image, hl.RDom([(0, side)] * 2))))
    for width in (8, 12, 0):
        array = np.tile(np.int32([2**30, -(2**30)]), (144 + width - 1, 80))[:, : 144 + width - 1]
        array = array + _random.integers(0, 99, array.shape, np.int32)
        image.set(hl.Buffer(array))
        side.set(width)
        windows = np.lib.stride_tricks.sliding_window_view(array, (width, width))[:144, :144]
        assert np.array_equal(f.realize([144, 144]), windows.sum((2, 3)))
        if width == 8:
            assert "sum_" in f.rewritten().splitlines()[0]


def test_a_gaussian_is_factored_for_a_negative_param_and_again_after_a_run_with_another_sign():
    rate, r = hl.Param(hl.Float(32), "rate"), hl.RDom([(-7, 15)] * 2)
    f = defined(hl.sum(hl.exp(rate * hl.f32(r.x * r.x + r.y * r.y)) * around(F32, r)))
    squares = np.add.outer(*[np.arange(-7, 8) ** 2] * 2)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(ARRAYS["f32"], (7, 127), "edge"), (15, 15))
    for value in (-0.1, 0.02, 0, -0.3):
        rate.set(value)
        expected = (windows * np.exp(value * squares)).sum((2, 3))
        np.testing.assert_allclose(f.realize([144, 144], fast_math=True), expected, rtol=1e-5)
        assert ("exp_of_losses" in f.rewritten(fast_math=True)) == (value < 0)


def test_a_scan_may_run_in_the_output_itself_and_from_any_point():
    t, frames = hl.Var("t"), _random.integers(0, 256, (60, 50, 320), np.uint8)
    r, f = hl.RDom([(0, 60)]), hl.Func("f")
    r.where(r <= t)
    f[x, y, t] = hl.u16(0)
    f[x, y, t] += hl.u16(hl.Buffer(frames)[x, y, r])
    expected = frames.cumsum(0)
    assert np.array_equal(f.realize([320, 50, 60]), expected) and "f.promise_step(t" in f.rewritten()
    part = hl.Buffer(np.zeros((40, 45, 301), np.uint16))
    part.set_min([3, 2, 17])
    f.realize(part)
    assert np.array_equal(part, expected[17:57, 2:47, 3:304])


def test_a_written_schedule_and_the_switch_keep_the_definitions():
    f = defined(hl.maximum(around(IMAGES["u8"], window())))
    assert f.lower().lowered.automatic.rewriting
    assert not f.lower(without="algebra").lowered.automatic.rewriting
    assert "not rewritten" in f.parallel(y).rewritten()
