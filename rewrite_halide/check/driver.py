"""Checks many rules, on all cores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar
from warnings import filterwarnings

from ..ir.errors import HalideError
from ..rules.library import builtin_rules
from ..rules.loader import load_rules
from ..rules.model import Rule
from . import cache
from .reports import RuleReport, Verdict

_T = TypeVar("_T")

# Told what is being done, how many rules it has been done for, and how many there are.
Progress = Callable[[str, int, int], object]

_RULES_PER_PROCESS = 4  # for fewer, starting a process costs more than it saves


def check_files(
    *paths: str | os.PathLike[str], warnings: bool = True, progress: Progress | None = None
) -> list[RuleReport]:
    """A report on each rule of the files, in order. With no file, on each built-in rule."""
    rules = [rule for path in paths for rule in load_rules(path)] if paths else builtin_rules()
    return check_rules(rules, warnings=warnings, progress=progress)


def check_rules(rules: Iterable[Rule], *, warnings: bool = True, progress: Progress | None = None) -> list[RuleReport]:
    """A report on each rule, in order. Warnings take longer to find than verdicts."""
    from .soundness import check_rule

    reports = list(_each(partial(check_rule, warnings=warnings), list(rules), "checking", progress))
    if not warnings:
        return reports

    from .redundancy import DERIVED, is_derived

    sound = [report.rule for report in reports if report.verdict is not Verdict.DISPROVED]
    answers = list(_each(partial(is_derived, companions=sound), sound, "comparing", progress))
    derived = {rule for rule, answer in zip(sound, answers, strict=True) if answer}
    return [replace(each, warnings=(*each.warnings, DERIVED)) if each.rule in derived else each for each in reports]


def require_sound(rules: Iterable[Rule]) -> None:
    """Raise HalideError, with the counterexamples, if any rule is disproved. Verdicts are kept on disk."""
    known = {rule: cache.recall(rule) for rule in rules}
    if unknown := [rule for rule, report in known.items() if report is None]:
        for report in check_rules(unknown, warnings=False):
            cache.remember(report)
            known[report.rule] = report
    if disproved := [str(report) for report in known.values() if report and report.verdict is Verdict.DISPROVED]:
        raise HalideError("\n".join(["a disproved rule cannot be used:", *disproved]))


def _each(work: Callable[[Rule], _T], rules: Sequence[Rule], task: str, progress: Progress | None) -> Iterator[_T]:
    from joblib import Parallel, cpu_count, delayed

    filterwarnings("ignore", "A worker stopped while", module="joblib")  # it replaces one that has grown large
    tell = progress or (lambda *_: None)
    tell(task, 0, len(rules))
    processes = max(1, min(cpu_count(), len(rules) // _RULES_PER_PROCESS))
    results = Parallel(processes, return_as="generator", batch_size=1)(map(delayed(work), rules))
    for done, result in enumerate(results, 1):
        tell(task, done, len(rules))
        yield result
