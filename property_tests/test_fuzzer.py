"""The fuzzer finds what is wrong, and says where."""

import re
import runpy
from contextlib import closing

import pytest
from typer.testing import CliRunner

from rewrite_halide import HalideError
from rewrite_halide.cli import app
from rewrite_halide.fuzz import check_expressions, fuzz
from rewrite_halide.fuzz.cases import Setup, Unfit
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.comparisons.pipelines import Manner, PipelineCase
from rewrite_halide.fuzz.comparisons.posing import Posing
from rewrite_halide.fuzz.comparisons.script_cuts import smaller_scripts
from rewrite_halide.fuzz.diagnosis import least_needed
from rewrite_halide.fuzz.generators.pipelines import random_pipeline
from rewrite_halide.fuzz.trials import Trials

RULES = """
harmless:   min(x, x) => x              for u8
halve:      (x * 2) / 2 => x            for u8
innocent:   max(x, x) => x              for u8
"""


def test_a_wrong_rule_is_named_and_its_script_fails_by_itself(tmp_path):
    rules = tmp_path / "mine.rules"
    rules.write_text(RULES)
    result = CliRunner().invoke(app, ["fuzz", "--rules", str(rules), "--rounds", "5", "--out", str(tmp_path)])
    assert result.exit_code == 1
    assert "first wrong pass: simplify" in result.stdout and f"guilty rule: halve ({rules}:3)" in result.stdout
    assert "harmless" not in result.stdout and "innocent" not in result.stdout

    (script,) = tmp_path.glob("*.py")
    assert len(script.read_text().splitlines()) < 25
    with pytest.raises(AssertionError, match="pass simplify: output"):
        runpy.run_path(str(script))
    rules.write_text(RULES.replace("for u8\ninnocent", "for i32\ninnocent"))
    runpy.run_path(str(script))


def test_an_expression_is_checked_at_the_given_points(tmp_path):
    rules = tmp_path / "mine.rules"
    rules.write_text(RULES)
    check_expressions(["((uint8)a*2)/2"], {"a": [3, 127]}, rules=rules)
    with pytest.raises(AssertionError, match=r"the simplifier: .* is 0 at a = 128, but simplifies to"):
        check_expressions(["((uint8)a*2)/2"], {"a": [3, 128]}, rules=rules)
    with pytest.raises(HalideError, match="no values are given for b"):
        check_expressions(["a + b"], {"a": [1]})


def test_a_crash_a_hang_and_a_stray_exception_are_findings():
    def fault_of(statement):
        return trials.run(PipelineCase(f"def pipeline(hl, scheduled):\n    {statement}", Manner()), Setup()).fault

    with closing(Trials(step_seconds=120)) as trials:
        assert fault_of("__import__('os')._exit(7)")[:2] == ("the definitions", "crash")
        assert fault_of("1 / 0").kind == "ZeroDivisionError in pipeline"
        trials.step_seconds = 0.5
        assert fault_of("__import__('time').sleep(99)").kind == "hang"


def test_a_crash_of_halide_by_itself_is_no_finding():
    body = "hl.__name__ == 'halide' and __import__('os')._exit(7)\n    return hl.lambda_func(hl.Var(), 1), [(0, 1)]"
    case = PipelineCase(f"def pipeline(hl, scheduled):\n    {body}", Manner(with_halide=True))
    with closing(Trials(step_seconds=120)) as trials:
        outcome = trials.run(case, Setup())
    assert "Halide crashes" in outcome.unfit and not outcome.fault and outcome.passed[-1].name == "the device"


def test_an_internal_error_is_a_finding_and_a_refusal_is_none():
    def outcome_of(statement):
        source = "from rewrite_halide.ir.errors import reporting_bugs\ndef pipeline(hl, scheduled):\n"
        return trials.run(PipelineCase(f"{source}    with reporting_bugs('x'): {statement}", Manner()), Setup())

    with closing(Trials(step_seconds=120)) as trials:
        # Their messages start alike, so only their causes tell them apart.
        assert outcome_of("{}[1]").fault.kind == "KeyError in pipeline"
        assert outcome_of("[][1]").fault.kind == "IndexError in pipeline"
        refused = outcome_of("hl.Func().realize([1])")
        assert refused.unfit and not refused.fault


def test_pipelines_of_every_size_and_for_every_kind_of_device_are_drawn():
    cases = [random_pipeline(Chance(seed)) for seed in range(400)]
    curved = re.compile(r"\b([xy]) \* \1\b")
    graphs = [case.source for case in cases if "BoundaryConditions" in case.source and curved.search(case.source)]
    assert {source.count("hl.Func(") for source in graphs} >= set(range(3, 11))
    assert all(map(any, zip(*(case.posing for case in cases), strict=True)))
    assert {case.manner.schedule for case in cases} == {"written", "complete", "automatic", "plain"}
    assert {case.manner.candidate for case in cases} >= {None, 0, 1}


def test_a_script_keeps_the_kind_of_device(tmp_path):
    source = "def pipeline(hl, scheduled):\n    x = hl.Var()\n    return hl.lambda_func(x, hl.f64(x) / 3), [(0, 4)]"
    (script := tmp_path / "case.py").write_text(PipelineCase(source, Manner(), Posing(no_float64=True)).script(Setup()))
    with pytest.raises(AssertionError, match="lacks cl_khr_fp64"):
        runpy.run_path(str(script))


def test_a_schedule_that_is_too_long_to_interpret_is_skipped():
    source = "def pipeline(hl, scheduled):\n    x = hl.Var()\n    return hl.lambda_func(x, x), [(0, 10**6)]"
    with pytest.raises(Unfit, match="more than 4,000 values"):
        list(PipelineCase(source, Manner()).compare(Setup.of((), ())))


@pytest.mark.parametrize("needed", [[], ["a"], ["z"], ["c", "q"], ["a", "b", "y"]])
def test_bisection_finds_just_what_is_needed(needed):
    asked = []
    found = least_needed("abcdefghijklmnopqrstuvwxyz", lambda kept: asked.append(kept) or set(needed) <= set(kept))
    assert sorted(found) == needed and len(asked) <= 6 * len(needed) + 1


def test_bisection_gives_up_on_a_fault_that_needs_everything():
    names = [str(number) for number in range(300)]
    assert len(least_needed(names, lambda kept: len(kept) == len(names))) == 4


def test_a_script_shrinks_to_what_it_needs():
    sources = (random_pipeline(Chance(seed)).source for seed in range(20_000))
    source = next(each for each in sources if "hl.popcount" in each and "split" in each and each.count("hl.Func") == 1)
    while smaller := next((s for s in smaller_scripts(source) if "hl.popcount" in s and len(s) < len(source)), ""):
        source = smaller
    assert "scheduled:" not in source and len(source) < 350


def test_mistakes_are_errors_and_no_findings(tmp_path):
    for options, message in [
        ({"rules": tmp_path / "missing.rules"}, "missing.rules"),
        ({"without": "nonsense"}, "no rule or rule set 'nonsense'"),
        ({"subjects": ["parsers"]}, "cannot fuzz 'parsers'"),
    ]:
        with pytest.raises(HalideError, match=message):
            next(fuzz(**options))
