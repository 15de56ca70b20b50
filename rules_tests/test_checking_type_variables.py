"""Each choice for a rule's type variables is checked."""

from rewrite_halide.check import Verdict
from rewrite_halide.check.soundness import check_rule
from rewrite_halide.rules.language.loader import parse_rules


def check(text):
    return check_rule(parse_rules(text)[-1])


def test_a_rule_that_holds_at_every_choice_is_proved():
    report = check("a: T(U(x)) => T(x) if bits(T) <= bits(U) for int")
    assert (report.verdict, report.warnings) == (Verdict.PROVED, ())


def test_one_false_choice_among_many_disproves_it():
    report = check("a: T(U(x)) => T(x) if bits(T) <= bits(U) || bits(U) == 32 for u8, u16, u32, u64")
    assert report.by_type == {"u8": "proved", "u16": "proved", "u32": "proved", "u64": "disproved"}
    assert report.to_json()["counterexample"] == {"x": 2**32, "T": "u64", "U": "u32"}
    assert str(report.counterexample).startswith("for u64 with T = u64, U = u32 at x = 4294967296, the left side is 0")


def test_a_later_choice_is_not_taken_for_the_other_direction():
    assert "right to left" not in str(check("a: u64(T(x)) => u64(x) for u16, u8").counterexample)
    assert "right to left" in str(check("a: T(x) * 2 <=> T(x) << 1 for u8, i32").counterexample)
