"""The two readers of `bounds` lines, egglog and the direct matcher, against each other and the interpreter."""

import random
from itertools import product

import numpy as np
import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.engine.direct.bounds import Bounds
from rewrite_halide.engine.direct.intervals import Interval, end_type
from rewrite_halide.interpreter import evaluate_each
from rewrite_halide.ir import build
from rewrite_halide.ir.nodes import Call, Const
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.traversal import substitute
from rewrite_halide.ir.types import F32, I8, I32, I64, U8, U16, U32, U64

pytestmark = pytest.mark.egglog

SHAPES = [
    *(f"x {symbol} y" for symbol in ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>")),
    *(f"x {symbol} {constant}" for symbol in ("*", "/", "%", "&", "|", "^", "<<", ">>") for constant in (3, 4)),
    *("min(x, y)", "max(x, y)", "abs(x)", "absd(x, y)", "~x", "popcount(x)", "u8(x)", "i16(x)", "i64(x)"),
]


def some_range(chance, type_):
    """Of at most 12 values, near zero or near an end of a type that wraps."""
    far = [] if type_.bits == 64 or type_.is_index else [type_.lowest, type_.highest - 11]
    low = max(type_.lowest, chance.choice([*far, -70, -9, -3, 0, 0, 1, 2, 60]))
    return low, low + chance.randint(1, 11)


@pytest.mark.parametrize("type_", [I32, I64, I8, U8, U16, U32, U64], ids=str)
def test_both_readers_hold_every_value_and_egglog_is_no_looser(type_):
    chance, engine = random.Random(str(type_)), Engine()
    exprs = [parse_expr(shape, {"x": type_, "y": type_}) for shape in SHAPES]
    for _ in range(3):
        ranges = {name: some_range(chance, type_) for name in "xy"}
        assume = build.all_of(
            build.op(op, build.variable(name, type_), end)
            for name, ends in ranges.items()
            for op, end in zip(("ge", "le"), ends, strict=True)
        )
        grid = np.array([*product(*(range(low, high + 1) for low, high in ranges.values()))], type_.dtype)
        intervals = {(name, 0): Interval(*(Const(end_type(type_), e) for e in ends)) for name, ends in ranges.items()}
        direct, calls = Bounds({}, values=intervals), {name: Call(type_, name, ()) for name in ranges}
        for expr, (low, high) in zip(exprs, engine.constant_bounds(exprs, assume), strict=True):
            values, overflowed = evaluate_each(expr, dict(zip("xy", grid.T, strict=True)))
            taken, case = values[~overflowed].tolist(), f"{expr} on {ranges}"
            low, high = expr.type.lowest if low is None else low, expr.type.highest if high is None else high
            assert low <= min(taken) and max(taken) <= high, case
            if ends := direct.of(substitute(expr, calls)).constants:
                assert ends[0] <= low and high <= ends[1], case


def test_both_readers_bound_a_shift_and_a_complement():
    exprs, x = [parse_expr("x << 2"), parse_expr("~x")], build.variable("x")
    direct = Bounds({x: (build.i32(0), build.i32(10))})
    found = Engine().constant_bounds(exprs, parse_expr("0 <= x && x <= 10"))
    assert found == [direct.of(expr).constants for expr in exprs] == [(0, 40), (-11, -1)]


def test_a_float_comparison_is_decided_only_if_it_is_so_of_every_value():
    chance = random.Random(0)
    leaves = ["f32((u8)b)", "f32((u8)b) - 100.0", "(f32)v", "0.0", "-0.0", "2.5", "-3.0"]
    forms = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "min({}, {})", "max({}, {})", "abs({})", "sqrt({})"]

    def term(depth):
        return chance.choice(forms).format(term(depth - 1), term(depth - 1)) if depth else f"({chance.choice(leaves)})"

    tests = ["{} < {}", "{} <= {}", "{} == {}", "is_nan({})", "is_inf({})", "is_finite({})"]
    goals = [parse_expr(chance.choice(tests).format(term(chance.randint(1, 2)), term(0)), {}) for _ in range(250)]
    floats = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, 1, -1, 3e38, -3e38], F32.dtype)
    at = {"b": np.arange(256, dtype=np.uint8)[:, None], "v": floats}
    decided = 0
    for goal, found in zip(goals, Engine().simplify_all(goals), strict=True):
        if isinstance(found, Const):
            decided += 1
            assert (evaluate_each(goal, at)[0] == bool(found.value)).all(), goal
    assert decided > 80
