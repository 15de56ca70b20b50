from pathlib import Path

from rewrite_halide.check import Verdict, check_files
from rewrite_halide.rules import library


def test_every_built_in_rule_is_proved():
    reports = check_files(*sorted(Path(library.__file__).parent.rglob("*.rules")), warnings=False)
    assert {report.rule for report in reports} >= set(library.builtin_rules())
    assert [str(report) for report in reports if report.verdict is not Verdict.PROVED] == []
