"""Verdicts on disk, one entry for each line's text, and for each device that its OpenCL is run on."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from ..disk_cache import Entry, source_digest
from ..rules.language import Rule, Stage
from .operators.devices import has_opencl
from .reports import Counterexample, RuleReport, Verdict

if TYPE_CHECKING:
    from ..backend import Device


def recall(rule: Rule, device: Device | None = None, earlier: Sequence[Rule] = ()) -> RuleReport | None:
    body = _entry(rule, device, earlier).read()
    if body is None:
        return None
    verdicts, found = json.loads(body)
    return RuleReport(rule, {type_: Verdict(each) for type_, each in verdicts}, found and Counterexample(**found))


def remember(report: RuleReport, device: Device | None = None, earlier: Sequence[Rule] = ()) -> None:
    """A doubt is never kept: parts of z3 give up by the clock. Nor is a device's failure: its disk may be full."""
    has_passed = device is not None and report.verdict is Verdict.PROVED
    if {Verdict.TESTED, Verdict.UNCHECKED} & {*report.by_type.values()} or (has_opencl(report.rule) and not has_passed):
        return
    found = report.counterexample
    _entry(report.rule, device, earlier).write(
        json.dumps([list(report.by_type.items()), found and asdict(found)]).encode()
    )


def _entry(rule: Rule, device: Device | None, earlier: Sequence[Rule]) -> Entry:
    """The key includes the code that gives a rule its meaning and its verdict, and the lines that a law may use."""
    code = source_digest(
        "ir/**/*.py", "interpreter/*.py", "rules/language/*.py", "rules/**/fixed_point.rules", "check/**/*.py"
    )
    if rule.has_binder:
        code += source_digest("rules/library/*/*.rules") + ascii([each.source for each in earlier]).encode()
    if device:
        code += source_digest("backend/**/*.py")
        code += ascii((device.name, device.platform, device.version, device.cpu_features)).encode()
    return Entry("verdicts", code + bytes([rule.settings.runs_in(Stage.DEFINE)]) + rule.source.encode())
