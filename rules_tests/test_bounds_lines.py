"""What a `bounds` line does in the e-graph, whoever wrote it."""

import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.reasoning import explain, prove, simplify
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.rules.library import builtin_rules

LOW_BIT = "bounds low_bit: x ^ (x & -2) in [0, 1] for i32\n"


def engine(text="", **options):
    return Engine([*builtin_rules(), *parse_rules(text)], **options)


def test_an_added_line_gives_constant_bounds():
    exprs = [parse_expr("(x ^ (x & -2)) * 3 + 1")]
    assert engine(LOW_BIT).constant_bounds(exprs) == [(1, 4)]
    assert engine(LOW_BIT, without=["low_bit"]).constant_bounds(exprs) == [(None, None)]


def test_an_added_line_helps_a_proof_and_is_named_in_it(tmp_path):
    (path := tmp_path / "mine.rules").write_text(LOW_BIT)
    assert prove("(x ^ (x & -2)) < 2", without="bit_lemmas") is None
    explanation = explain("(x ^ (x & -2)) < 2", rules=path, without="bit_lemmas")
    assert "low_bit" in [rule.name for rule in explanation.rules]


def test_an_added_line_answers_a_guard():
    rule, expr = "bit: popcount(x) => x if 0 <= x && x <= 1 for i32\n", parse_expr("popcount(x ^ (x & -2))")
    assert engine(rule).simplify(expr) is expr
    assert engine(rule + LOW_BIT).simplify(expr) is expr.args[0]


def test_an_added_line_shows_that_a_new_sum_fits():
    """Were the two bits anything, their sum could overflow where the input doesn't."""
    expr = parse_expr("(x ^ (x & -2)) * z + (y ^ (y & -2)) * z")
    rule = "factor: a * z + b * z => (a + b) * z for i32\n"
    assert engine(rule).simplify(expr) is expr
    assert engine(rule + LOW_BIT).simplify(expr).op == "mul"


def test_a_line_that_rests_on_the_range_of_its_type_says_nothing_of_a_built_sum():
    lines = "factor: a * z + b * z => (a + b) * z for i32\nbounds fit: x + y in [lowest(x), highest(x)] for i32"
    expr = parse_expr("x * z + y * z")
    assert engine(lines).simplify(expr) is expr


def test_an_added_line_may_decide_a_condition():
    goal = parse_expr("(x ^ (x & -2)) < 2")
    assert engine("bounds b: (x ^ (x & -2)) < c0 in [c0 >= 2, true] for i32").prove_all([goal]) == [True]


def test_each_end_needs_only_the_bounds_that_it_mentions():
    assert Engine().constant_bounds([parse_expr("min((i64)x * (i64)y, 5) + 1")]) == [(None, 6)]


def test_a_built_in_line_can_be_switched_off():
    exprs = [parse_expr("popcount(x)")]
    assert Engine().constant_bounds(exprs) == Engine([]).constant_bounds(exprs) == [(0, 32)]
    assert Engine(without=["bit_bounds"]).constant_bounds(exprs) == [(None, None)]


@pytest.mark.parametrize(
    ("operand", "fires"),
    [
        ("f32((u8)b) + 1.0", True),
        ("max((f32)v, 1.0)", True),
        ("f32((u8)b)", False),
        ("(f32)v * v + 1.0", False),  # these may be NaN
        ("max(1.0, (f32)v)", False),
    ],
)
def test_a_guard_on_floats(operand, fires):
    expr = parse_expr(f"abs({operand})")
    assert (engine("a: abs(x) => x if x > 0 for float").simplify(expr) is expr.args[0]) == fires


def test_bounds_pass_through_floats():
    assert Engine().constant_bounds([parse_expr("i32(f32(x) * 1.5)")], parse_expr("0 <= x && x <= 10")) == [(0, 15)]
    assert simplify("x4(f32((u8)b)) < x4(300.0)") == simplify("x4(true)")
    goal = parse_expr("cosh(f32((u8)b)) >= 1.0")
    assert Engine().prove_all([goal]) == [None]
    assert engine("bounds b: cosh(x) in [1, inf] for f32").prove_all([goal]) == [True]
