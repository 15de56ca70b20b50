"""An added rule is used only if it is proved, whichever way it comes in."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide import reasoning
from rewrite_halide.check import Verdict, cache, check_rules
from rewrite_halide.check.advice import advice_on
from rewrite_halide.check.smt import solver
from rewrite_halide.check.soundness import check_rule, is_proved
from rewrite_halide.experiments import run_experiment, saturate, suggest
from rewrite_halide.rules.language.loader import parse_rules
from rewrite_halide.testing import assert_sound
from rules_tests.test_commands import run  # noqa: F401

PELL = "x*x - 61*(y*y) == 1 => y == 0 && x*x == 1"  # false, but not below the values that the next test has
SINE = "sin(f32(x)) <= 1 => true for u8"  # the checker gives up on it at once


@pytest.fixture
def rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.rules").write_text(f"doubtful: {SINE}\n")
    return "mine.rules"


def rule_of(text):
    return parse_rules(f"rule: {text}")[0]


def test_a_false_rule_that_passes_every_test_is_refused_with_a_guard_that_mends_it(rules):
    Path(rules).write_text(f"pell: {PELL} for i64\n")
    i, f = hl.Var("i"), hl.Func("f")
    x, y = (hl.Buffer(np.array([value], np.int64))[i] for value in (1766319049, 226153980))
    f[i] = x * x - 61 * (y * y) == 1
    with pytest.raises(hl.HalideError, match=r"(?s)mine.rules:1: pell: tested.*non-linear.*check_rules=False") as error:
        f.realize([1], rules=rules)
    guard = re.search("`(if .*?)`", str(error.value))[1]
    Path(rules).write_text(f"pell: {PELL} {guard} for i64\n")
    assert np.asarray(f.realize([1], rules=rules)).tolist() == [True]


def experiment(rules):
    Path("study.toml").write_text(f'inputs = [{{expressions = ["x"]}}]\nsweep.rules = [[], "{rules}"]')
    run_experiment("study.toml")


@pytest.mark.parametrize(
    "use",
    [
        lambda rules: reasoning.simplify("x", rules=rules),
        lambda rules: saturate("x", rules=rules),
        lambda rules: suggest("x < y", rules=rules),
        experiment,
    ],
    ids=["simplify", "saturate", "suggest", "experiment"],
)
def test_a_call_refuses_a_tested_rule(rules, use):
    with pytest.raises(hl.HalideError, match=r"(?s)doubtful: tested for u8.*rounds `sin` in its own way"):
        use(rules)


def test_a_command_refuses_a_tested_rule_unless_it_is_told_not_to_check(rules, run):  # noqa: F811
    arguments = "prove", "sin(f32((uint8)a)) <= 1", "--rules", rules
    status, output, errors = run(*arguments)
    assert (status, output) == (2, "") and "doubtful: tested" in errors and "--no-check" in errors
    assert run(*arguments, "--no-check")[:2] == (0, "true\n")
    status, output, _ = run("check", rules, "--json", "--no-warnings")
    (report,) = json.loads(output)
    assert (status, report["verdict"]) == (0, "tested") and "`sin`" in report["advice"][0]


def test_the_pytest_helper_fails_on_a_tested_rule_unless_that_is_allowed(rules):
    with pytest.raises(AssertionError, match="doubtful: tested"):
        assert_sound(rules)
    assert assert_sound(rules, allow_tested=True)[0].verdict is Verdict.TESTED


def test_each_change_that_is_advised_gives_a_proof():
    product, sines = "(x | y) * (x & y) + (x & ~y) * (~x & y) => x * y", "sin(0 - x) + sin(x) => 0"
    wide, odd = check_rules(
        parse_rules(f"wide: {product} if x != 3 for u8, u32\nodd: {sines} if x == 0 for f32"), warnings=False
    )
    types, bounds = (re.search(f"`({start} .*?)`", str(wide))[1] for start in ("for", "&&"))
    assert types == "for u8" and is_proved(rule_of(f"{product} if x != 3 {types}"))
    assert is_proved(rule_of(f"{product} if x != 3 {bounds} for u8, u32"))
    assert "`for real`" in odd.advice[-1] and is_proved(rule_of(f"{sines} if x == 0 for real"))


def test_bounds_that_contradict_the_guard_are_not_advised():
    (report,) = check_rules([rule_of("sin(f32(x)) <= 1 => true if x > 40000 for u16")], warnings=False)
    assert len(report.advice) == 1 and "`sin`" in report.advice[0]


def test_a_proof_is_not_lent_to_a_rule_that_starts_alike(monkeypatch, tmp_path):
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    cache.remember(check_rule(rule_of("`x#` + 0 => `x#` for u8"), warnings=False))
    assert cache.recall(rule_of("`x#` + 0 => `x#` for u8  # `again`")).verdict is Verdict.PROVED
    assert cache.recall(rule_of("`x#` + 1 => `x#` for u8")) is None


def test_a_verdict_that_the_clock_gave_is_not_kept(monkeypatch, tmp_path):
    monkeypatch.setenv("REWRITE_HALIDE_CACHE", str(tmp_path))
    monkeypatch.setattr(solver, "_LAST_RESORT_MS", 1)
    rule = rule_of("x / c0 => x * fold(1 / c0) if (reinterpret<u32>(c0) << 9) == 0 && 1 < c0 && c0 < 1e30 for f32")
    report = check_rule(rule, warnings=False, solver=(hurried := solver.Solver()))
    assert report.verdict is Verdict.TESTED and any("out of time" in each for each in advice_on(report, hurried))
    cache.remember(report)
    assert cache.recall(rule) is None
    cache.remember(replace(report, by_type={"f32": Verdict.PROVED}))
    assert cache.recall(rule).verdict is Verdict.PROVED
