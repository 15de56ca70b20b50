"""What the fuzzer has found, each shrunk."""

import pytest

import rewrite_halide as hl
from rewrite_halide.engine import Engine, Stop
from rewrite_halide.ir.parser import parse_expr


@pytest.mark.egglog
@pytest.mark.parametrize("assume", ["y >= 1 && y + 0 == 0", "y == 2 && y == 3 && z <= 8"])
def test_bounds_do_not_creep_where_nothing_is_reached(assume):
    engine, exprs = Engine(), [parse_expr("min(y + 0, z*1) + y*3")]
    engine.simplify_all(exprs, parse_expr(assume))
    assert engine.constant_bounds(exprs, parse_expr(assume)) == [(0, 0)]
    assert all(report.stop is not Stop.NODES and report.nodes < 5000 for report in engine.reports)


def test_a_float_tuple_is_computed_whole_before_it_is_stored():
    """Halide gives 24 and 34 with StrictFloat, and these values without."""
    x, r, f = hl.Var("x"), hl.RDom([(1, 2), (1, 2)]), hl.Func("f")
    f[x] = (hl.f64(x), hl.f64(x))
    f[x] = (f[x][1] - hl.f64(r.x), f[x][0] + 10)
    for result in (f.interpret([1]), f.realize([1])):
        assert [buffer[0] for buffer in result] == [16, 18]
