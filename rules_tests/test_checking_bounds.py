"""True `bounds` lines are proved, and subtly false ones are disproved."""

import math

import pytest

from rewrite_halide.check import Verdict
from rewrite_halide.check.bounds.claims import BoundsClaim
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.rules.language.loader import parse_rules

CORNERS = "lo(x) {0} lo(y), lo(x) {0} hi(y), hi(x) {0} lo(y), hi(x) {0} hi(y)"
AROUND = f"x {{0}} y in [min({CORNERS}), max({CORNERS})]".format

TRUE = [
    "x - y in [lo(x) - hi(y), hi(x) - lo(y)] for index, float",
    f"{AROUND('*')} for index, float",
    f"{AROUND('/')} if y > 0 for u8, i64, f64",
    "x * y in [lo(y) * lo(x), hi(y) * hi(x)] if x >= 0 && y >= 0 for i32",
    "x * x in [0, max(lo(x) * lo(x), hi(x) * hi(x))] for i32, f32",
    "x * y in [0, 10000] if 0 <= x && x <= 100 && 0 <= y && y <= 100 for i32, f32",
    "x % c0 in [lo(x) % c0, hi(x) % c0] if c0 > 0 && lo(x) / c0 == hi(x) / c0 for i32",
    "x - (x / c0) * c0 in [0, c0 - 1] if c0 > 0 for i32",
    "x >> c0 in [lo(x) / (1 << c0), hi(x) / (1 << c0)] if 0 <= c0 && c0 < 8 for i32",
    "x << y in [lo(x) << lo(y), hi(x) << hi(y)] if hi(x) << hi(y) <= highest(x) for u64",
    "x ^ y in [0, hi(x) + hi(y)] for u64",
    "x | c0 in [lo(x) | c0, hi(x) | c0] if (c0 & (c0 + 1)) == 0 for u16",
    "x * 0.1 in [0, 25.5] if 0 <= x && x <= 255 for f32",
    "fma(x, 2, y) in [fma(lo(x), 2, lo(y)), fma(hi(x), 2, hi(y))] for float",
    "absd(x, y) in [0, max(hi(x) - lo(y), hi(y) - lo(x))] for float",
    "f32(x) in [f32(lo(x)), f32(hi(x))] for u64, f64",
    "u8(x) in [u8(lo(x)), u8(hi(x))] for float",
    "clamp(x, 0, 1) in [0, 1] or nan for float",
    "1 / abs(x) in [0, inf] or nan for f32",
    "tanh(x) + sin(y) in [-2, 2] for float",
    "x < y in [hi(x) < lo(y), lo(x) < hi(y)] for u8, f32",
]
FALSE = [
    "x + y in [lo(x) + lo(y), hi(x) + hi(y)] for u32",
    "x + y in [lo(x) + lo(y), 2147483647] for i32",  # the sum is read unbounded
    "x * y in [lo(x) * lo(y), hi(x) * hi(y)] if x >= 0 for i64",
    f"{AROUND('/')} if lo(y) != 0 && hi(y) != 0 for i32",
    f"{AROUND('/')} if y < 0 for i16",
    "x % y in [0, max(hi(y) - 1, 0)] for i32",
    "x | y in [0, max(hi(x), hi(y))] for u32",
    "x << y in [0, hi(x) << hi(y)] if x >= 0 && y >= 0 for i64",
    "x << c0 in [-inf, hi(x) * (1 << c0)] if 0 <= c0 && c0 < 9 && -1 <= x && x <= 0 for i8",
    "x + 1 in [lo(x) + 1 + select(lo(x) == 123456789, 1, 0), inf] for i32",
    "T(x) in [lo(x), hi(x)] if bits(T) >= bits(x) for int",
    "x + 1 in [lo(x), inf] or nan if lo(x) < lo(x) + 1 for u8",
    f"{AROUND('/')} if y >= 0 for f32",
    f"{AROUND('*')} or nan for f64",
    "1 / x in [0, inf] or nan if x >= 0 for f32",  # at -0.0
    "x + 4 - 4 in [lo(x), hi(x)] if 1 <= x && x <= 2 for f32",
    "x * 0.1 in [0, 25.499998] if 0 <= x && x <= 255 for f32",
    "x + y in [lo(x) + lo(y), 3.4028235e38] for f32",
    "x % y in [0, 1] if 0 < y && y <= 1 && 0 <= x && x <= 100 for f32",
    "sqrt(x) in [0, inf] for f32",
    "sqrt(x) in [0, hi(x)] if x >= 0 for f64",
    "min(x, y) in [-inf, hi(x)] or nan for f32",
    "i32(x) in [i32(lo(x)), inf] or nan if lo(x) == lo(x) for f32",
    "i32(f32(x)) in [lo(x), hi(x)] if 0 <= x && x <= 16777217 for i32",
    "sin(x) in [sin(lo(x)), sin(hi(x))] for f32",
    "log(x) in [log(lo(x)), log(hi(x))] for f64",
    "x < y in [lo(x) < lo(y), true] for i32",
]


def check(text, **options):
    return check_rule(parse_rules(f"bounds b: {text}")[0], **options)


@pytest.mark.parametrize("text", TRUE)
def test_true_bounds_are_proved(text):
    report = check(text)
    assert (report.verdict, report.warnings) == (Verdict.PROVED, ())


@pytest.mark.parametrize("text", FALSE)
def test_false_bounds_are_disproved(text):
    assert check(text).verdict is Verdict.DISPROVED


@pytest.mark.parametrize("text", FALSE)
def test_the_solver_alone_proves_no_false_bounds(text, monkeypatch):
    monkeypatch.setattr(BoundsClaim, "breaks", lambda _, side, points: False)
    monkeypatch.setattr("rewrite_halide.check.bounds.case.THOROUGH", 1)
    monkeypatch.setattr("rewrite_halide.check.bounds.case.FLOAT_STEPS", 1)
    monkeypatch.setattr("rewrite_halide.check.bounds.case.BIT_STEPS", 1)
    assert check(text, warnings=False).verdict is Verdict.TESTED


def test_a_counterexample_gives_the_bounds_and_the_end_that_is_passed():
    report = check("x * x in [lo(x) * lo(x), inf] for i32")
    assert str(report.counterexample) == (
        "for i32 at x = 0, lo(x) = -1, hi(x) = 0, the result is 0, but the low end is 1"
    )


def test_nan_is_an_operand_only_where_the_line_says_so():
    assert check("min(x, y) in [-inf, hi(x)] for f32").verdict is Verdict.PROVED
    assert check("min(x, y) in [-inf, hi(x)] or nan if !is_nan(x) for f32").verdict is Verdict.PROVED
    assert math.isnan(check("min(x, y) in [-inf, hi(x)] or nan for f32").counterexample.values["x"])


def test_bounds_that_nothing_has_are_warned_of():
    report = check("x + 1 in [0, 0] if hi(x) < lo(x) for i32")
    assert report.warnings == ("its guard can never hold, so it never fires",)
