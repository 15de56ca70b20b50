"""Chains with a boundary condition at each stage slide, keep small rings, and have bounds that grow linearly."""

import numpy as np
import pytest

import rewrite_halide as hl
from property_tests.lowered_statements import Interpreted
from rewrite_halide.ir.traversal import count_nodes

x, y, yo, yi = (hl.Var(name) for name in ("x", "y", "yo", "yi"))
WIDTH = 2


def chain(rows, bounded=hl.BoundaryConditions.repeat_edge, strip=None):
    """A Func for each of `rows`: what it reads of the one before, and the rows to which that one is bounded."""
    funcs = [hl.Func("f0")]
    funcs[0][x, y] = x * 3 + y * y
    for taps, low, extent in rows:
        params = [hl.Param(hl.Int(32), f"{name}{len(funcs)}", n) for name, n in (("low", low), ("extent", extent))]
        last, func = bounded(funcs[-1], [(0, WIDTH), tuple(params)]), hl.Func(f"f{len(funcs)}")
        func[x, y] = sum(last[x, tap] * weight for weight, tap in enumerate(taps, 1)) % 1009
        funcs.append(func)
    out = funcs[-1].split(y, yo, yi, strip or 64, hl.TailStrategy.Predicate)
    for func in funcs[:-1]:
        func.store_at(out, yo).compute_at(out, yi)
    return funcs


def run_and_compare(funcs, height):
    run = Interpreted(funcs[-1], [WIDTH, height])
    np.testing.assert_array_equal(run.outputs[0], funcs[-1].interpret([WIDTH, height]))
    return run


def with_zeros(func, bounds):
    return hl.BoundaryConditions.constant_exterior(func, 0, bounds)


@pytest.mark.parametrize("bounded", [hl.BoundaryConditions.repeat_edge, with_zeros])
def test_each_row_is_computed_once_in_a_ring_of_one_stencil(bounded):
    run = run_and_compare(chain([([y - 1, y, y + 1], 0, 30)] * 5, bounded), 30)
    assert set(run.stores.values()) == {WIDTH * 30}
    assert [run.storage(f"f{number}")[1] for number in range(5)] == [4 + 16, 4 + 16, 8, 8, 4]


def test_stages_may_have_bounds_of_their_own_and_the_output_may_reach_past_them():
    bounds = [(9, 30), (-3, 20), (5, 40), (2, 1), (0, 25), (6, 12)]
    for shift in (0, 3):
        run_and_compare(chain([([y - 2, y + 1], *each) for each in bounds[shift:] + bounds[:shift]], strip=11), 24)


def test_a_chain_slides_down_a_pyramid_and_up_again():
    down, up = [2 * y - 1, 2 * y, 2 * y + 1, 2 * y + 2], [y / 2 - 1, y / 2, y / 2 + 1]
    run = run_and_compare(chain([(down, 0, 40), (down, 0, 20), (up, 0, 10), (up, 0, 20)]), 40)
    assert [run.stores[f"f{number}"] // WIDTH for number in range(5)] == [40, 20, 10, 20, 40]
    assert [run.storage(f"f{number}")[1] for number in range(4)] == [8 + 32, 4 + 16, 4, 4]


def test_the_bounds_of_a_stage_add_one_clamp_whatever_its_taps():
    def nodes(taps):
        return count_nodes(Interpreted(chain([(taps, 0, 2)] * 4)[-1], [1, 1]).body)

    in_the_values = 4 * 2 * 10  # stages, further taps, and the nodes of one
    assert nodes([y - 2, y - 1, y + 1, y + 2]) - nodes([y - 2, y + 2]) <= in_the_values
