"""Sliding windows, shown by counting stores, and folded storage, shown by what is allocated."""

from itertools import pairwise

import halide
import numpy as np
import pytest

import rewrite_halide as hl
from pipeline_tests.peers import assert_as_in_halide
from property_tests.lowered_statements import Interpreted

pytestmark = pytest.mark.any_driver

WIDTH, HEIGHT = 5, 8


def chain(hl, taps, schedule, stages=2):
    """Funcs f0, f1, ..., each of which reads the one before at the points `taps`."""
    names = {name: hl.Var(name) for name in ("x", "y", "yo", "yi")} | {"hl": hl, "Tail": hl.TailStrategy}
    x, y, funcs = names["x"], names["y"], [hl.Func(f"f{index}") for index in range(stages)]
    funcs[0][x, y] = x * 3 + y * y
    for before, func in pairwise(funcs):
        func[x, y] = sum(before[point] * weight for weight, point in enumerate(eval(taps, names), 1))
    exec(schedule, names | {f"f{index}": func for index, func in enumerate(funcs)} | {"out": funcs[-1]})
    return funcs


ROWS = "[(x, y - 1), (x, y), (x, y + 1)]"
SQUARE = "[(x - 1, y - 1), (x + 1, y + 1)]"
BY_ROW = "f0.store_root().compute_at(out, y)"
IN_STRIPS = "out.split(y, yo, yi, {}).parallel(yo); f0.store_at(out, yo).compute_at(out, yi)"
BOTH = "for f in (f0, f1): f.store_root().compute_at(out, y)"

# The stores to f0, and the extents of its storage.
CASES = {
    "no reuse": (ROWS, "f0.compute_at(out, y)", 2, 5 * 3 * 8, [5, 3]),
    "rows": (ROWS, BY_ROW, 2, 5 * 10, [5, 4]),
    "a fold as asked": (ROWS, f"{BY_ROW}.fold_storage(y, 3)", 2, 5 * 10, [5, 3]),
    "backwards": ("[(x, -y), (x, 1 - y)]", BY_ROW, 2, 5 * 9, [5, 2]),
    "downsampling": ("[(x, 2 * y), (x, 2 * y + 2)]", BY_ROW, 2, 5 * 17, [5, 4]),
    "upsampling": ("[(x, y / 2), (x, y / 2 + 1)]", BY_ROW, 2, 5 * 5, [5, 2]),
    "two dimensions": (SQUARE, "f0.store_root().compute_at(out, x)", 2, 7 * 10, [7, 4]),
    "strips": (ROWS, IN_STRIPS.format("4"), 2, 5 * 6 * 2, [5, 4]),
    "guarded strips": (ROWS, IN_STRIPS.format("3, Tail.GuardWithIf"), 2, 5 * (5 + 5 + 4), [5, 4]),
    "a chain": (ROWS, BOTH, 3, 5 * 12, [5, 4]),
    "a chain, folded as asked": (ROWS, f"{BOTH}.fold_storage(y, 3)", 3, 5 * 12, [5, 3]),
    "standing still": ("[(x, 0), (x, 2)]", BY_ROW, 2, 5 * 3, [5, 3]),
    "no direction": ("[(x, (y - 3) * (y - 3)), (x, (y - 3) * (y - 3) + 1)]", BY_ROW, 2, 5 * 2 * 8, [5, 2]),
}


@pytest.mark.parametrize("case", CASES)
def test_stores_and_storage(case, capfd):
    taps, schedule, stages, stores, storage = CASES[case]
    run = Interpreted(chain(hl, taps, schedule, stages)[-1], [WIDTH, HEIGHT])
    assert (run.stores["f0"], run.storage("f0")) == (stores, storage)
    peer = chain(halide, taps, schedule.replace(".parallel(yo)", ""), stages)
    peer[0].trace_stores()
    np.testing.assert_array_equal(run.outputs[0], peer[-1].realize([WIDTH, HEIGHT]))
    assert stores <= "".join(capfd.readouterr()).count("Store f0")


def test_a_long_chain_keeps_one_window_of_each_stage():
    funcs = chain(hl, ROWS, "", stages=7)
    for func in funcs[:-1]:
        func.store_root().compute_at(funcs[-1], hl.Var("y"))
    run = Interpreted(funcs[-1], [2, 3])
    assert [run.storage(func.name()) for func in funcs[:-1]] == [[2, 4]] * 6
    np.testing.assert_array_equal(run.outputs[0], funcs[-1].interpret([2, 3]))


@pytest.mark.parametrize("mirrored", [None, 3])
def test_a_window_slides_under_many_boundary_conditions(mirrored):
    """Behind a mirror, the windows move the other way, and must not be taken to rise."""
    x, y, last = hl.Var("x"), hl.Var("y"), hl.Param(hl.Int(32), "last")
    last.set(19)
    funcs = [hl.Func(f"f{index}") for index in range(8)]
    funcs[0][x, y] = x * 3 + y * y
    for index, (before, func) in enumerate(pairwise(funcs)):
        row = last - y if index == mirrored else y
        func[x, y] = before[x, hl.clamp(row - 1, 0, last)] + before[x, hl.clamp(row + 1, 0, last)] * 2
        before.store_root().compute_at(funcs[-1], y)
    run = Interpreted(funcs[-1], [2, 20])
    np.testing.assert_array_equal(run.outputs[0], funcs[-1].interpret([2, 20]))
    sliding = funcs if mirrored is None else funcs[mirrored + 1 :]
    assert {run.stores[func.name()] for func in sliding} == {2 * 20}


def test_a_tail_does_not_spoil_rows_that_are_kept():
    """Rounding x up would compute f1 from parts of f0 that do not exist, over columns that the next row reuses."""
    schedule = "f1.store_root().compute_at(out, x).split(x, x, yi, 4, Tail.RoundUp); f0.compute_at(out, x)"
    out = chain(hl, "[(x % 2 - x, y), (x % 2 - x, y + 1)]", schedule, 3)[-1]
    run = Interpreted(out, [WIDTH, 3])
    assert run.storage("f1")[1] == 2
    np.testing.assert_array_equal(run.outputs[0], out.interpret([WIDTH, 3]))


def test_a_chain_in_vectorized_strips_on_the_device():
    schedule = (
        "out.split(y, yo, yi, 4, Tail.GuardWithIf).parallel(yo).vectorize(x, 4)\n"
        "for f in (f0, f1): f.store_at(out, yo).compute_at(out, yi).vectorize(x, 4)"
    )
    assert_as_in_halide(lambda hl: (chain(hl, SQUARE, schedule, 3)[-1], [13, 11]))
