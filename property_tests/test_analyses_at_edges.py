"""The analyses on every small case of a kind. Random expressions seldom meet a bound exactly."""

from itertools import product

import numpy as np
import pytest

from property_tests.blind_prover import blind
from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.types import I8, I32, U8

pytestmark = pytest.mark.egglog

x, y = map(build.variable, "xy")
GRID = dict(zip("xy", np.mgrid[-13:14, -13:14].reshape(2, -1).astype(np.int32), strict=True))
RANGES = [(-7, -2), (-5, 3), (0, 4), (2, 9)]
COMPARISONS = ("lt", "le", "eq", "ne")


def on_grid(expr):
    return np.resize(evaluate_each(expr, GRID)[0], len(GRID["x"]))


def test_bounds_hold_for_operands_of_every_sign():
    names = ("add", "sub", "mul", "div", "mod", "min", "max", "absd", "shift_right", "bitwise_and")
    pairs = [(build.clamp(x, *a), build.clamp(y, *b)) for a, b in product(RANGES, RANGES)]
    exprs = [build.op(name, *pair) for name in names for pair in pairs]
    exprs += [build.cast(t, build.mul(build.clamp(x, *r), k)) for t in (U8, I8) for r in RANGES for k in (1, 30)]
    bounds = Engine().constant_bounds(exprs)
    for expr, (low, high) in zip(exprs, bounds, strict=True):
        assert (low is None or low <= on_grid(expr).min()) and (high is None or on_grid(expr).max() <= high), expr
    assert sum(None not in each for each in bounds) > 0.8 * len(exprs)


def test_quotients_and_remainders_by_constants_of_either_sign():
    shapes = ("(x*{k} + {j})/{d}", "(x*{k} + {j})%{d}", "(x*{k} + {j})/{d} - (x*{k})/{d}")
    cases = product(shapes, (1, -2, 6), (-7, 0, 6), (-3, 2, 3))
    exprs = [parse_expr(shape.format(k=k, j=j, d=d)) for shape, k, j, d in cases]
    for before, after in zip(exprs, Engine().simplify_all(exprs), strict=True):
        assert (on_grid(before) == on_grid(after)).all(), f"{before} became {after}"


def assert_verdicts_hold(conditions, assume, monkeypatch):
    blind(monkeypatch)
    verdicts = Engine().prove_all(conditions, assume)
    for condition, verdict in zip(conditions, verdicts, strict=True):
        assert verdict is None or (on_grid(condition) == verdict)[on_grid(assume)].all(), f"{condition} if {assume}"
    assert verdicts.count(None) < len(verdicts)


def test_a_remainder_reaches_both_its_ends(monkeypatch):
    rounded = [build.sub(x, build.mul(build.div(build.add(x, j), 4), 4)) for j in (0, 3)]
    conditions = [build.le(each, k) for each in rounded for k in range(-4, 4)]
    assert_verdicts_hold(conditions, build.le(y, 5), monkeypatch)


@pytest.mark.parametrize(("name", "is_negated"), list(product(COMPARISONS[:3], (False, True))))
def test_an_assumption_says_no_more_than_it_does(name, is_negated, monkeypatch):
    assume = build.not_(build.op(name, x, y)) if is_negated else build.op(name, x, y)
    conditions = [build.op(other, x, build.add(y, k)) for other in COMPARISONS for k in (-1, 0, 1)]
    assert_verdicts_hold(conditions, assume, monkeypatch)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_cheaper_sum_is_not_used_if_it_can_overflow(sign):
    """x + y is bounded on one side only."""
    assume = parse_expr(f"x*{sign} >= 0 && y*{sign} >= 0")
    exprs = [parse_expr(text) for text in ("x*z + y*z", "(x - z) + (y - z)*1 + z*2 - z", "min(x + 9, y + 9) - y")]
    at = {"x": np.int32(sign * I32.highest - 9 * sign), "y": np.int32(sign * 2**30)}
    for before, after in zip(exprs, Engine().simplify_all(exprs, assume), strict=True):
        for z in (0, sign * 2**30):
            (wanted, overflowed), (found, overflows) = (evaluate_each(e, at | {"z": z}) for e in (before, after))
            assert overflowed or (found == wanted and not overflows), f"{before} became {after}"
