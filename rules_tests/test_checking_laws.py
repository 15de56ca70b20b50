"""The checker on rules that hold reductions."""

import json
from pathlib import Path

import pytest

from rewrite_halide.check import Verdict, cache, require_sound
from rewrite_halide.check.advice import advice_on
from rewrite_halide.check.reductions import case
from rewrite_halide.check.smt.solver import Solver
from rewrite_halide.check.soundness import check_rule, is_proved
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.rules.language import load_rules, parse_rules

TRUE_LAWS = load_rules(Path(__file__).with_name("true_laws.rules"))
SUM = "sum(r, m, n, f(r))"


def report_on(text, **options):
    return check_rule(parse_rules(f"law: {text}")[0], **options)


@pytest.mark.parametrize("rule", TRUE_LAWS, ids=lambda rule: rule.name)
def test_a_true_law_is_proved(rule):
    assert is_proved(rule)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sum(r, m, n, a) => a * n", "n = -1"),
        (f"{SUM} => sum(r, m, n - 1, f(r)) + f(m + n - 1) for u8", "n = 0"),
        ("minimum(r, m, n, a + f(r)) => a + minimum(r, m, n, f(r)) for i32", "n = 0"),
        ("minimum(r, m, n, a + f(r)) => a + minimum(r, m, n, f(r)) if n > 0 for u8", "n = 2"),
        ("minimum(r, m, n, a * f(r)) => a * minimum(r, m, n, f(r)) if n > 0 for real", "a = -1.0"),
        ("min(b, minimum(r, m, n, a)) => min(b, a) for real", "n = 0"),
        ("sum(r, 0, n, f(r)) => sum(r, 0, n, f(n - 1 - r)) for f32", "n = 3"),
        ("sum(r, m, n, a * f(r)) => a * sum(r, m, n, f(r)) for f32", "0.0"),
        ("log(product(r, m, n, f(r))) => sum(r, m, n, log(f(r))) for real", "the right side is nan"),
        ("sum(r, m, n, x[k] * f(r)) => x[k] * sum(r, m, n, f(r)) for u8", "the left side reads nothing of x"),
        ("sum(r, 0, n, x[r]) => sum(r, 0, n + 1, x[r]) - x[n] if n > 0 for u8", "reads x[1], but the left side"),
        ("sum(r, 0, n, a) <=> sum(r, 0, max(n, 1), a) for u8", "n = 0"),
        # These hold at every short extent.
        ("sum(r, 0, n, u8(r)) => u8(n) * u8(n - 1) / 2 if n >= 0", "n = 17"),
        ("sum(r, m, n, 1) => i32(u8(n)) if n >= 0", "n = 256"),
        ("sum(r, m, n, 1) => i32(u16(n)) if n >= 0", "n = 65536"),
        ("sum(r, m, n, u32(f(r))) => u32(sum(r, m, n, u16(f(r)))) if n <= 258 for u8", "n = 258, f(_) = 255,"),
        ("maximum(r, m, n, f(r)) => maximum(r, m, min(n, 100), f(r)) for u8", "f(_) = 0"),
    ],
)
def test_a_false_law_is_disproved(text, words):
    report = report_on(text)
    assert report.verdict is Verdict.DISPROVED
    assert words in str(report.counterexample)


def test_a_magnitude_that_overflows_is_not_one_that_wraps():
    assert not is_proved(parse_rules("law: abs(x) * abs(y) => abs(x * y) for i32")[0], is_patient=False)


def test_a_counterexample_in_json_can_be_worked_by_hand():
    report = report_on("sum(r, m, n, f(r) * g(r, r)) => sum(r, m, n, f(r)) * sum(r, m, n, g(r, r)) for i32")
    found = json.loads(json.dumps(report.to_json()))["counterexample"]
    steps = range(found["m"], found["m"] + found["n"])
    f, g = [found[f"f({r})"] for r in steps], [found[f"g({r}, {r})"] for r in steps]
    assert len(steps) == 2 and {*f, *g} <= {-1, 0, 1}
    assert f[0] * g[0] + f[1] * g[1] != sum(f) * sum(g)


@pytest.fixture
def no_long_search(monkeypatch):
    for draws in ("middling_draws", "large_draws"):
        monkeypatch.setattr(case, draws, lambda law: ())


def test_a_law_that_fails_only_beyond_the_search_is_tested_and_gets_a_guard(no_long_search):
    solver = Solver()
    report = report_on("sum(r, m, n, 1) => min(n, 100000000) if n >= 0", solver=solver)
    assert report.verdict is Verdict.TESTED
    assert "n <= 32767" in advice_on(report, solver)[-1]


def test_a_proved_line_is_a_lemma_for_those_below(no_long_search):
    lemma, law = parse_rules(
        "lemma: (x & y) + (x | y) => x + y for u8\n"
        "law: sum(r, m, 2, (f(r) & a) + (f(r) | a)) => f(m) + f(m + 1) + 2 * a for u8"
    )
    assert is_proved(law, earlier=[lemma])
    assert not is_proved(law)


def test_a_line_that_is_not_proved_is_no_lemma(no_long_search):
    first, second = parse_rules("".join(f"{name}: sum(r, m, n, 1) => min(n, 9999) if n >= 0\n" for name in "ab"))
    assert not is_proved(second, earlier=[first])


def test_a_verdict_is_kept_with_the_lines_above_it():
    lemma, other, law = parse_rules(f"lemma: x + 0 => x for u8\nother: x * 1 => x for u8\nlaw: {SUM} => 0 for u8")
    cache.remember(check_rule(law, warnings=False), earlier=[lemma])
    assert cache.recall(law, earlier=[lemma]).counterexample.values["n"] == 1
    assert cache.recall(law, earlier=[other]) is None


def test_a_false_law_is_refused():
    rules = parse_rules(f"true: {SUM} => sum(r, 0, n, f(r + m)) for u8\nfalse: {SUM} => f(m) for u8")
    with pytest.raises(HalideError, match=r"(?s)proved:\n[^\n]*false: disproved.*n = 0, f\(0\) = 1"):
        require_sound(rules)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{SUM} => 0 if n > 0 && n < 1 for u8", "its guard can never hold"),
        ("sum(r, m, n, f(r) - g(r)) => sum(r, m, n, f(r)) - sum(r, m, n, g(r)) for i32", "it can introduce overflow"),
        ("minimum(r, m, n, a) => a for real", "it turns inf, which is not a real number, into 0.0"),
        ("minimum(r, m, n, a) => a if n > 0 for real", None),
    ],
)
def test_warnings(text, words):
    report = report_on(text)
    assert report.verdict is Verdict.PROVED
    assert [words in warning for warning in report.warnings] == [True] * bool(words)
