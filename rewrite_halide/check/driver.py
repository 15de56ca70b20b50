"""Checks many rules, on all cores. The solvers are loaded only in child processes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ..ir.errors import HalideError
from ..rules.language import BoundsLine, OperatorLine, Rule, load_rules
from ..rules.library import builtin_rules
from ..workers import Crash, Crew, Worker
from . import cache
from .operators.devices import device_for, has_opencl, selector_of
from .reports import Counterexample, RuleReport, Verdict

if TYPE_CHECKING:
    from ..backend import Device

_T = TypeVar("_T")

# Told what is being done, how many rules it has been done for, and how many there are.
Progress = Callable[[str, int, int], object]

_RULES_PER_PROCESS = 4  # for fewer, starting a process costs more than it saves
_MOST_COMPARED = 256  # each rule is compared with all the others, so a whole simplifier would take hours
_DERIVED = "the other rules already derive it"
_REFUSAL = "an added rule is used only if it is proved:"
_WAY_ROUND = "A tested rule may be false. To use it all the same, give check_rules=False, or --no-check to a command."


def check_files(
    *paths: str | os.PathLike[str], warnings: bool = True, progress: Progress | None = None, device: str | None = None
) -> list[RuleReport]:
    """A report on each rule of the files, in order. With no file, on each built-in rule."""
    rules = load_rules(*paths) if paths else builtin_rules()
    return check_rules(rules, warnings=warnings, progress=progress, device=device, keep=bool(paths))


def check_rules(
    rules: Iterable[Rule],
    *,
    warnings: bool = True,
    progress: Progress | None = None,
    device: str | None = None,
    keep: bool = False,
) -> list[RuleReport]:
    """A report on each rule, in order. Warnings take longer to find than verdicts.

    The OpenCL text of an `operator` line runs on `device`, which is named as in PYOPENCL_CTX. With `keep`, the
    verdicts go to disk, where `require_sound` finds them.
    """
    rules = list(rules)
    reports = _check_some(rules, rules, warnings, progress, device)
    for report in reports if keep else ():
        cache.remember(report, _device_of(report.rule, device), _earlier(report.rule, rules))
    return reports


def _check_some(
    rules: Sequence[Rule], among: Sequence[Rule], warnings: bool, progress: Progress | None, device: str | None
) -> list[RuleReport]:
    with closing(Crew()) as crew:
        check = partial(_checked, among=among, warnings=warnings, device=device)
        reports = _each(crew, check, rules, "checking", progress)
        if not warnings or len(set(rules).difference(builtin_rules())) > _MOST_COMPARED:
            return reports
        proved = [report.rule for report in reports if report.verdict is Verdict.PROVED]
        rewrites = [rule for rule in proved if not isinstance(rule, BoundsLine | OperatorLine)]
        answers = _each(crew, lambda rule, own: own.call(_is_derived, rule, proved), rewrites, "comparing", progress)
    derived = {rule for rule, answer in zip(rewrites, answers, strict=True) if answer}
    return [replace(each, warnings=(*each.warnings, _DERIVED)) if each.rule in derived else each for each in reports]


def require_sound(rules: Iterable[Rule], device: Device | None = None) -> None:
    """Raise HalideError, with counterexamples or advice, unless every rule is proved. Verdicts are kept on disk.

    `device` is the one that will run the rules' OpenCL. The text of a line for another kind of device is left alone.
    """
    kind = device and device.kind
    used = [rule for rule in rules if not (kind and has_opencl(rule) and kind not in rule.settings.devices)]
    devices = {rule: _device_of(rule, device) for rule in used}
    known = {rule: cache.recall(rule, devices[rule], _earlier(rule, used)) for rule in used}
    if unknown := [rule for rule, report in known.items() if report is None]:
        reports = _check_some(unknown, used, False, None, selector_of(device) if device else None)
        for rule, report in zip(unknown, reports, strict=True):
            cache.remember(report, devices[rule], _earlier(rule, used))
            known[rule] = report
    refused = [report for report in known.values() if report and report.verdict is not Verdict.PROVED]
    if refused:
        is_in_doubt = any(report.verdict is Verdict.TESTED for report in refused)
        raise HalideError("\n".join([_REFUSAL, *map(str, refused), *[_WAY_ROUND] * is_in_doubt]))


def _earlier(rule: Rule, among: Sequence[Rule]) -> list[Rule]:
    """The lines above a law in its file, which its proof may use."""
    return [each for each in among if each.file == rule.file and each.line < rule.line] if rule.has_binder else []


def _device_of(rule: Rule, device: Device | str | None) -> Device | None:
    with suppress(HalideError):  # if there is none, the report says so
        return device_for(rule, device) if has_opencl(rule) else None
    return None


def _each(
    crew: Crew, work: Callable[[Rule, Worker], _T], rules: Sequence[Rule], task: str, progress: Progress | None
) -> list[_T]:
    def in_worker(rule: Rule, worker: Worker) -> _T:
        try:
            return work(rule, worker)
        except Crash as crash:
            raise HalideError(f"{rule.file}:{rule.line}: the checker failed on {rule.name}: {crash}") from None

    tell = progress or (lambda *_: None)
    tell(task, 0, len(rules))
    results = {}
    for done, (rule, result) in enumerate(crew.share(in_worker, rules, _RULES_PER_PROCESS), 1):
        results[rule] = result
        tell(task, done, len(rules))
    return [results[rule] for rule in rules]


def _checked(rule: Rule, worker: Worker, among: Sequence[Rule], warnings: bool, device: str | None) -> RuleReport:
    try:
        return worker.call(_report, rule, _earlier(rule, among), warnings, device)
    except Crash as crash:
        types = [type_.short_name if type_ else None for type_ in rule.types]
        if not (has_opencl(rule) and "process ended" in str(crash)):
            return RuleReport(rule, dict.fromkeys(types, Verdict.UNCHECKED), advice=(f"the checker failed: {crash}",))
        found = Counterexample({}, None, f"building or running the text crashed, and {crash}")
        return RuleReport(rule, dict.fromkeys(types, Verdict.DISPROVED), found)


def _report(rule: Rule, earlier: Sequence[Rule], warnings: bool, device: str | None) -> RuleReport:
    from hypothesis.configuration import set_hypothesis_home_dir

    from .advice import advice_on
    from .smt.solver import Solver
    from .soundness import check_rule

    set_hypothesis_home_dir(os.devnull)  # or it leaves a cache in the user's current folder
    solver = Solver()
    report = check_rule(rule, warnings=warnings, solver=solver, device=device, earlier=earlier)
    needs_advice = report.verdict is Verdict.TESTED and not report.advice
    return replace(report, advice=advice_on(report, solver)) if needs_advice else report


def _is_derived(rule: Rule, companions: Sequence[Rule]) -> bool:
    from .redundancy import is_derived

    return is_derived(rule, companions)
