import re
from collections import Counter
from pathlib import Path

from rewrite_halide.check import Verdict, check_files
from rewrite_halide.engine.saturation.program import analysis_commands
from rewrite_halide.rules import library
from rewrite_halide.rules.language import BoundsLine, OperatorLine

FOLDER = Path(library.__file__).parent


def test_every_built_in_rule_is_proved():
    reports = check_files(*sorted(FOLDER.rglob("*.rules")), warnings=False)
    assert {report.rule for report in reports} >= set(library.builtin_rules())
    assert [str(report) for report in reports if report.verdict is not Verdict.PROVED] == []


def kind_of(line):
    if isinstance(line, OperatorLine):
        return "instructions" if line.opencl else "definitions"
    return "intervals" if isinstance(line, BoundsLine) else Path(line.file).parent.name


def test_the_manual_counts_what_is_proved():
    counts = Counter(map(kind_of, library.builtin_rules()))
    analyses = [path.stem for path in library.files() if path.suffix == ".egg"]
    counts["analyses"] = sum(command[0] == "rule" for name in analyses for command in analysis_commands(name))
    page = (FOLDER.parents[2] / "docs/proofs.md").read_text(encoding="utf-8")
    in_tables = (
        "scalar",
        "vector",
        "device",
        "bounds",
        "reductions",
        "algebra",
        "intervals",
        "instructions",
        "analyses",
    )
    assert [int(count) for count in re.findall(r"\| (\d+) \|", page)] == [counts[kind] for kind in in_tables]
    assert f"\n{counts['definitions']} operators" in page
