"""Each reason for which a rule has no effect."""

import json

import pytest

import rewrite_halide as hl
from rewrite_halide.reasoning import Limits, why
from rules_tests.test_commands import run  # noqa: F401

RULES = """
rounds 3
excess: select(x > y, x - y, 0) => max(x, y) - y for u8, u16
dearer: x - y => x + (0 - y) for u8
rounded: x / y * y => x - x % y if y > 0 && x >= 0 for i32
twice: x / c0 / c1 => x / fold(c0*c1) if c0 > 0 && c1 > 0 for i32
moved: x < z - y - x => x*2 + y < z for i32
parity: popcount((x * -1) & 1) => x & 1 for i32
stage memory
late: x ^ x => 0 for u8
"""
EXCESS = "select((uint16)b < (uint16)a, a - b, 0)"


@pytest.fixture
def added(tmp_path):
    (path := tmp_path / "mine.rules").write_text(RULES)
    return {"rules": path, "check_rules": False}


@pytest.mark.parametrize(
    ("rule", "expr", "options", "cause", "said"),
    [
        ("excess", EXCESS, {}, "effect", "without it: select("),
        ("excess", EXCESS.replace("- b", "- c"), {}, "no match", "y would have to be both (uint16)b and"),
        ("excess", "select(b < a, a - b, 0)", {}, "type", "x = a is i32, and the rule takes only u8, u16"),
        ("rounded", "a/b*b", {"assume": "b > 0"}, "guard", "x >= 0 is not proved, which there is a >= 0"),
        ("dearer", "(uint8)a - (uint8)b", {}, "cost", "at cost 2\n  but (uint8)a - (uint8)b was kept, at cost 1"),
        ("twice", "a/100000/100000", {}, "overflow", "fold(c0*c1) overflows"),
        ("moved", "m[0] < m[1] - m[2] - m[0]", {}, "overflow", "m[0]*2 may overflow"),
        ("or_self", "!!(uint1)p || p", {"limits": Limits(rounds=1)}, "limit", "round limit, after 1 rounds"),
        ("real_add_zero", "(float32)f + 0.0f", {}, "fast math", "reals only"),
        ("late", "(uint8)a ^ a", {}, "stage", "memory"),
        ("not_not", "!!(uint1)p", {"without": "logic"}, "switched off", "without"),
        ("min_known", "min(x, x + 1)", {}, "needless", "x without it"),
    ],
)
def test_in_an_expression(added, rule, expr, options, cause, said):
    reason = why(rule, expr, **added, **options)
    assert reason.cause == cause and said in str(reason), str(reason)


def test_the_command(run):  # noqa: F811
    status, output, _ = run("why", "min_known", "min(a, b)", "--json")
    assert (status, json.loads(output)["reason"], json.loads(output)["matches"]) == (0, "guard", 0)
    assert run("why", "min_knwn", "x") == (2, "", "error: there is no rule 'min_knwn'; did you mean 'min_known'?\n")


def test_in_a_pipeline(added):
    x, f = hl.Var("x"), hl.Func("f")
    image, black, n = hl.ImageParam(hl.UInt(16), 1, "image"), hl.Param(hl.UInt(16), "black"), hl.Param(hl.Int(32), "n")
    f[x] = hl.select(image[x] > black, image[x] - black, 0) + hl.u16(x / n * n + hl.popcount((0 - x) & 1))
    lowered = f.parallel(x).lower(**added)
    assert lowered.why("excess").details[1].startswith("with it: max(")
    assert [lowered.why(rule).cause for rule in ("rounded", "parity")] == ["guard", "screen"]
    assert dict(lowered.fired)["rounded"] == 0
