"""Verdicts on disk, one entry for each rule's text."""

from __future__ import annotations

import json
from dataclasses import asdict

from ..disk_cache import Entry, source_digest
from ..rules.language.model import Rule
from .reports import Counterexample, RuleReport, Verdict


def recall(rule: Rule) -> RuleReport | None:
    body = _entry(rule).read()
    if body is None:
        return None
    verdicts, found = json.loads(body)
    return RuleReport(rule, {type_: Verdict(each) for type_, each in verdicts}, found and Counterexample(**found))


def remember(report: RuleReport) -> None:
    """`tested` is never kept: some parts of z3 give up by the clock, so a later try may find the proof."""
    if Verdict.TESTED in report.by_type.values():
        return
    found = report.counterexample
    _entry(report.rule).write(json.dumps([list(report.by_type.items()), found and asdict(found)]).encode())


def _entry(rule: Rule) -> Entry:
    """The key includes the code that gives a rule its meaning and its verdict."""
    code = source_digest(
        "ir/**/*.py", "interpreter/*.py", "rules/language/*.py", "rules/**/fixed_point.rules", "check/**/*.py"
    )
    return Entry("verdicts", code + rule.source.encode())
