"""Vector and load rules are checked in every lane, at every count of lanes."""

import numpy as np
import pytest

from rewrite_halide.check import Verdict
from rewrite_halide.check.redundancy import is_derived
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.check.vectors.concrete import at_lanes
from rewrite_halide.interpreter import evaluate
from rewrite_halide.rules.language.loader import parse_rules

TRUE = [
    "ramp(a, s, c0) << 1 => ramp(a << 1, s << 1, c0) for u32",
    "ramp(a, s, c0) + broadcast(b, c0) => ramp(a + b, s, c0) for u8, i32",
    "ramp(a, s, c0) + ramp(b, t, c0) => ramp(a + b, s + t, c0) for u8, i32",
    "ramp(a, s, c0) * broadcast(b, c0) => ramp(a * b, s * b, c0) for u8, i32",
    "x4(a) * x4(b) => x4(a * b)",
    "shuffle(shuffle((u8x4)v, 3, 2, 1, 0), 3, 2, 1, 0) => v",
    "shuffle(x4(a), 0, 1) => x2(a)",
    "slice(interleave(a, b), 0, 2, c0) => a if c0 == lanes(a)",
    "interleave(slice(v, 0, 2, c0), slice(v, 1, 2, c0)) => v if lanes(v) == 2 * c0",
    "slice(slice(v, c0, c1, c2), c3, c4, c5) => slice(v, c0 + c3 * c1, c1 * c4, c5)",
    "ramp(a, s, c0) < broadcast(b, c0) => true if s >= 0 && a + s * (c0 - 1) < b for i32",
    "min(v, broadcast(b, c0)) => v if v <= b for u8, i32",
    "m[interleave(i, j)] => interleave(m[i], m[j]) for u8, f32",
    "interleave(m[i], m[j]) => m[interleave(i, j)] for u8, f32",
    "slice(m[i], c0, c1, c2) => m[slice(i, c0, c1, c2)] for u8, f64",
    "i64(ramp(a, s, c0)) => ramp(i64(a), i64(s), c0) for i32",
    "u8(ramp(a, s, c0)) => ramp(u8(a), u8(s), c0) for i32, u16",
    "i32(ramp((u8)a, 1, c0)) => ramp(i32(a), 1, c0) if a == 0 && c0 <= 256",
    "ramp(a * c0, 1, c0) / c0 => broadcast(a, c0) for i32",
    "slice(x * y, c0, c1, c2) => slice(x, c0, c1, c2) * slice(y, c0, c1, c2) for float, u64, i16",
    "ramp(a, s, c0) + broadcast(b, c0) => ramp(a + b, s, c0) for real",
    "shuffle(a + b, 1, 0) => shuffle(a, 1, 0) + shuffle(b, 1, 0) for f32, u32",
    "select(broadcast(p, c0), m[i], m[j]) => m[select(broadcast(p, c0), i, j)] for u8",
    "m[ramp(a, 1, c0)] - m[ramp(a, 1, c0)] => 0 for u8, i32",
    "slice(m[ramp(a, 1, c0)], c1, c2, c3) => m[ramp(a + c1, c2, c3)] for f32",
    "shuffle(ramp(a, s, 4), 3, 2, 1, 0) => ramp(a + 3 * s, 0 - s, 4) for u8, i32",
]
FALSE = [
    "ramp(a, s, c0) + broadcast(b, c0) => ramp(a + b, s, c0) for f32",
    "broadcast(x, c0) => x4(x) for u8",
    "ramp(0, 1, c0) < 64 => true for i32",
    "i32(ramp((u16)a, 1, c0)) => ramp(i32(a), 1, c0) if a == 0",
    "m[ramp(a, 2, c0)] => slice(m[ramp(a, 1, 2 * c0)], 0, 2, c0) for u8",
    "m[slice(i, c0, c1, c2)] => slice(m[i], c0, c1, c2) for f32",
    "m[i] => m[i] + 0 * m[i + 1] for u8",
    "ramp(a, c1, c0) / c2 => ramp(a / c2, fold(c1 / c2), c0) if c2 > 0 for i32",
    "ramp(a, c1, c0) / c2 => ramp(a / c2, fold(c1 / c2), c0) if c2 > 0 && c1 % c2 == 0 for u16",
    "interleave(a, b) => interleave(b, a) for f32",
    "slice(v, c0, 1, c1) => slice(v, c0 + 1, 1, c1) for u8",
    "ramp(a, 0, c0) => broadcast(a, c0) for f64",
    "m[i] - m[j] + n[i] => n[i] for u8",
    "ramp(a, s, c0) << 1 => ramp(a * 2, s * 2, c0) for i32",
    "slice(v, 0, 1, c0) => broadcast(slice(v, 0, 1, 1), c0) if v > 0 for i32",
    "m[ramp(a, 1, c0)] <=> slice(m[ramp(a, 1, c0)], 0, -1, c0) for u8",
    "m[ramp(a, 1, c0)] => slice(m[ramp(a, 1, max(c0, (c0 / 100) * 200))], 0, 1, c0) for u8",
    "shuffle(a, b, 0, 4) => shuffle(b, a, 4, 0) for u8",
    "m[select(broadcast(p, c0), i, j)] => select(broadcast(p, c0), m[i], m[j]) for u8",
    "broadcast(a, c0) => ramp(a, 1, c0) - ramp(0, 1, c0) % 16 for i32",
    "shuffle(v, 1, 0) => shuffle(v, 0, 0) if v == v for u8",
]


def check(text, warnings=False):
    return check_rule(parse_rules(f"a: {text}")[0], warnings=warnings)


@pytest.mark.parametrize("text", TRUE)
def test_a_true_rule_is_proved(text):
    assert check(text).verdict is Verdict.PROVED


@pytest.mark.parametrize("text", FALSE)
def test_a_false_rule_is_disproved(text):
    assert check(text).verdict is Verdict.DISPROVED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            "ramp(0, 1, c0) < 64 => true",
            "at c0 = 65, in lane 64 of 65 the left side is false, but the right side is true",
        ),
        (
            "m[ramp(a, 2, c0)] => slice(m[ramp(a, 1, 2 * c0)], 0, 2, c0) for u8",
            "for u8 at a = 0, c0 = 2, the right side reads m[3], but the left side reads only m[0] to m[2]",
        ),
        (
            "broadcast(x, c0) => x4(x) for u8",
            "for u8 at c0 = 2, the count of lanes is 2 on the left side, but 4 on the right",
        ),
    ],
)
def test_a_counterexample_says_what_goes_wrong(text, said):
    assert str(check(text).counterexample) == said


def test_a_counterexample_gives_the_lane_and_the_elements():
    values = check("m[i] => m[i] * m[i] for u8").to_json()["counterexample"]
    assert values == {"lane": 0, "lanes(i)": 1, "i[0]": 0, "m[0]": 2}


def test_warnings():
    assert check("broadcast(x, c0) => x4(x) if c0 < 2 for u8", True).warnings == (
        "its guard can never hold, so it never fires",
    )
    assert check("ramp(a, s, c0) + broadcast(b, c0) => ramp(a + b, s, c0) for i32", True).warnings == ()
    (warning,) = check("ramp(a, s, c0) * broadcast(b, c0) => ramp(a * b, s * b, c0) for i32", True).warnings
    assert warning.startswith("it can introduce overflow: for i32 at a = ")


def test_a_vector_rule_that_others_derive_is_noticed():
    derived, new = parse_rules(
        "a: ramp(a, s, c0) + broadcast(b, c0) => ramp(b + a, s, c0) for i32\n"
        "b: slice(interleave(a, b), 0, 2, c0) => a if c0 == lanes(a) for u8"
    )
    assert (is_derived(derived, []), is_derived(new, [])) == (True, False)


def test_a_rule_at_given_lanes_is_ordinary_ir():
    (rule,) = parse_rules("a: interleave(m[ramp(a, 2, c0)], v) => slice(m[ramp(a, 1, 9)], 8, -1, fold(2 * c0)) for u8")
    concrete = at_lanes(rule.instances[0], {"c0": 3, "lanes(v)": 3})
    values, buffers = {"a": 1, "v": [70, 80, 90]}, {"m": np.arange(10)}
    assert evaluate(concrete.lhs, values, buffers).tolist() == [1, 70, 3, 80, 5, 90]
    assert evaluate(concrete.rhs, values, buffers).tolist() == [9, 8, 7, 6, 5, 4]
