"""Derivations, verified answers, and unsoundness that is loud."""

import json
from dataclasses import replace

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.derivations import UnsoundError, checked, derive
from rewrite_halide.derivations.judging import judge
from rewrite_halide.engine.saturation import Equality, runs
from rewrite_halide.engine.saturation.supplements import Supplement
from rewrite_halide.ir.parser import parse_expr
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.reasoning import Reasoner, prove, simplify
from rules_tests.test_commands import run  # noqa: F401

RULES = """
negated_half: (x * -1) / c0 => (x / c0) * -1 for i32
merge: (x & y) + (x | y) => x + y for u8
idle: x ^ 1 => x for i32
halve: (x * 2) / 2 => x for u8
"""


@pytest.fixture
def unchecked(tmp_path):
    (path := tmp_path / "mine.rules").write_text(RULES)
    return {"rules": path, "check_rules": False}


@pytest.fixture
def faulty_analysis(monkeypatch):
    """a < b, where only a <= b is known."""
    rule = "(rule ((= e (Lt w t a b)) (>= (gap b a) 0)) ((union e (Const w t 1))))"
    fault, supply = Supplement("inequalities-merges", (rule,)), runs.supply

    def with_fault(*arguments, **keywords):
        found = supply(*arguments, **keywords)
        return found._replace(supplements=(*found.supplements, fault))

    monkeypatch.setattr(runs, "supply", with_fault)


def derived(text, **options):
    reasoner = Reasoner(**options)
    question = reasoner.question(text)
    return derive(reasoner.engine, question.expr, reasoner.outcomes([question])[0], question.assumption)


def test_a_derivation_takes_one_small_step_at_a_time():
    (derivation,) = checked([derived("select(x < y, x + 3, y + 3) - 3 + w/4", assume="0 <= w && w < 4")], ())
    assert [(to_infix(step.term), step.by.split(":")[0]) for step in derivation.steps[-3:]] == [
        ("min(x, y) + w/4", "select_is_min, with x = x, y = y"),
        ("min(x, y) + 0", "the assumptions"),
        ("min(x, y)", "linear forms"),
    ]
    assert [step.is_replayed for step in derivation.steps[-3:]] == [True, False, False]
    assert derivation.verification.verified == len(derivation.steps)


def test_a_replay_does_not_vouch_for_a_step_that_the_rule_does_not_give():
    derivation = derived("min(x, y)", assume="x < y")
    (step,) = derivation.steps
    other_result = replace(derivation, steps=(replace(step, after=parse_expr("y")),))
    guard_unmet = replace(derivation, assumption=parse_expr("x < y || x == 123456789"))
    assert [each.verification.false for each in checked([derivation, other_result, guard_unmet], ())] == [0, 1, 1]


def test_explain_as_json_and_html(run, tmp_path):  # noqa: F811
    status, output, _ = run("explain", "!!((uint8)`<b>` < 3)", "--json", "--html", "page.html")
    found = json.loads(output)
    assert (status, found["result"], found["false"]) == (0, "(uint8)`<b>` < (uint8)3", 0)
    assert [step["term"] for step in found["steps"]][::-1][0] == found["result"]
    assert found["steps"][0] == {"term": "!!((uint8)`<b>` < (uint8)3)", "by": "given"}
    assert "`&lt;b&gt;`" in (page := (tmp_path / "page.html").read_text()) and "`<b>`" not in page


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        ("m[x + 1 - 1]", "m[x]", "verified"),
        ("m[x]", "m[y]", "false"),
        ("ramp(x, 1, 4) + x4(1)", "ramp(x + 1, 1, 4)", "verified"),
        ("min(ramp(x, 1, 4), x4(x + 2))", "ramp(x, 1, 4)", "false"),
        ("select(x == 123456789, 1, 0)", "0", "false"),
        ("(float32)f + 0.0f", "(float32)f", "false"),
    ],
)
def test_the_judge(before, after, status):
    assert judge([Equality(parse_expr(before), parse_expr(after))])[0].status == status


def test_a_false_rule_is_named_whether_or_not_it_gave_the_verdict(run, unchecked, tmp_path):  # noqa: F811
    goals = ["(x * -1)/2 == (x/2) * -1", "((uint8)a & (uint8)b) + (a | b) == a + b", "(x * -1)/2 + x/2 + 1 > x % 2 * 9"]
    (tmp_path / "goals.txt").write_text("\n".join(goals))
    status, output, errors = run("prove", "--file", "goals.txt", "--rules", "mine.rules", "--no-check")
    assert (status, output.split()) == (1, ["unsound", "true", "unsound"])
    assert errors.count("negated_half") == 2 and "idle" not in errors and "at x = 1," in errors


def test_a_collapse_is_told_from_contradictory_assumptions(unchecked):
    with pytest.raises(UnsoundError, match="collapsed: ") as error:
        simplify("((uint8)a*2)/2", assume="a >= 200", **unchecked)
    assert (error.value.found.rules, error.value.found.counterexample) == (("halve",), {"a": 200})
    assert prove("(x * -1)/2 == 7", assume="x < 0 && x > 0", **unchecked) is not None


def test_verify_counts_steps(run):  # noqa: F811
    assert run("prove", "(x + 7)/8*8 >= x", "--verify") == (0, "true\n1 step: 1 verified, 0 unknown, 0 false\n", "")


def test_verify_finds_a_fault_in_an_analysis(faulty_analysis):
    assert simplify("x < 123456789", assume="x <= 123456789") == "true"
    with pytest.raises(UnsoundError, match=r"(?s)x = 123456789.*no added rule is to blame"):
        simplify("x < 123456789", assume="x <= 123456789", verify=True)


def test_a_verified_compile_is_not_taken_from_the_cache(unchecked):
    x, f = hl.Var("x"), hl.Func("f")
    f[x] = hl.Buffer(np.array([1, 200], np.uint8))[x] * 2 / 2
    f.parallel(x)
    assert list(np.asarray(f.realize([2], **unchecked))) == [1, 200]
    with pytest.raises(UnsoundError, match="1 false") as error:
        f.realize([2], verify=True, **unchecked)
    assert error.value.found.rules == ("halve",)


def test_a_verified_compile_checks_the_analyses(request):
    def lowered(limit):
        x, f = hl.Var("x"), hl.Func("f")
        f[x] = hl.select(hl.min(x, limit) < limit, x, 0)
        return f.parallel(x).lower(verify=True)

    found = lowered(9).verification
    assert found.verified > 0 and found.unknown == found.false == 0
    request.getfixturevalue("faulty_analysis")
    with pytest.raises(UnsoundError, match="no added rule is to blame"):
        lowered(123456789)
