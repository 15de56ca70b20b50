"""What the fuzzer has found, each shrunk."""

import pytest

from rewrite_halide.engine import Engine, Stop
from rewrite_halide.ir.parser import parse_expr


@pytest.mark.egglog
@pytest.mark.parametrize("assume", ["y >= 1 && y + 0 == 0", "y == 2 && y == 3 && z <= 8"])
def test_bounds_do_not_creep_where_nothing_is_reached(assume):
    engine, exprs = Engine(), [parse_expr("min(y + 0, z*1) + y*3")]
    engine.simplify_all(exprs, parse_expr(assume))
    assert engine.constant_bounds(exprs, parse_expr(assume)) == [(0, 0)]
    assert all(report.stop is not Stop.NODES and report.nodes < 5000 for report in engine.reports)
